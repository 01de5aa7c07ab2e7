"""What surrounds a handler's call: its time limit and its transaction."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from workflows.graph import durations
from workflows.models import sql


class TimedOut(SystemExit):
    """A ``SystemExit``, so that ``except Exception`` lets it pass and psycopg cancels its query."""


def too_long(limit: timedelta) -> str:
    return _("The attempt ran for longer than its attempt_timeout of %s.") % durations.show(limit)


@contextmanager
def time_limit(limit: timedelta) -> Iterator[None]:
    """Interrupts Python code. A handler stuck in C is killed by the cluster's sentinel."""

    def expire(*_: Any) -> None:
        raise TimedOut(too_long(limit))

    seconds, began = limit.total_seconds(), time.monotonic()
    armed = threading.current_thread() is threading.main_thread()
    if armed:
        handler = signal.signal(signal.SIGALRM, expire)
        timer = signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    except TimeoutError:  # an async handler's own timeout, if the time is up
        if time.monotonic() - began < seconds:
            raise
    finally:
        if armed:
            signal.setitimer(signal.ITIMER_REAL, *timer)
            signal.signal(signal.SIGALRM, handler)
    if time.monotonic() - began >= seconds:
        expire()


@contextmanager
def lazy_transaction() -> Iterator[Callable[[], bool]]:
    """A transaction that costs and locks nothing until it is used. Yields "was it used?"."""
    database = sql.database()
    create_cursor, used = database.create_cursor, False
    defers = database.vendor == "sqlite" and not database.in_atomic_block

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
        database.create_cursor = spy
        try:
            yield lambda: used
        finally:
            del database.create_cursor


@contextmanager
def _atomic_without_begin() -> Iterator[None]:
    with ExitStack() as stack:
        with sql.database().execute_wrapper(lambda *_: None):
            stack.enter_context(transaction.atomic())
        yield
