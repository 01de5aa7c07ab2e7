"""Measurements. `make bench` runs them; docs/performance.md holds the current figures."""
