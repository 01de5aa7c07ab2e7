"""SQL for the hot paths, where building an ORM query costs more than running it.

It is portable. Where PostgreSQL has a quicker spelling of the same thing, only this package knows.
"""

from workflows.models.sql.statements import (
    Lock,
    Statement,
    database,
    execute,
    fetch,
    fetch_all,
    locking,
    marks,
    sends_many,
)
from workflows.models.sql.tables import M, Table, table

__all__ = [
    "Lock",
    "M",
    "Statement",
    "Table",
    "database",
    "execute",
    "fetch",
    "fetch_all",
    "locking",
    "marks",
    "sends_many",
    "table",
]
