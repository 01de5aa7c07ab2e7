"""The one task that our django-q2 workers run: work until nothing is due."""

import logging
import os
import threading
import time
from functools import cache
from typing import Any
from uuid import UUID, uuid4

from django.db import Error, connections, reset_queries

from workflows.engine import leases
from workflows.engine.execution.claims import Claim
from workflows.engine.execution.cycle import Planned
from workflows.engine.execution.runner import Runner
from workflows.engine.planning.attempts import Report
from workflows.worker.board import Board, Slot

logger = logging.getLogger("workflows.worker")

SLOW = 0.1  # seconds, after which a handler no longer holds up those that share its claim
_PLANNING_LIMIT = 120

place: Any = None  # (board, slot), set by the sentinel just before it forks this process


def work() -> None:
    _runner().shift()


@cache
def _runner() -> "SupervisedRunner":
    return SupervisedRunner(*place)


class SupervisedRunner(Runner):
    def __init__(self, board: Board, slot: Slot) -> None:
        super().__init__()
        self.board, self.slot = board, slot
        self.cycle.worker_id = slot.worker_id
        self._registered: UUID | None = None
        self._awake = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def shift(self) -> None:
        self.slot.awake = True
        self.slot.shifts += 1
        self._awake.set()
        try:
            worked = self._work_through_outages()
            for slot in self.board.workers:
                slot.fruitless = not worked
        finally:
            self._awake.clear()
            self.slot.awake, self.slot.deadline = False, 0
            self.board.ring()

    def is_stopping(self) -> bool:
        return bool(self.board.orders.stopping)

    def plan(self, *, claim: bool) -> Planned:
        if claim and not self.reports:
            time.sleep(max(self.cycle.quiet_until - time.monotonic(), 0))
        if not self.slot.began:
            self.slot.deadline = time.monotonic() + _PLANNING_LIMIT
        if self._registered != self.cycle.worker_id:
            self.slot.worker = self.cycle.worker_id.hex.encode()
            leases.renew({self.cycle.worker_id: os.getpid()})
            self._registered = self.cycle.worker_id
        reset_queries()  # with DEBUG on, Django keeps them
        return super().plan(claim=claim)

    def execute(self, claim: Claim) -> tuple[Report, BaseException | None]:
        slot, now = self.slot, time.monotonic()
        slot.run, slot.token = claim.run_id.hex.encode(), claim.token
        slot.deadline, slot.began = now + claim.timeout.total_seconds(), now
        try:
            return super().execute(claim)
        finally:
            slot.deadline, slot.began = time.monotonic() + _PLANNING_LIMIT, 0

    def _work_through_outages(self) -> bool:
        while True:
            try:
                return self.work()
            except Exception as error:
                expected = isinstance(error, Error)
                logger.error("Planning failed; trying again: %s", error, exc_info=not expected)
                connections.close_all()
                # A commit may have gone through unheard, leaving claims that we know nothing
                # of. Under a new id, those are taken over like a dead worker's.
                self.cycle.worker_id = uuid4()
                time.sleep(0.5)
                if not (self.reports or self.unstarted):
                    return False

    def _watch(self) -> None:
        """Behind a slow handler, record the finished steps and hand back the unstarted ones."""
        while self._awake.wait():
            time.sleep(SLOW / 4)
            began = self.slot.began
            if began and time.monotonic() - began > SLOW and (self.unstarted or self.reports):
                try:
                    super().plan(claim=False)
                    self.board.ring()
                except Exception as error:
                    logger.warning("Could not hand claims back: %s", error)
                finally:
                    connections.close_all()
