"""A django-q2 broker that holds nothing. It gives each worker its one task, and from then on wakes
them when something is due."""

import time
from collections import deque
from typing import Any

from django.db import Error
from django_q.brokers import Broker
from django_q.signing import SignedPackage

from workflows import clock
from workflows.db import queries, statements
from workflows.engine.execution.claims import QUICK
from workflows.engine.execution.cycle import runs_needing_local_handlers
from workflows.worker import task
from workflows.worker.process_table import Mode, ProcessTable

_POLL = 0.05  # seconds, while workers are busy or the database cannot notify
_LINES_POLL = 0.25
_SAFETY_POLL = 1.0
_BACKLOG = 0.1  # work this overdue gets a further worker


class DueBroker(Broker):  # type: ignore[misc]
    def __init__(self, processes: ProcessTable) -> None:
        super().__init__("workflows")
        self.processes = processes
        self._has_sent_tasks = False
        self._looked_for_needs = self._looked_for_lines = 0.0
        self._has_lines = False
        self._listening: Any = None  # the driver's connection, while it is
        self._hearing_from: Any = None
        self._heard: deque[Any] = deque(maxlen=1)
        package = {"id": "work", "name": "work", "func": task.work, "args": (), "kwargs": {}}
        # Our own timers bound each handler; one alarm for a whole task would mean nothing.
        self._task = SignedPackage.dumps({**package, "save": False, "timeout": -1})

    @staticmethod
    def get_cache() -> None:
        """No statistics in the host's cache, where they would pass for its own cluster's."""

    def ping(self) -> bool:
        return True

    def dequeue(self) -> list[tuple[None, str]]:
        if not self._has_sent_tasks:
            self._has_sent_tasks = True
            return [(None, self._task)] * len(self.processes.workers)
        _, slot = task.place
        slot.expect_progress()
        try:
            if self._worker_is_needed():
                self._wake_one()
        except Error as error:  # raising would stall django-q2's pusher for ten seconds
            slot.main.clear()
            task.sit_out_outage(error, unless=lambda: self.processes.orders.stopping)
        return []

    def _wake_one(self) -> None:
        if waiting := [slot for slot in self.processes.workers if slot.mode == Mode.WAITING]:
            slot = min(waiting, key=lambda each: each.load)
            slot.mode = Mode.WORKING
            self.processes.bell_of(slot).ring()

    def _worker_is_needed(self) -> bool:
        """Wake one worker for new work, and a further one only for a backlog or a slow handler."""
        workers, now = self.processes.workers, time.monotonic()
        if not any(slot.mode == Mode.WAITING for slot in workers):
            return self._sleep(_POLL)
        working = [slot for slot in workers if slot.mode == Mode.WORKING]
        if any(not slot.began or now - slot.began < QUICK for slot in working):
            self._sleep(_POLL)
            if time.monotonic() - now >= _POLL:
                self._stop_listening()
            return self._overdue_by() > _BACKLOG or self._lines_need_a_look()
        self._listen()
        self._heard.clear()
        overdue = self._overdue_by()
        if overdue >= 0:
            if any(slot.fruitless for slot in workers):  # somebody holds the due run's lock
                self._sleep(_POLL, listen=True)
            return True
        if self._lines_need_a_look():
            return True
        if now - self._looked_for_needs > _SAFETY_POLL:
            self._looked_for_needs = now
            if runs_needing_local_handlers():
                return True
        is_polling = working or self._has_lines or not self._listening
        longest = _POLL if is_polling else _SAFETY_POLL
        return bool(self._heard) or self._sleep(min(-overdue, longest), listen=True)

    def _lines_need_a_look(self) -> bool:
        """Whoever frees a place calls the next run up. This is for a place that is free anyway."""
        if time.monotonic() - self._looked_for_lines < _LINES_POLL:
            return False
        self._looked_for_lines = time.monotonic()
        self._has_lines = bool(queries.lines_in_use())
        return self._has_lines

    def _overdue_by(self) -> float:
        at = queries.next_due()
        return -_SAFETY_POLL if at is None else (clock.now() - at).total_seconds()

    def _sleep(self, seconds: float, *, listen: bool = False) -> bool:
        """Returns whether a notification ended the sleep. The next query consumes it."""
        return self.processes.bell.wait(seconds, self._listening if listen else None)

    def _listen(self) -> None:
        database = statements.database()
        database.ensure_connection()
        if database.vendor != "postgresql" or self._listening is database.connection:
            return
        if not statements.is_direct():
            return  # the notifications would go to whoever borrows the session next
        if self._hearing_from is not database.connection:
            self._hearing_from = database.connection
            if hasattr(database.connection, "add_notify_handler"):
                database.connection.add_notify_handler(self._heard.append)
            else:  # psycopg2
                database.connection.notifies = self._heard
        statements.listen_for_work()
        self._listening = database.connection

    def _stop_listening(self) -> None:
        """A busy worker finds new work itself, and each notification costs the server a wake-up."""
        if self._listening:
            self._listening = None
            statements.stop_listening()
