"""Advances a locked family in memory. It runs none of the host's code, and locks no host row."""
