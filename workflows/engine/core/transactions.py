import random
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from django.db import DatabaseError, DataError, IntegrityError, transaction

from workflows.models import Run, sql

T = TypeVar("T")

_PATIENCE = 30  # seconds
_POSTGRESQL = ("40001", "40P01")  # serialization failure, deadlock
_MYSQL = (1205, 1213)  # lock wait timeout, deadlock
_MYSQL_BAD_TEXT = 1366  # a column's character set cannot hold it


def atomically(work: Callable[[], T]) -> T:
    """Do ``work`` in a transaction: the caller's, or else our own, repeated after a deadlock."""
    database = sql.database()
    ours = not database.in_atomic_block
    give_up = time.monotonic() + _PATIENCE
    committed: list[bool] = []
    while True:
        try:
            with transaction.atomic():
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
    database = sql.database()
    if database.in_atomic_block and not database.features.has_select_for_update:
        sql.execute([(f"DELETE FROM {sql.table(Run).name} WHERE 0", [])])


def shielded() -> AbstractContextManager[object]:
    """Around the host's code: its database error must not break a transaction that is open."""
    return transaction.atomic() if sql.database().in_atomic_block else nullcontext()


def is_contention(error: BaseException) -> bool:
    """Whether the transaction lost to another, so that trying again is right."""
    cause = error.__cause__
    return isinstance(error, DatabaseError) and (
        getattr(cause, "sqlstate", getattr(cause, "pgcode", None)) in _POSTGRESQL
        or getattr(cause, "sqlite_errorname", "").startswith("SQLITE_BUSY")
        or (bool(error.args) and error.args[0] in _MYSQL)
    )


def is_refusal(error: DatabaseError) -> bool:
    """Whether the database will not take these values, so that trying again is futile."""
    return isinstance(error, DataError | IntegrityError) or error.args[:1] == (_MYSQL_BAD_TEXT,)
