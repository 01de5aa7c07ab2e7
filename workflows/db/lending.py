"""A few database connections, lent to the many handlers that run side by side in a worker.

Django makes a thread's connection when that thread first asks for it. On a pool's threads it gets
one of the pool's instead, and waits if all are out.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, LifoQueue
from typing import Any

from django.db import DEFAULT_DB_ALIAS, Error, connections

from workflows.db import open_transactions
from workflows.db.statements import database

THREAD_NAME = "workflows-call"
_SQLITE_PATIENCE = 3_600  # seconds
_FRESH = 1.0  # seconds; a connection that has been idle for longer is tested before it is lent


@dataclass(eq=False)
class Borrower:
    """One call of a handler, on however many threads."""

    jobs: set[Future[Any]] = field(default_factory=set)  # that have yet to finish
    has_lost_connection: bool = False
    _waited: float = 0
    _waiting: dict[int, float] = field(default_factory=dict)  # by thread, since when

    @property
    def waited(self) -> float:
        """Seconds spent waiting for a connection or a lock, which are not the handler's doing."""
        now = time.monotonic()
        return self._waited + now - min(list(self._waiting.values()), default=now)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        thread = threading.get_ident()
        if thread in self._waiting:  # for a lock, and first for a connection
            yield
            return
        self._waiting[thread] = time.monotonic()
        try:
            yield
        finally:
            self._waited += time.monotonic() - self._waiting[thread]
            del self._waiting[thread]


borrower: ContextVar[Borrower | None] = ContextVar("borrower", default=None)


@dataclass
class _Seat:
    """A connection to each database, lent together so that no two borrowers wait for each other."""

    by_alias: dict[str, Any] = field(default_factory=dict)
    returned_at: float = 0
    is_iterating: bool = False  # a cursor may stay open from one job to the next
    lent_connection: Any = None  # the driver's, to the default database


class _Loan(threading.local):
    pool: "Pool | None" = None  # set on a pool's threads
    borrower = Borrower()
    seat: _Seat | None = None
    upon_connection: Callable[[], None] | None = None


_loan = _Loan()


class Pool:
    """Only for a process that is a worker."""

    def __init__(self, size: int) -> None:
        self.free: LifoQueue[_Seat] = LifoQueue()  # so that few are ever opened
        for _ in range(size):
            self.free.put(_Seat())
        self._create = connections.create_connection
        connections.create_connection = self._create_or_lend  # type: ignore[method-assign]

    def close_idle(self) -> None:
        seats = []
        with suppress(Empty):
            while True:
                seats.append(self.free.get_nowait())
        for seat in reversed(seats):
            if time.monotonic() - seat.returned_at > _FRESH:
                for each in seat.by_alias.values():
                    each.close()
            self.free.put(seat)

    def _create_or_lend(self, alias: str) -> Any:
        if _loan.pool is not self:
            return self._create(alias)
        seat = _loan.seat = _loan.seat or self._take()
        if alias not in seat.by_alias:
            seat.by_alias[alias] = _shareable(self._create(alias), seat)
        connections[alias] = lent = seat.by_alias[alias]
        if alias == DEFAULT_DB_ALIAS:
            try:
                lent.ensure_connection()
                seat.lent_connection = lent.connection
                if _loan.upon_connection:
                    _loan.upon_connection()
            except Error:
                del connections[alias]  # or the handler could go on with no transaction
                _loan.borrower.has_lost_connection = True
                raise
        return lent

    def _take(self) -> _Seat:
        with _loan.borrower.waiting():
            seat = self.free.get()
        if time.monotonic() - seat.returned_at > _FRESH:
            for each in seat.by_alias.values():
                if each.connection is not None and not each.is_usable():
                    each.close()
        return seat


class Threads(ThreadPoolExecutor):
    """Each job borrows from the pool, for the ``borrower`` that submitted it.

    With one thread, a job can leave a transaction or a cursor open for the next.
    """

    def __init__(self, pool: Pool, count: int) -> None:
        super().__init__(count, THREAD_NAME)
        self._pool, self._is_single = pool, count == 1
        self.was_used = False

    def submit(self, job: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self.submit_for(borrower.get() or Borrower(), partial(job, *args, **kwargs))

    def submit_for(self, whose: Borrower, job: Callable[[], Any]) -> Future[Any]:
        context = copy_context()

        def run() -> Any:
            _loan.pool, _loan.borrower = self._pool, whose
            try:
                return context.run(job)
            finally:
                if not (self._is_single and _is_in_use()):
                    give_back()

        self.was_used = True
        future = super().submit(run)
        whose.jobs.add(future)
        future.add_done_callback(whose.jobs.discard)
        return future


def give_back() -> None:
    """If this thread has borrowed. It borrows again when it next needs to."""
    seat, pool = _loan.seat, _loan.pool
    if seat is None or pool is None:
        return
    try:
        for lent in connections.all(initialized_only=True):
            del connections[lent.alias]
            if lent.alias == DEFAULT_DB_ALIAS and _has_lost(lent, seat.lent_connection):
                _loan.borrower.has_lost_connection = True
        for alias, each in list(seat.by_alias.items()):
            each.queries_log.clear()  # with DEBUG on, Django keeps them
            if is_in_transaction(each) or (each.errors_occurred and not each.is_usable()):
                del seat.by_alias[alias]
                each.close()
            each.errors_occurred = False
    finally:
        seat.returned_at = time.monotonic()
        seat.is_iterating = False
        _loan.seat = None
        pool.free.put(seat)


def waiting() -> AbstractContextManager[None]:
    """Around a wait for a lock that we take for the handler, and that its neighbours take too."""
    return _loan.borrower.waiting()


def seconds_waited() -> float:
    """By the call that this thread is working for."""
    return _loan.borrower.waited


def is_connected() -> bool:
    """Whether this thread can ask for the default connection without borrowing it."""
    return _loan.pool is None or any(
        each.alias == DEFAULT_DB_ALIAS for each in connections.all(initialized_only=True)
    )


def upon_connection(action: Callable[[], None] | None) -> None:
    """Do this now if the thread has its connection, or else when it borrows one, if it does."""
    if action and is_connected():
        action()
    else:
        _loan.upon_connection = action


def watch_for_loss() -> Callable[[], bool]:
    """Gives a test, for after an error, of whether the database has gone away since now."""
    if _loan.pool is None:
        before = database().connection
        return lambda: database().connection is not before or _is_gone(database())

    def is_lost() -> bool:
        give_back()
        return _loan.borrower.has_lost_connection

    return is_lost


def is_in_transaction(connection: Any) -> bool:
    if connection.in_atomic_block or connection.connection is None:
        return bool(connection.in_atomic_block)
    return not connection.autocommit or open_transactions.is_open(connection)


def _is_gone(connection: Any) -> bool:
    return not (connection.is_usable() or open_transactions.has_failed(connection))


def _has_lost(connection: Any, before: Any) -> bool:
    # After a failed rollback Django replaces the connection, so a new one is the same news.
    is_same = connection.connection is before
    return not is_same or (connection.errors_occurred and _is_gone(connection))


def _is_in_use() -> bool:
    seat = _loan.seat
    return bool(seat and (seat.is_iterating or any(map(is_in_transaction, seat.by_alias.values()))))


def _shareable(connection: Any, seat: _Seat) -> Any:
    chunked_cursor = connection.chunked_cursor

    def noting_cursor() -> Any:
        seat.is_iterating = True
        return chunked_cursor()

    connection.chunked_cursor = noting_cursor
    connection.inc_thread_sharing()
    open_transactions.watch(connection)
    if connection.vendor == "sqlite":  # a neighbour that has the write lock must fail no step
        options = {**connection.settings_dict["OPTIONS"], "timeout": _SQLITE_PATIENCE}
        connection.settings_dict = {**connection.settings_dict, "OPTIONS": options}
        # A cursor that is left open over an `await` would lock every writer out.
        connection.features.can_use_chunked_reads = False
    return connection
