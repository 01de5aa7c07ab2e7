"""A worker's loop: plan, call the claimed handlers, and plan again until nothing is due."""

import math
import threading
import time
from collections import deque
from uuid import UUID

from workflows.db import replicas
from workflows.engine.execution import messages
from workflows.engine.execution.calls import call
from workflows.engine.execution.claims import Claim
from workflows.engine.execution.cycle import Cycle, Planned
from workflows.engine.planning.attempts import CallReport, Delivered
from workflows.models import Run

_MESSAGES_EVERY = 0.02  # seconds, while there is other work
_LOCKED_PAUSE = 0.003


class Runner:
    """``workflows.worker`` adds supervision to this; ``workflows.testing`` uses it as it is."""

    def __init__(self) -> None:
        self.cycle = Cycle()
        self.unstarted: deque[Claim] = deque()
        self.reports: deque[Delivered] = deque()
        self._planning = threading.Lock()
        self._delivered_at = 0.0

    def is_stopping(self) -> bool:
        return False

    def execute(self, claim: Claim) -> tuple[CallReport, BaseException | None]:
        with replicas.avoided():
            return call(claim)

    def work(self) -> bool:
        """Do all that is due. Returns whether there was anything."""
        worked = False
        while True:
            stopping = self.is_stopping()
            planned = self.plan(claim=not stopping)
            self._call_all(planned.claims)
            if planned.runs:
                worked = True
            if not stopping and self._deliver_messages(idle=not planned.runs):
                worked = True
            elif not planned.runs:
                if not self.reports:
                    return worked
                self._wait_for_locks()

    def plan(self, *, claim: bool) -> Planned:
        """Record finished steps, hand unstarted ones back, and perhaps claim more."""
        with self._planning:
            while claim_ := self._next_claim():
                self._report(claim_, CallReport(kind="unstarted"))
            reports = list(self.reports)
            planned = self.cycle.turn(reports, claim=claim)
            for _ in reports:
                self.reports.popleft()
            self.reports.extend(each for each in reports if each.root_id not in planned.runs)
            return planned

    def _call_all(self, claims: list[Claim]) -> None:
        self.unstarted.extend(claims)
        while not self.is_stopping() and (claim := self._next_claim()):
            began = time.monotonic()
            report, _error = self.execute(claim)
            self._report(claim, report)
            if "edit" in report:
                # Any other claim on this subject would be refused, so such a handler runs alone.
                self.cycle.seconds[claim.pace_key] = math.inf
            elif report["kind"] != "refused":
                self.cycle.seconds[claim.pace_key] = time.monotonic() - began
            if report["kind"] == "lost" or "edit" in report:
                return

    def _next_claim(self) -> Claim | None:
        try:
            return self.unstarted.popleft()
        except IndexError:  # asked, not tested first, because another thread may be asking too
            return None

    def _report(self, claim: Claim, report: CallReport) -> None:
        delivered = Delivered(claim.root_id, claim.run_id, claim.name, claim.token, report)
        self.reports.append(delivered)

    def _deliver_messages(self, *, idle: bool) -> bool:
        if not idle and time.monotonic() - self._delivered_at < _MESSAGES_EVERY:
            return False
        self._delivered_at = time.monotonic()
        return messages.deliver()

    def _wait_for_locks(self) -> None:
        """Somebody else holds the runs that we have reports for, unless they were deleted."""
        time.sleep(_LOCKED_PAUSE)
        with self._planning:
            ids: set[UUID] = {report.root_id for report in self.reports}
            if not Run.objects.filter(id__in=ids).exists():
                self.reports.clear()
