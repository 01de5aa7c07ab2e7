"""What a worker does: plan due runs, claim ready steps, call handlers, report."""
