"""A django-q2 broker that holds nothing: it turns "something is due" into a task."""

import os
import select
import time
from collections import deque
from typing import Any

from django.db import Error
from django_q.brokers import Broker
from django_q.signing import SignedPackage

from workflows import clock
from workflows.db import queries, statements
from workflows.db.statements import listen_for_work
from workflows.engine.execution.claims import QUICK
from workflows.engine.execution.cycle import runs_needing_local_handlers
from workflows.worker import task
from workflows.worker.process_table import ProcessTable

_POLL = 0.05  # seconds, while workers are awake or the database cannot notify
_SAFETY_POLL = 1.0
_BACKLOG = 0.1  # work this overdue gets a further worker


class DueBroker(Broker):  # type: ignore[misc]
    def __init__(self, processes: ProcessTable) -> None:
        super().__init__("workflows")
        self.processes = processes
        self._sent = 0
        self._looked_for_needs = 0.0
        self._listening: Any = None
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
        _, slot = task.place
        slot.expect_progress()
        try:
            needed = self._worker_is_needed()
        except Error as error:  # raising would stall django-q2's pusher for ten seconds
            slot.deadline = 0
            task.sit_out_outage(error, unless=lambda: self.processes.orders.stopping)
            return []
        self._sent += needed
        return [(None, self._task)] if needed else []

    def _worker_is_needed(self) -> bool:
        """Wake one worker for new work, and a further one only for a backlog or a slow handler."""
        workers, now = self.processes.workers, time.monotonic()
        on_the_way = self._sent - sum(slot.tasks for slot in workers)
        awake = [slot for slot in workers if slot.awake]
        if len(awake) + on_the_way >= len(workers):
            return self._sleep(_POLL)
        if on_the_way or any(not slot.began or now - slot.began < QUICK for slot in awake):
            self._sleep(_POLL)
            return self._overdue_by() > _BACKLOG and not on_the_way
        self._listen()
        self._heard.clear()
        overdue = self._overdue_by()
        if overdue >= 0:
            if any(slot.fruitless for slot in workers):  # somebody holds the due run's lock
                self._sleep(_POLL, listen=True)
            return True
        if now - self._looked_for_needs > _SAFETY_POLL:
            self._looked_for_needs = now
            if runs_needing_local_handlers():
                return True
        longest = _POLL if awake or not self._listening else _SAFETY_POLL
        return bool(self._heard) or self._sleep(min(-overdue, longest), listen=True)

    def _overdue_by(self) -> float:
        at = queries.next_due()
        return -_SAFETY_POLL if at is None else (clock.now() - at).total_seconds()

    def _sleep(self, seconds: float, *, listen: bool = False) -> bool:
        """Returns whether a notification ended the sleep. The next query consumes it."""
        database = [self._listening] if listen and self._listening else []
        readable, _, _ = select.select([self.processes.bell, *database], [], [], seconds)
        if self.processes.bell in readable:
            os.read(self.processes.bell, 4096)
        return any(each in readable for each in database)

    def _listen(self) -> None:
        database = statements.database()
        database.ensure_connection()
        if database.vendor != "postgresql" or self._listening is database.connection:
            return
        if hasattr(database.connection, "add_notify_handler"):
            database.connection.add_notify_handler(self._heard.append)
        else:  # psycopg2
            database.connection.notifies = self._heard
        listen_for_work()
        self._listening = database.connection
