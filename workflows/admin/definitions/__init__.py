"""Workflows: their versions, an editor, trying an input, and starting a run."""
