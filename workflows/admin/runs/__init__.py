"""The list of runs, the page of one run, and what an operator does there."""
