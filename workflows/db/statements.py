"""Running statements in as few round trips as the driver allows."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, Literal

from django.db import DEFAULT_DB_ALIAS, connections

Statement = tuple[str, Sequence[Any]]
Rows = list[tuple[Any, ...]]
Lock = Literal["", "wait", "skip"]

_CHANNEL = "workflows"


def database() -> Any:
    return connections[DEFAULT_DB_ALIAS]


@cache
def sends_many() -> bool:
    """Whether several statements make one round trip, which the database treats as atomic."""
    db = database()
    if db.vendor != "postgresql":
        return False
    return bool(db.Database.__name__ == "psycopg" and not db.features.uses_server_side_binding)


def fetch(sql: str, params: Sequence[Any] = ()) -> Rows:
    return fetch_all([(sql, params)])[0]


def fetch_all(queries: Sequence[Statement]) -> list[Rows]:
    """Run queries in order. Each sees what was committed while the one before waited for a lock."""
    found: list[Rows] = []
    with database().cursor() as cursor:
        for sql, params in _joined(queries):
            cursor.execute(sql, params)
            found.append(cursor.fetchall())
        while len(found) < len(queries):
            cursor.nextset()
            found.append(cursor.fetchall())
    return found


def execute(statements: Sequence[Statement]) -> int:
    """Run statements in order. Returns the rows changed, if there is just one statement."""
    with database().cursor() as cursor:
        for sql, params in _joined(statements):
            cursor.execute(sql, params)
        return int(cursor.rowcount)


def _joined(statements: Sequence[Statement]) -> Sequence[Statement]:
    if len(statements) < 2 or not sends_many():
        return statements
    params = [each for _, some in statements for each in some]
    return [(";".join([sql for sql, _ in statements]), params)]


def marks(items: Collection[Any]) -> str:
    return f"({','.join(['%s'] * len(items)) or 'NULL'})"


@cache
def locking(lock: Lock) -> str:
    """SQLite has no row locks: there, ``transactions`` takes the one write lock."""
    if not lock or not database().features.has_select_for_update:
        return ""
    return " FOR UPDATE SKIP LOCKED" if lock == "skip" else " FOR UPDATE"


def waking_workers() -> list[Statement]:
    """Whatever tells idle workers of a commit. On other databases than PostgreSQL, they poll."""
    return [(f"NOTIFY {_CHANNEL}", [])] if database().vendor == "postgresql" else []


def listen_for_work() -> None:
    execute([(f"LISTEN {_CHANNEL}", [])])


def ping() -> None:
    fetch("SELECT 1")


def wait_briefly_for_locks() -> None:
    """On SQLite, give up on the write lock after a moment. Other databases lock rows only."""
    if database().vendor == "sqlite":
        fetch("PRAGMA busy_timeout = 250")
