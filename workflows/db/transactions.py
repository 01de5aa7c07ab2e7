"""Transactions that outlast a deadlock, and what a database's error means."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any, TypeVar

from django.db import DatabaseError, DataError, IntegrityError, transaction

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


@contextmanager
def lazy_transaction(on_commit: Callable[[], None]) -> Iterator[Callable[[], bool]]:
    """A transaction that costs, locks and borrows nothing until it is used.

    It yields "was it used?". ``on_commit`` comes before any callback of the block's own.
    """
    begun: list[Callable[[], bool]] = []

    def begin() -> None:
        begun.append(stack.enter_context(_spied_transaction()))
        transaction.on_commit(on_commit)

    with ExitStack() as stack, lending.upon_connection(begin):
        yield lambda: any(was_used() for was_used in begun)


@contextmanager
def _spied_transaction() -> Iterator[Callable[[], bool]]:
    connection = database()
    create_cursor, used = connection.create_cursor, False
    defers = connection.vendor == "sqlite" and not connection.in_atomic_block

    def spy(name: str | None = None) -> Any:
        nonlocal used
        cursor = create_cursor(name)
        if defers and not used:
            # Django's own BEGIN was dropped. Beginning as a writer waits for the lock,
            # where reading first and writing later would fail at once.
            cursor.execute("BEGIN IMMEDIATE")
        used = True
        return cursor

    with _atomic_without_begin() if defers else transaction.atomic():
        connection.create_cursor = spy
        try:
            yield lambda: used
        finally:
            del connection.create_cursor


@contextmanager
def _atomic_without_begin() -> Iterator[None]:
    with ExitStack() as stack:
        with database().execute_wrapper(lambda *_: None):
            stack.enter_context(transaction.atomic())
        yield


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
