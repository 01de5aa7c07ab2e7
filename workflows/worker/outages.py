"""What a process does when the database stops answering."""

import logging
import time
from collections.abc import Callable

from django.db import Error, connections

from workflows.db.statements import ping

logger = logging.getLogger("workflows.worker")

_RETRY = 0.5  # seconds
_RENEWAL = 1.0  # time enough for every supervisor, on any machine, to renew its leases


def sit_out(error: Error, *, unless: Callable[[], bool]) -> None:
    """Wait for the database. Every lease ran out while it was away, so then wait for renewals
    too: whoever planned first would take steps over from workers that are still running them."""
    logger.warning("The database is unavailable; waiting for it: %s", error)
    while not unless():
        connections.close_all()
        try:
            ping()
        except Error:
            time.sleep(_RETRY)
        else:
            time.sleep(_RENEWAL)
            return
