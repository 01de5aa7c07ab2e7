"""Transactions that outlast a deadlock, and what a database's error means."""

import random
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self, TypeVar

from django.db import DEFAULT_DB_ALIAS, DatabaseError, DataError, IntegrityError, transaction

from workflows.db import lending
from workflows.db.statements import StatementLost, database, execute, fetch, owning_transaction
from workflows.db.tables import table
from workflows.models import Run

T = TypeVar("T")

_PATIENCE = 30  # seconds
_POSTGRESQL = ("40001", "40P01")  # serialization failure, deadlock
_MYSQL = (1205, 1213)  # lock wait timeout, deadlock
_MYSQL_BAD_TEXT = 1366  # a column's character set cannot hold it


def atomically(work: Callable[[], T]) -> T:
    """Do ``work`` in a transaction: the caller's, or else our own, repeated after a deadlock."""
    connection = database()
    ours = not connection.in_atomic_block and connection.get_autocommit()
    give_up = time.monotonic() + _PATIENCE
    committed: list[bool] = []
    while True:
        try:
            with transaction.atomic(), owning_transaction() if ours else nullcontext():
                if ours:  # first, since another callback's error must not make us repeat the work
                    transaction.on_commit(lambda: committed.append(True))
                intend_to_write()
                return work()
        except DatabaseError as error:
            if not ours or committed or not is_contention(error) or time.monotonic() > give_up:
                raise
            time.sleep(random.uniform(0, 0.02))


def intend_to_write() -> None:
    """SQLite waits for its write lock only if a transaction writes before it reads."""
    connection = database()
    if connection.in_atomic_block and not connection.features.has_select_for_update:
        execute([(f"DELETE FROM {table(Run).name} WHERE 0", [])])


def shielded() -> AbstractContextManager[object]:
    """Around the host's code: its database error must not break a transaction that is open."""
    return transaction.atomic() if database().in_atomic_block else nullcontext()


def is_contention(error: BaseException) -> bool:
    """Whether the transaction lost to another, so that trying again is right."""
    cause = error.__cause__
    return isinstance(error, DatabaseError) and (
        isinstance(error, StatementLost)
        or getattr(cause, "sqlstate", getattr(cause, "pgcode", None)) in _POSTGRESQL
        or getattr(cause, "sqlite_errorname", "").startswith("SQLITE_BUSY")
        or (bool(error.args) and error.args[0] in _MYSQL)
    )


def is_out_of_memory(error: Exception) -> bool:
    """In Python, or in the driver, which has no code for it."""
    return isinstance(error, MemoryError) or "out of memory" in str(error).lower()


def is_refusal(error: Exception) -> bool:
    """Whether the database will not take these values, so that trying again is futile."""
    return isinstance(error, DataError | IntegrityError) or error.args[:1] == (_MYSQL_BAD_TEXT,)


class LazyTransaction:
    """A transaction that locks and borrows nothing until it is used.

    ``on_commit`` comes before any callback of the block's own.
    """

    def __init__(self, on_commit: Callable[[], None]) -> None:
        self.was_used = False
        self.is_outermost = True
        self._on_commit = on_commit
        self._atomic = transaction.Atomic(DEFAULT_DB_ALIAS, savepoint=True, durable=False)
        self._connection: Any = None

    def __enter__(self) -> Self:
        lending.upon_connection(self._begin)
        return self

    def __exit__(self, *error: Any) -> None:
        lending.upon_connection(None)
        if self._connection:
            del self._connection.create_cursor
            self._atomic.__exit__(*error)

    def _begin(self) -> None:
        connection = database()
        self.is_outermost = not connection.in_atomic_block
        self._defers = connection.vendor == "sqlite" and self.is_outermost
        with connection.execute_wrapper(lambda *_: None) if self._defers else nullcontext():
            self._atomic.__enter__()
        connection.on_commit(self._on_commit)
        self._connection, self._create_cursor = connection, connection.create_cursor
        connection.create_cursor = self._spy

    def _spy(self, name: str | None = None) -> Any:
        cursor = self._create_cursor(name)
        if self._defers and not self.was_used:
            # Django's own BEGIN was dropped. Beginning as a writer waits for the lock,
            # where reading first and writing later would fail at once.
            with lending.waiting():
                cursor.execute("BEGIN IMMEDIATE")
        self.was_used = True
        return cursor


def isolation_levels() -> set[str]:
    """Of a lone statement and of a transaction, which PostgreSQL sets apart."""
    names = "('transaction_isolation', 'tx_isolation')"
    query = {
        "postgresql": "SHOW transaction_isolation",
        "mysql": f"SHOW VARIABLES WHERE Variable_name IN {names}",
    }.get(database().vendor)
    if query is None:
        return set()
    rows = fetch(query)
    with transaction.atomic():
        rows += fetch(query)
    return {row[-1].upper().replace("-", " ") for row in rows}
