"""Keeping an installation well: whether work is moving, and deleting what is old."""
