"""Advances locked runs in memory. It calls no handler and takes no lock on a host's row."""
