"""Keeps the workers' rows true. It is done for them, from outside, so that a handler which holds
the interpreter's lock keeps its lease, and a frozen process loses it."""

import logging
import time
from datetime import timedelta
from uuid import UUID

from django.db import Error, connections

from workflows import conf
from workflows.engine import leases
from workflows.engine.execution.guards import too_long
from workflows.engine.planning.attempts import Report
from workflows.worker.board import Board

logger = logging.getLogger("workflows.worker")


class Renewals:
    def __init__(self) -> None:
        self._seen: dict[UUID, float] = {}  # when each worker was last seen running
        self._overran: dict[tuple[UUID, int], float] = {}
        self._renewed_at = 0.0

    def update(self, boards: list[Board]) -> None:
        now, lease = time.monotonic(), conf.duration("LEASE").total_seconds()
        alive: dict[UUID, int] = {}
        frozen = set()
        for board in boards:
            for slot in board.workers:
                state = board.state(slot)
                if state == "alive":
                    alive[slot.worker_id] = slot.pid
                elif state == "frozen" and now - self._seen.get(slot.worker_id, 0) < lease:
                    frozen.add(slot.worker_id)
                elif state == "dead" and slot.overran:
                    self._overran[UUID(slot.run.decode()), slot.token] = slot.overran
                    slot.overran = 0
        gone = self._seen.keys() - alive.keys() - frozen
        due = now - self._renewed_at > lease / 5 or alive.keys() - self._seen.keys()
        self._seen |= dict.fromkeys(alive, now)
        try:
            self._report_overruns()
            if gone:
                leases.release(gone)
                self._seen = {key: at for key, at in self._seen.items() if key not in gone}
            if due:
                leases.renew(alive)
                self._renewed_at = now
        except Error as error:
            logger.debug("Could not renew leases: %s", error)
            connections.close_all()

    def _report_overruns(self) -> None:
        """A worker killed for a stuck handler is a failed attempt, not a death."""
        for (run_id, token), seconds in list(self._overran.items()):
            report = Report(kind="error", value=too_long(timedelta(seconds=round(seconds, 3))))
            leases.report_for(run_id, token, report)
            del self._overran[run_id, token]
