"""One planning transaction: record the last wave, plan every due run, claim the next wave."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from uuid import UUID, uuid4

from django.db import DatabaseError, InterfaceError, OperationalError
from django.utils.translation import gettext as _

from workflows import clock
from workflows.authoring import registry
from workflows.db import queries
from workflows.db.queries import Locked
from workflows.db.transactions import atomically, is_out_of_memory, is_refusal
from workflows.engine.core import locks
from workflows.engine.core.family import Family
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.engine.execution import lines
from workflows.engine.execution.claims import Claim, Claimer, Room, wake_for_local_handlers
from workflows.engine.execution.lines import Lines
from workflows.engine.execution.store import PlanningFailed, Store
from workflows.engine.planning import status
from workflows.engine.planning.advance import advance
from workflows.engine.planning.attempts import Delivered
from workflows.engine.planning.status import LOOK_AGAIN
from workflows.graph.values import scrub
from workflows.models import Run
from workflows.models.history import HistoryKind
from workflows.notifications.happenings import Happening

logger = logging.getLogger("workflows.worker")

_MOST_RUNS = 100
# Seconds for which newly due runs are left to gather, once a worker has caught up: in a stream of
# commands, one transaction for ten runs costs little more than for one.
_GATHER = 0.01
_CRASHES = 3
_AFTER_CRASHES = timedelta(hours=1)


class _KillsWorkers(Exception):
    pass


@dataclass
class Planned:
    changes: UnitOfWork
    runs: set[UUID]  # the roots
    claims: list[Claim]


class Cycle:
    def __init__(self) -> None:
        self.worker_id = uuid4()
        self.seconds: dict[tuple[str, ...], float] = {}  # how long each handler last took
        self.lines: set[str] = set()  # in which runs are known to wait
        self.needs_smaller_crowd = False  # a suspect is next in turn, so others have to finish
        self.on_locked: Callable[[Collection[UUID]], None] = lambda root_ids: None
        self._store = Store()
        self._committed = True
        self._limit = _MOST_RUNS
        self._suspects: list[UUID] = []  # planned one at a time, to find the one at fault
        self._looked_for_needs = self.quiet_until = 0.0

    def turn(self, reports: list[Delivered], room: Room) -> Planned:
        """Reports for families that are not in the answer's ``runs`` have yet to be recorded."""
        try:
            planned = atomically(lambda: self._plan(reports, room))
            self._committed = True
        except PlanningFailed as failure:
            if len(failure.root_ids) > 1:
                self._suspects = list(failure.root_ids)
                return self.turn(reports, room)
            logger.exception("run=%s could not be planned", *failure.root_ids)
            if any(report.root_id in failure.root_ids for report in reports):
                self.worker_id = uuid4()  # its reports are dropped, so let their leases run out
            planned = atomically(partial(_set_aside, failure))
        busy = {each.run_id for each in (*planned.claims, *room.running)}
        busy.update(each.run_id for each in reports if each.root_id not in planned.runs)
        self._store.keep(planned.runs if self._committed else (), busy)
        planned.changes.announce()
        return planned

    def _plan(self, reports: list[Delivered], room: Room) -> Planned:
        if not self._committed:  # what we remember is ahead of the database
            self._store = Store()
        self._committed = False
        room = replace(room, places=dict(room.places))  # since the transaction may be repeated
        changes = UnitOfWork()
        by_root: dict[UUID, list[Delivered]] = defaultdict(list)
        for report in reports:
            by_root[report.root_id].append(report)
        waiting = Lines(changes, {report.token for report in reports})
        claimer = Claimer(self.worker_id, self.seconds, room, waiting)
        is_gathering = time.monotonic() < self.quiet_until and not self.needs_smaller_crowd
        asks = room.is_open and not (self._suspects or (reports and is_gathering))
        locked = self._lock(changes, room, waiting, set(by_root), self._limit if asks else 0)
        self.on_locked(locked)
        passed_over = 0
        try:
            revisions = {key: each.revision for key, each in locked.items()}
            for family in self._store.load(changes, revisions):
                run = family.root.run
                if locked[run.id].crashes:
                    run.crashes = None
                    changes.save_columns(run, "crashes")
                waiting.wake(family, room.places)
                passed_over += self._serve(family, by_root[run.id], claimer)
            claimer.finish()
            waiting.write({claim.root_id for claim in claimer.claims})
            changes.write(last=True)
        except (DatabaseError, MemoryError) as error:
            if is_out_of_memory(error) or is_refusal(error):
                raise PlanningFailed(*locked) from error
            raise
        self.lines = (self.lines - waiting.empty) | waiting.joined
        if asks or claimer.needs_smaller_crowd:
            self.needs_smaller_crowd = claimer.needs_smaller_crowd
        if asks and locked and not passed_over and len(locked) < self._limit:
            self.quiet_until = time.monotonic() + _GATHER
        # Behind slow steps, locking many runs to claim one would be wasted work.
        if passed_over and claimer.is_full:
            self._limit = max(len(locked) - passed_over, 1)
        else:
            self._limit = min(self._limit * 8, _MOST_RUNS)
        return Planned(changes, set(locked), claimer.claims)

    def _lock(
        self, changes: UnitOfWork, room: Room, waiting: Lines, held: set[UUID], most_due: int
    ) -> dict[UUID, Locked]:
        """The roots to plan, in the order in which they get places."""
        called: list[UUID] = []
        if self._suspects:
            held = {self._suspects.pop()}
        elif room.is_open:
            called = waiting.call_up(self.lines, room.places)
            if time.monotonic() - self._looked_for_needs > 1:
                self._looked_for_needs = time.monotonic()
                held.update(runs_needing_local_handlers())
        locked = queries.lock_roots({*held, *called}, changes.now, most_due)
        for key, each in locked.items():
            if each.crashes and each.crashes >= _CRASHES:
                cause = _KillsWorkers(_("Workers keep dying while they load it."))
                raise PlanningFailed(key) from cause
            if each.crashes:
                return {key: each}  # so that no other run is blamed if it happens again
        return {key: locked[key] for key in (*called, *locked)}

    def _serve(self, family: Family, reports: list[Delivered], claimer: Claimer) -> bool:
        """Returns whether it was passed over: it has a step to claim, and got none."""
        run, claimed = family.root.run, len(claimer.claims)
        waiting_since, now = run.due_at, family.changes.now
        try:
            wake_for_local_handlers(family)
            advance(family, reports, self.worker_id)
            more = claimer.take(family)
            status.sum_up(family, with_more_to_claim=more)
        except (OperationalError, InterfaceError):
            raise
        except Exception as error:
            raise PlanningFailed(run.id) from error
        if more and len(claimer.claims) == claimed:
            run.due_at = min(waiting_since or now, now)  # it keeps its turn
            return True
        return False


def _set_aside(failure: PlanningFailed) -> Planned:
    """Block the one run that cannot be planned, so that all the others go on."""
    changes, run = UnitOfWork(), locks.lock_run(*failure.root_ids)
    cause = failure.__cause__
    run.due_at = changes.now + LOOK_AGAIN
    if isinstance(cause, _KillsWorkers):
        run.due_at = changes.now + _AFTER_CRASHES
        run.crashes = _CRASHES - 1  # it then gets one more try
        changes.save_columns(run, "crashes")
    why = str(cause) if isinstance(cause, _KillsWorkers) else repr(cause)
    run.reason = scrub(_("This run could not be planned: %s") % why)
    if run.status != Run.Status.BLOCKED:
        changes.log(run, HistoryKind.BLOCKED, text=run.reason)
        changes.happenings.append(Happening("run_blocked", run))
    run.status = Run.Status.BLOCKED.value
    lines.put_off(run.id, run.due_at)
    changes.save(run)
    changes.write()
    return Planned(changes, {run.id}, [])


def runs_needing_local_handlers() -> list[UUID]:
    """Roots that another worker set aside for want of a handler which this one has."""
    soon = queries.roots_needing_handlers(clock.now() + LOOK_AGAIN)
    return [key for key, name in soon.items() if name in registry.handlers]
