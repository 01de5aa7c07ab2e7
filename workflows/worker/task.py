"""The one task that each of our django-q2 workers runs: work, and wait for more, until stopped."""

import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from uuid import UUID, uuid4

import psutil
from django.db import Error, connections, reset_queries

from workflows import conf
from workflows.db import lending
from workflows.db.statements import ping
from workflows.engine.core import workers
from workflows.engine.execution.calls import Outcome, TimedOut
from workflows.engine.execution.claims import Claim, Lane, Room
from workflows.engine.execution.cycle import Planned
from workflows.engine.execution.runner import Runner
from workflows.models import large_values
from workflows.worker.process_table import Mode, ProcessTable, Slot
from workflows.worker.side_by_side import SideBySide
from workflows.worker.tidying import tidy_up

logger = logging.getLogger("workflows.worker")
transitions = logging.getLogger("workflows.history")

SLOW = 0.1  # seconds, after which a handler no longer holds up those that share its claim

place: Any = None  # (processes, slot), set by the sentinel just before it forks this process

_RETRY = 0.5  # seconds
_RENEWAL = 1.0  # time enough for every supervisor, on any machine, to renew its leases
_LOOK_AROUND = 0.25
_CRAMPED = 1.0  # how long a worker may be kept from using its room before it asks for relief
# For how long finished steps are left to gather, for each that is running, and at the most.
_GATHER = 0.0001
_LONGEST_GATHER = 0.01


def work() -> None:
    runner = SupervisedRunner(*place)
    try:
        runner.serve()
    finally:
        runner.processes.stop()  # django-q2 would catch an error, and leave the worker idle
        runner.slot.awake = False


class SupervisedRunner(Runner):
    def __init__(self, processes: ProcessTable, slot: Slot) -> None:
        super().__init__()
        self.processes, self.slot = processes, slot
        self.cycle.worker_id = slot.worker_id
        self.cycle.on_locked = slot.note_planning
        self._bell = processes.bell_of(slot)
        self._beside = SideBySide(slot, processes.threads, self._finish)
        self._beside.on_finish = self._note_finish
        self._reader = ThreadPoolExecutor(1, lending.THREAD_NAME)
        self._registered: UUID | None = None
        self._has_rung = False
        self._planned_at = self._weighed_at = 0.0
        self._cramped_since: float | None = None
        self._process = psutil.Process()
        self._heaviest = self._process.memory_info().rss + (conf.option("MEMORY_GROWTH_MB") << 20)
        self._is_working = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def serve(self) -> None:
        while not self._is_done():
            self.slot.awake, self.slot.mode = True, Mode.WORKING
            self._is_working.set()
            worked = self._work_through_outages()
            self._is_working.clear()
            for slot in self.processes.workers:
                slot.fruitless = not worked
            self._wait_for_work()

    def is_stopping(self) -> bool:
        return bool(self.processes.orders.stopping)

    def room(self) -> Room:
        return self._beside.room()

    def plan(self, *, claim: bool) -> Planned:
        self._let_work_gather(claim)
        self.slot.expect_progress()
        reset_queries()  # with DEBUG on, Django keeps them
        if self._registered != self.cycle.worker_id and not self._holds_work():
            self._register()
        self._look_at_memory()
        self._planned_at, self._has_rung = time.monotonic(), False
        is_registered = self._registered == self.cycle.worker_id
        planned = self._turn(claim=claim and is_registered and not self.is_stopping())
        self._ask_for_relief_if_cramped()
        return planned

    def execute(self, claim: Claim) -> Outcome:
        _log_start(claim)
        slot, now = self.slot, time.monotonic()
        slot.main.blame(claim, at=now + claim.timeout.total_seconds())
        slot.began = now
        try:
            report, error = super().execute(claim)
        finally:
            slot.began = 0
            slot.expect_progress()
        if isinstance(error, TimedOut) and _has_other_threads():
            self.processes.stop()  # only this process's end stops a handler in another thread
        return tidy_up(report, error), error

    def _call_all(self, claims: list[Claim]) -> None:
        token = large_values.reader.set(self._reader)
        try:
            if beside := [claim for claim in claims if claim.lane != Lane.MAIN]:
                for claim in beside:
                    _log_start(claim)
                self._beside.start(beside)
            super()._call_all([claim for claim in claims if claim.lane == Lane.MAIN])
        finally:
            large_values.reader.reset(token)

    def _turn(self, *, claim: bool) -> Planned:
        try:
            return super().plan(claim=claim)
        finally:
            self.slot.roots = 0

    def _note_finish(self) -> None:
        """On the thread of a step that has just left its report."""
        if not (self._has_rung and self._beside):
            self._has_rung = True
            self._bell.ring()

    def _let_work_gather(self, claim: bool) -> None:
        """One transaction for many steps or commands costs little more than for one."""
        while (
            claim and not self.reports and (left := self.cycle.quiet_until - time.monotonic()) > 0
        ):
            self._bell.wait(left)
        if self.reports and self._beside:
            gather = min(len(self._beside) * _GATHER, _LONGEST_GATHER)
            time.sleep(max(self._planned_at + gather - time.monotonic(), 0))

    def _wait_for_work(self) -> None:
        """Until the broker wakes us, or one of our steps finishes."""
        slot = self.slot
        slot.main.clear()
        slot.load = len(self._beside)
        slot.awake = self._holds_work()
        slot.mode = mode = Mode.AWAY if self._is_cramped() else Mode.WAITING
        self.processes.bell.ring()
        while slot.mode == mode and not (self.reports or self._is_done()):
            self._bell.wait(_LOOK_AROUND if slot.awake else _CRAMPED)
            self._look_at_memory()
            if self.is_stopping():  # its steps may take long, and its successor needs them
                self._beside.close_idle_connections()
            if mode == Mode.AWAY:
                return

    def _is_cramped(self) -> bool:
        """Whether it can claim nothing until some of its steps are over, whatever its places."""
        if not self._beside:
            return False
        is_crowded = self.cycle.needs_smaller_crowd or self.room().is_crowded
        return is_crowded or self._registered != self.cycle.worker_id

    def _ask_for_relief_if_cramped(self) -> None:
        """Its steps may take long. A new cluster then takes the work, while this one finishes."""
        if not self._is_cramped():
            self._cramped_since = None
        elif self._cramped_since is None:
            self._cramped_since = time.monotonic()
        elif time.monotonic() - self._cramped_since > _CRAMPED:
            self.processes.orders.wants_relief = True

    def _look_at_memory(self) -> None:
        if self.is_stopping() or time.monotonic() - self._weighed_at < _LOOK_AROUND:
            return
        self._weighed_at = time.monotonic()
        if (size := self._process.memory_info().rss) > self._heaviest:
            logger.warning("This worker has grown to %d MB; replacing the cluster.", size >> 20)
            self.processes.stop()

    def _holds_work(self) -> bool:
        # In this order, since a step leaves its report before it gives up its place.
        return bool(self._beside or self.reports or self.unstarted)

    def _is_done(self) -> bool:
        return self.is_stopping() and not self._holds_work()

    def _register(self) -> None:
        """Take up a new id. What is still claimed under the old one is then taken over."""
        if self._registered:
            workers.release([self._registered])
        self.slot.worker = self.cycle.worker_id.hex.encode()
        workers.renew({self.cycle.worker_id: os.getpid()})
        self._registered = self.cycle.worker_id

    def _work_through_outages(self) -> bool:
        while not self._is_done():
            try:
                return self.work()
            except Error as error:
                self.slot.main.clear()
                sit_out_outage(error, unless=self._is_done)
            except Exception:
                logger.exception("Planning failed; trying again.")
                time.sleep(1)
            # A commit may have gone through unheard, leaving claims that we know nothing of.
            if self._registered == self.cycle.worker_id:
                self.cycle.worker_id = uuid4()
        return False

    def _watch(self) -> None:
        """Behind a slow handler, record the finished steps and hand back the unstarted ones."""
        while self._is_working.wait():
            time.sleep(SLOW / 4)
            began = self.slot.began
            if began and time.monotonic() - began > SLOW and (self.reports or self.unstarted):
                try:
                    self._turn(claim=False)
                    self.processes.bell.ring()
                except Error as error:
                    sit_out_outage(error, unless=lambda: not self.slot.began)
                except Exception:
                    logger.exception("Could not hand claims back.")
                    time.sleep(1)
                finally:
                    connections.close_all()


def _log_start(claim: Claim) -> None:
    if transitions.isEnabledFor(logging.INFO):
        where = {"run": str(claim.run_id), "node": claim.name}
        transitions.info("node_running run=%s node=%r", *where.values(), extra=where)


def _has_other_threads() -> bool:
    others = (each for each in threading.enumerate() if each is not threading.main_thread())
    return any(not (each.daemon or each.name.startswith(lending.THREAD_NAME)) for each in others)


def sit_out_outage(error: Error, *, unless: Callable[[], bool]) -> None:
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
