"""The limit on how long a handler's call may take."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.utils.translation import gettext as _

from workflows.graph import durations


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
