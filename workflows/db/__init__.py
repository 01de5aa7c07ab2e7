"""The only SQL. It serves the hot paths, where building an ORM query costs more than running it.

It is portable. Where PostgreSQL has a quicker spelling of the same thing, only this package knows.
"""
