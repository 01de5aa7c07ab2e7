"""The example to read: expense claims and contracts, using only public names."""
