"""The one task that our django-q2 workers run: work until nothing is due."""

import logging
import os
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import Any
from uuid import UUID, uuid4

from django.db import Error, close_old_connections, connections, reset_queries
from django.utils.translation import gettext as _

from workflows.db import statements
from workflows.db.statements import ping
from workflows.engine.core import workers
from workflows.engine.execution.calls import TimedOut
from workflows.engine.execution.claims import Claim
from workflows.engine.execution.cycle import Planned
from workflows.engine.execution.runner import Runner
from workflows.engine.planning.attempts import CallReport
from workflows.worker.process_table import ProcessTable, Slot

logger = logging.getLogger("workflows.worker")
transitions = logging.getLogger("workflows.history")

SLOW = 0.1  # seconds, after which a handler no longer holds up those that share its claim

place: Any = None  # (processes, slot), set by the sentinel just before it forks this process


_RETRY = 0.5  # seconds
_RENEWAL = 1.0  # time enough for every supervisor, on any machine, to renew its leases


def work() -> None:
    _runner().do_task()


@cache
def _runner() -> "SupervisedRunner":
    return SupervisedRunner(*place)


class SupervisedRunner(Runner):
    def __init__(self, processes: ProcessTable, slot: Slot) -> None:
        super().__init__()
        self.processes, self.slot = processes, slot
        self.cycle.worker_id = slot.worker_id
        self._registered: UUID | None = None
        self._awake = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def do_task(self) -> None:
        self.slot.awake = True
        self.slot.tasks += 1
        self._awake.set()
        try:
            worked = self._work_through_outages()
            for slot in self.processes.workers:
                slot.fruitless = not worked
        finally:
            self._awake.clear()
            self.slot.awake, self.slot.deadline = False, 0
            self.processes.ring()

    def is_stopping(self) -> bool:
        return bool(self.processes.orders.stopping)

    def plan(self, *, claim: bool) -> Planned:
        if claim and not self.reports:
            time.sleep(max(self.cycle.quiet_until - time.monotonic(), 0))
        self.slot.expect_progress()
        reset_queries()  # with DEBUG on, Django keeps them
        if self._registered != self.cycle.worker_id and not self._holds_work():
            self._register()
        return super().plan(claim=claim and self._registered == self.cycle.worker_id)

    def execute(self, claim: Claim) -> tuple[CallReport, BaseException | None]:
        if transitions.isEnabledFor(logging.INFO):
            where = {"run": str(claim.run_id), "node": claim.name}
            transitions.info("node_running run=%s node=%r", *where.values(), extra=where)
        slot, now = self.slot, time.monotonic()
        slot.run, slot.token = claim.run_id.hex.encode(), claim.token
        slot.deadline, slot.began = now + claim.timeout.total_seconds(), now
        try:
            report, error = super().execute(claim)
        finally:
            slot.began = 0
            slot.expect_progress()
        if isinstance(error, TimedOut) and _has_other_threads():
            self.processes.stop()  # only this process's end stops a handler in another thread
        if _drop_open_transaction() and not error:
            report = CallReport(
                kind="error", value=_("It left a transaction open, losing its writes.")
            )
        elif error:
            close_old_connections()  # or a broken one, to another database, fails every step
        return report, error

    def _holds_work(self) -> bool:
        return bool(self.reports or self.unstarted)

    def _register(self) -> None:
        """Take up a new id. What is still claimed under the old one is then taken over."""
        if self._registered:
            workers.release([self._registered])
        self.slot.worker = self.cycle.worker_id.hex.encode()
        workers.renew({self.cycle.worker_id: os.getpid()})
        self._registered = self.cycle.worker_id

    def _work_through_outages(self) -> bool:
        def is_done() -> bool:
            return self.is_stopping() and not self._holds_work()

        while not is_done():
            try:
                return self.work()
            except Error as error:
                self.slot.deadline = 0
                sit_out_outage(error, unless=is_done)
            except Exception:
                logger.exception("Planning failed; trying again.")
                time.sleep(1)
            # A commit may have gone through unheard, leaving claims that we know nothing of.
            if self._registered == self.cycle.worker_id:
                self.cycle.worker_id = uuid4()
        return False

    def _watch(self) -> None:
        """Behind a slow handler, record the finished steps and hand back the unstarted ones."""
        while self._awake.wait():
            time.sleep(SLOW / 4)
            began = self.slot.began
            if began and time.monotonic() - began > SLOW and self._holds_work():
                try:
                    super().plan(claim=False)
                    self.processes.ring()
                except Error as error:
                    sit_out_outage(error, unless=lambda: not self.slot.began)
                except Exception:
                    logger.exception("Could not hand claims back.")
                    time.sleep(1)
                finally:
                    connections.close_all()


def _has_other_threads() -> bool:
    return sum(not thread.daemon for thread in threading.enumerate()) > 1


def _drop_open_transaction() -> bool:
    """Nothing that this worker wrote afterwards would ever be committed."""
    database = statements.database()
    is_open = database.in_atomic_block or (database.connection and not database.autocommit)
    if is_open:
        database.close()
        del connections[database.alias]
    return bool(is_open)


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
