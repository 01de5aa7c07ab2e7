"""Definitions and the rules of edges. Pure Python: nothing here imports Django."""
