"""Running statements in as few round trips as the driver allows."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from django.db import DEFAULT_DB_ALIAS, DatabaseError, OperationalError, connections

logger = logging.getLogger("workflows.worker")

Statement = tuple[str, Sequence[Any]]
Rows = list[tuple[Any, ...]]
Lock = Literal["", "wait", "skip"]

_CHANNEL = "workflows"
_UNPREPARED = ("26000", "0A000")  # there is no such statement; its columns have changed

_is_direct: dict[tuple[str, str], bool] = {}  # by host and port
_statements_get_lost = False


@dataclass
class _Ahead:
    queries: list[Statement]
    answers: list[Rows] | None = None


_ahead: ContextVar[_Ahead | None] = ContextVar("reading_ahead", default=None)


class StatementLost(OperationalError):
    """Something reset the session. Nothing was done, and from now on nothing is prepared."""


def database() -> Any:
    return connections[DEFAULT_DB_ALIAS]


@cache
def sends_many() -> bool:
    """Whether several statements make one round trip, which the database treats as atomic."""
    db = database()
    if db.vendor != "postgresql":
        return False
    return bool(db.Database.__name__ == "psycopg" and not db.features.uses_server_side_binding)


def is_atomic_anyway() -> bool:
    """Whether work that writes only with one ``execute`` needs no transaction of its own."""
    return sends_many() and not owns_transaction(database())


@contextmanager
def owning_transaction() -> Iterator[None]:
    """The transaction that is open is ours alone: we may end it, or have it fail and repeat it."""
    db = database()
    db.is_owned_by_workflows = True
    try:
        yield
    finally:
        db.is_owned_by_workflows = False


def owns_transaction(db: Any) -> bool:
    return getattr(db, "is_owned_by_workflows", False) and len(db.atomic_blocks) == 1


def fetch(sql: str, params: Sequence[Any] = ()) -> Rows:
    return fetch_all([(sql, params)])[0]


def fetch_all(queries: Sequence[Statement]) -> list[Rows]:
    """Run queries in order. Each sees what was committed while the one before waited for a lock."""
    ahead = _ahead.get()
    if not queries or ahead is None:
        return _fetch_all(queries) if queries else []
    if ahead.answers is None:
        found = _fetch_all([*queries, *ahead.queries])
        ahead.answers = found[len(queries) :]
        return found[: len(queries)]
    if list(queries) == ahead.queries:
        return ahead.answers
    return _fetch_all(queries)


@contextmanager
def reading_ahead(queries: list[Statement]) -> Iterator[None]:
    """Send these after the block's first queries, in the same round trip.

    If the block then asks for just these, it has their answers. So a wrong guess only costs time.
    """
    token = _ahead.set(_Ahead(queries) if queries and sends_many() else None)
    try:
        yield
    finally:
        _ahead.reset(token)


def _fetch_all(queries: Sequence[Statement]) -> list[Rows]:
    db = database()
    if (prepared := _pipeline(db)) and (results := _send(db, prepared, queries)):
        return [prepared.rows(result) for result in results]
    found: list[Rows] = []
    with db.cursor() as cursor:
        for sql, params in _joined(queries):
            cursor.execute(sql, params)
            found.append(cursor.fetchall())
        while len(found) < len(queries):
            cursor.nextset()
            found.append(cursor.fetchall())
    return found


def execute(statements: Sequence[Statement], *, last: bool = False) -> int:
    """Run statements in order. Returns the rows changed, if there is just one statement.

    ``last``: a transaction of our own writes nothing more, so its COMMIT may go with these.
    """
    db = database()
    if prepared := _pipeline(db):
        commit = [("COMMIT", ())] if last and owns_transaction(db) else []
        if results := _send(db, prepared, [*statements, *commit]):
            return int(results[0].command_tuples or 0)
    with db.cursor() as cursor:
        for sql, params in _joined(statements):
            cursor.execute(sql, params)
        return int(cursor.rowcount)


def is_direct() -> bool:
    """Whether PostgreSQL's session is ours. A pooler, such as PgBouncer, lends it out in turns."""
    db = database()
    address = (db.settings_dict["HOST"], db.settings_dict["PORT"])
    if address not in _is_direct:
        with db.cursor() as cursor:
            cursor.execute("SELECT pg_backend_pid()")
            # A pooler makes up the id that it gives when we connect.
            _is_direct[address] = cursor.fetchone()[0] == db.connection.info.backend_pid
    return _is_direct[address]


def _pipeline(db: Any) -> Any:
    """The quick way, unless a lost statement could harm the host or somebody watches queries."""
    if not sends_many() or _statements_get_lost or db.queries_logged or db.execute_wrappers:
        return None
    db.close_if_health_check_failed()
    if not ((db.get_autocommit() or owns_transaction(db)) and is_direct()):
        return None
    db.validate_no_broken_transaction()
    return _pipelines()(db)


@cache
def _pipelines() -> Any:
    from workflows.db import pipeline  # psycopg is installed only for PostgreSQL

    return pipeline.of


def _send(db: Any, prepared: Any, statements: Sequence[Statement]) -> list[Any] | None:
    """``None`` if nothing was done, and the statements are to be sent the ordinary way."""
    global _statements_get_lost
    connection = db.connection
    try:
        with db.wrap_database_errors:
            return list(prepared.run(connection, statements))
    except DatabaseError as error:
        if getattr(error.__cause__, "sqlstate", None) not in _UNPREPARED:
            raise
        logger.info("A prepared statement was lost, so no more will be used: %s", error)
        _statements_get_lost = True
        if db.in_atomic_block:
            raise StatementLost(str(error)) from error
        return None
    finally:
        if connection.closed:
            db.close()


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


def stop_listening() -> None:
    execute([(f"UNLISTEN {_CHANNEL}", [])])


def ping() -> None:
    fetch("SELECT 1")


def wait_briefly_for_locks() -> None:
    """On SQLite, give up on the write lock after a moment. Other databases lock rows only."""
    if database().vendor == "sqlite":
        fetch("PRAGMA busy_timeout = 250")
