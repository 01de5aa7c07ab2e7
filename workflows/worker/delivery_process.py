"""The process that sends mail and webhooks. Each destination with something due gets a thread,
so a dead mail server or endpoint delays neither a step nor another destination."""

import logging
import threading
import time

from django.db import Error, connections, reset_queries

from workflows.notifications import sending
from workflows.worker import task
from workflows.worker.process_table import ProcessTable

logger = logging.getLogger("workflows.worker")

_POLL = 0.5  # seconds


def serve() -> None:
    processes, slot = task.place
    threads: dict[str, _SendingThread] = {}
    while True:
        threads = {destination: each for destination, each in threads.items() if each.is_alive()}
        if not threads:
            slot.expect_progress()
        for destination in () if processes.orders.stopping else _due_destinations():
            if destination not in threads:
                slot.awake = True  # before it sends, so that a shutdown waits for it
                threads[destination] = _SendingThread(destination, processes)
                threads[destination].start()
        slot.awake = bool(threads)
        # A mail backend with no timeout of its own can hang for good. Then we are replaced.
        slot.main.at = min((each.deadline for each in threads.values()), default=0)
        time.sleep(0.05 if processes.orders.stopping else _POLL)


def _due_destinations() -> list[str]:
    reset_queries()  # with DEBUG on, Django keeps them
    try:
        return sending.due_destinations()
    except Error as error:
        logger.debug("Could not look for deliveries: %s", error)
        connections.close_all()
        return []


class _SendingThread(threading.Thread):
    """Sends all that is due at one destination, and ends."""

    def __init__(self, destination: str, processes: ProcessTable) -> None:
        super().__init__(daemon=True)
        self.destination, self.processes = destination, processes
        self._go_on()

    def run(self) -> None:
        try:
            sending.send_due(self.destination, self._go_on)
        except Exception as error:
            expected = isinstance(error, Error)
            logger.warning("Sending was cut short: %s", error, exc_info=not expected)
        finally:
            connections.close_all()

    def _go_on(self) -> bool:
        self.deadline = time.monotonic() + sending.LEASE.total_seconds()
        return not self.processes.orders.stopping
