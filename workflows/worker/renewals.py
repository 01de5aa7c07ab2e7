"""Keeps the workers' rows true. It is done for them, from outside, so that a handler which holds
the interpreter's lock keeps its lease, and a frozen process loses it."""

import logging
import time
from datetime import timedelta
from uuid import UUID

from django.db import Error, connections, reset_queries, transaction

from workflows import conf
from workflows.engine.core import leases
from workflows.engine.execution.guards import too_long
from workflows.engine.planning.attempts import Report
from workflows.models import sql
from workflows.worker.board import Board, Slot

logger = logging.getLogger("workflows.worker")


class Renewals:
    def __init__(self) -> None:
        self._living: set[UUID] = set()
        self._gone: set[UUID] = set()  # and not yet released
        self._reports: dict[tuple[UUID, int], Report] = {}
        self._renewed_at = 0.0

    def update(self, boards: list[Board]) -> None:
        states = [(slot, board.state(slot)) for board in boards for slot in board.workers]
        for slot, state in states:
            if state == "dead" and slot.pid and not slot.released:
                self._note_death(slot)
        living = {slot.worker_id for slot, state in states if state != "dead"}
        if living - self._living:
            self._renewed_at = 0.0
        self._gone |= self._living - living
        self._living = living
        try:
            self._write({slot.worker_id: slot.pid for slot, state in states if state == "alive"})
        except Error as error:
            logger.debug("Could not renew leases: %s", error)
            connections.close_all()
        reset_queries()  # with DEBUG on, Django keeps them

    def _note_death(self, slot: Slot) -> None:
        """A worker that we killed, for a stuck handler or to stop, is not the step's victim."""
        slot.released = True
        self._gone.add(slot.worker_id)
        if slot.overran:
            limit = timedelta(seconds=round(slot.overran, 3))
            self._reports[slot.run_id, slot.token] = Report(kind="error", value=too_long(limit))
        elif slot.cut_short:
            self._reports[slot.run_id, slot.token] = Report(kind="lost", blameless=True)

    def _write(self, alive: dict[UUID, int]) -> None:
        now = time.monotonic()
        due = alive and now - self._renewed_at > conf.duration("LEASE").total_seconds() / 5
        if not (due or self._gone):
            return
        if sql.database().vendor == "sqlite":  # a step's write must not hold up supervision
            sql.fetch("PRAGMA busy_timeout = 250")
        if due:
            leases.renew(alive)
            self._renewed_at = now
        for key, report in list(self._reports.items()):
            leases.report_for(*key, report)
            del self._reports[key]
        if self._gone:
            with transaction.atomic():  # so that contention waits for our next turn, not here
                leases.release(self._gone)
            self._gone.clear()
