"""A worker's loop: plan, call the claimed handlers, and plan again until nothing is due."""

import threading
import time
from collections import deque

from workflows.db import queries, replicas
from workflows.engine.execution import messages
from workflows.engine.execution.calls import Outcome, call
from workflows.engine.execution.claims import EDITS, QUICK, Claim, Room
from workflows.engine.execution.cycle import Cycle, Planned
from workflows.engine.planning.attempts import CallReport, Delivered
from workflows.models import Run

_MESSAGES_EVERY = 0.02  # seconds, while there is other work
_LINES_EVERY = 0.1
_LOCKED_PAUSE = 0.003
_AVERAGED = 20  # calls


class Runner:
    """``workflows.worker`` adds supervision to this; ``workflows.testing`` uses it as it is."""

    def __init__(self) -> None:
        self.cycle = Cycle()
        self.unstarted: deque[Claim] = deque()
        self.reports: deque[Delivered] = deque()
        self._planning = threading.Lock()
        self._delivered_at = self._looked_for_lines = 0.0

    def is_stopping(self) -> bool:
        return False

    def room(self) -> Room:
        return Room()

    def execute(self, claim: Claim) -> Outcome:
        """On this thread."""
        with replicas.avoided():
            return call(claim)

    def work(self) -> bool:
        """Do all that is due and can be taken on now. Returns whether there was anything."""
        worked = False
        while True:
            stopping = self.is_stopping()
            planned = self.plan(claim=not stopping)
            self._call_all(planned.claims)
            worked = worked or bool(planned.runs)
            is_idle = not planned.runs or (self.cycle.needs_smaller_crowd and not planned.claims)
            if not stopping and self._deliver_messages(idle=is_idle):
                worked = True
            elif not stopping and self._find_lines(idle=is_idle):
                continue
            elif is_idle:
                if not self.reports:
                    return worked
                self._wait_for_locks()

    def plan(self, *, claim: bool) -> Planned:
        """Record finished steps, hand unstarted ones back, and perhaps claim more."""
        with self._planning:
            while claim_ := self._next_claim():
                self._report(claim_, CallReport(kind="unstarted"))
            room = self.room()
            room.is_open = claim and not room.is_crowded
            reports = list(self.reports)
            planned = self.cycle.turn(reports, room)
            for _ in reports:
                self.reports.popleft()
            self.reports.extend(each for each in reports if each.root_id not in planned.runs)
            return planned

    def _call_all(self, claims: list[Claim]) -> None:
        self.unstarted.extend(claims)
        while not self.is_stopping() and (claim := self._next_claim()):
            began = time.monotonic()
            report, _error = self.execute(claim)
            self._finish(claim, report, time.monotonic() - began)
            if report["kind"] == "lost" or "edit" in report:
                return

    def _finish(self, claim: Claim, report: CallReport, seconds: float) -> None:
        if "edit" in report:
            # Any other claim on this subject would be refused, so such a handler runs alone.
            self.cycle.seconds[claim.pace_key] = EDITS
        elif report["kind"] not in ("refused", "spoiled"):
            self.cycle.seconds[claim.pace_key] = _pace(self.cycle.seconds, claim, seconds)
        self._report(claim, report)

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

    def _find_lines(self, *, idle: bool) -> bool:
        """Returns whether runs wait in a line that the last turn did not know of."""
        if not idle and time.monotonic() - self._looked_for_lines < _LINES_EVERY:
            return False
        self._looked_for_lines = time.monotonic()
        new = set(queries.lines_in_use()) - self.cycle.lines
        self.cycle.lines |= new
        return bool(new)

    def _wait_for_locks(self) -> None:
        """Somebody else holds the runs that we have reports for, unless they were deleted."""
        time.sleep(_LOCKED_PAUSE)
        with self._planning:
            reports = list(self.reports)  # more may come meanwhile
            if not Run.objects.filter(id__in={each.root_id for each in reports}).exists():
                for _ in reports:
                    self.reports.popleft()


def _pace(known: dict[tuple[str, ...], float], claim: Claim, seconds: float) -> float:
    """A quick handler's time is averaged, since one call may have had to wait for a core."""
    before = known.get(claim.pace_key, QUICK)
    if before >= QUICK or seconds >= QUICK:
        return seconds
    return before + (seconds - before) / _AVERAGED
