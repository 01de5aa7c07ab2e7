"""What the pages for runs, waits, workflows and reports have in common."""
