"""One planning transaction: record the last wave, plan every due run, claim the next wave."""

import logging
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from uuid import UUID, uuid4

from django.db import DatabaseError, Error, InterfaceError, OperationalError
from django.utils.translation import gettext as _

from workflows import clock
from workflows.authoring import registry
from workflows.db import queries
from workflows.db.transactions import atomically, is_refusal
from workflows.engine.core import locks, watching
from workflows.engine.core.family import Family
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.engine.execution.claims import Claim, Claimer, wake_for_local_handlers
from workflows.engine.planning import status
from workflows.engine.planning.advance import advance
from workflows.engine.planning.attempts import Delivered
from workflows.engine.planning.status import LOOK_AGAIN
from workflows.graph.values import scrub
from workflows.models import Run
from workflows.models.history import HistoryKind
from workflows.notifications.happenings import Happening
from workflows.people.directory import Directory

logger = logging.getLogger("workflows.worker")

_MOST_RUNS = 200
# Seconds for which newly due runs are left to gather, once a worker has caught up: in a stream of
# commands, one transaction for ten runs costs little more than for one.
_GATHER = 0.01

_LARGE = 50  # records; a run this large is worth remembering between its waits
_REMEMBERED = 4


class PlanningFailed(Exception):
    """One of these families is at fault."""

    def __init__(self, *root_ids: UUID) -> None:
        self.root_ids = root_ids


@dataclass
class Planned:
    changes: UnitOfWork
    runs: set[UUID]  # the roots
    claims: list[Claim]


class Cycle:
    def __init__(self) -> None:
        self.worker_id = uuid4()
        self.seconds: dict[tuple[str, ...], float] = {}  # how long each handler last took
        self._store = Store()
        self._committed = True
        self._limit = _MOST_RUNS
        self._suspects: list[UUID] = []  # planned one at a time, to find the one at fault
        self._looked_for_needs = self.quiet_until = 0.0

    def turn(self, reports: list[Delivered], *, claim: bool) -> Planned:
        """Reports for families that are not in the answer's ``runs`` have yet to be recorded."""
        try:
            planned = atomically(lambda: self._plan(reports, claim))
            self._committed = True
        except PlanningFailed as failure:
            if len(failure.root_ids) > 1:
                self._suspects = list(failure.root_ids)
                return self.turn(reports, claim=claim)
            logger.exception("run=%s could not be planned", *failure.root_ids)
            self.worker_id = uuid4()  # its reports are dropped, so let their leases run out
            planned = atomically(partial(_set_aside, failure))
        waiting = {report.run_id for report in reports if report.root_id not in planned.runs}
        self._store.keep({each.run_id for each in planned.claims} | waiting)
        planned.changes.announce()
        return planned

    def _plan(self, reports: list[Delivered], claim: bool) -> Planned:
        if not self._committed:  # what we remember is ahead of the database
            self._store = Store()
        self._committed = False
        changes, claimer = UnitOfWork(), Claimer(self.worker_id, self.seconds, room=claim)
        by_root: dict[UUID, list[Delivered]] = defaultdict(list)
        for report in reports:
            by_root[report.root_id].append(report)
        held = set(by_root)
        if claim and time.monotonic() - self._looked_for_needs > 1:
            self._looked_for_needs = time.monotonic()
            held.update(runs_needing_local_handlers())
        asks = claim and not (held and time.monotonic() < self.quiet_until)
        if self._suspects:
            held, asks = {self._suspects.pop()}, False
        families = self._store.lock(changes, held, self._limit if asks else 0)
        roots = [family.root.run.id for family in families]
        passed_over = 0
        for family in families:
            run, claimed = family.root.run, len(claimer.claims)
            waiting_since = run.due_at
            try:
                wake_for_local_handlers(family)
                advance(family, by_root[run.id], self.worker_id)
                more = claimer.take(family)
                status.sum_up(family, with_more_to_claim=more)
            except (OperationalError, InterfaceError):
                raise
            except Exception as error:
                raise PlanningFailed(run.id) from error
            if more and len(claimer.claims) == claimed:
                passed_over += 1
                run.due_at = min(waiting_since or changes.now, changes.now)  # it keeps its turn
        claimer.finish()
        try:
            changes.write()
        except DatabaseError as error:
            if not is_refusal(error):
                raise
            raise PlanningFailed(*roots) from error
        if asks and roots and not passed_over and len(roots) < self._limit:
            self.quiet_until = time.monotonic() + _GATHER
        # Behind slow steps, locking many runs to claim one would be wasted work.
        if passed_over and claimer.is_full:
            self._limit = max(len(roots) - passed_over, 1)
        else:
            self._limit = min(self._limit * 8, _MOST_RUNS)
        return Planned(changes, set(roots), claimer.claims)


def _set_aside(failure: PlanningFailed) -> Planned:
    """Block the one run that cannot be planned, so that all the others go on."""
    changes, run = UnitOfWork(), locks.lock_run(*failure.root_ids)
    run.reason = scrub(_("This run could not be planned: %r") % (failure.__cause__,))
    if run.status != Run.Status.BLOCKED:
        changes.log(run, HistoryKind.BLOCKED, text=run.reason)
        changes.happenings.append(Happening("run_blocked", run))
    run.status, run.due_at = Run.Status.BLOCKED.value, changes.now + status.LOOK_AGAIN
    changes.save(run)
    changes.write()
    return Planned(changes, {run.id}, [])


class Store:
    """Locks due families and loads their roots, reading only what changed since we held them."""

    def __init__(self) -> None:
        self.families: dict[UUID, Family] = {}

    def lock(self, changes: UnitOfWork, held: Collection[UUID], limit: int) -> list[Family]:
        """The ``held`` roots and up to ``limit`` due ones, oldest first, skipping any locked."""
        revisions = queries.lock_roots(held, changes.now, limit)
        since: dict[UUID, int | None] = {}
        for key, revision in revisions.items():
            if key not in self.families:
                since[key] = None if revision else queries.NO_ROWS
            elif self.families[key].root.run.revision != revision:
                since[key] = self.families[key].root.run.revision
        found = queries.read_runs(since)
        for run, _records, _waits in found:
            if run.id not in self.families:
                self.families[run.id] = _load(run)
        directory = Directory()
        for key in revisions:
            self.families[key].begin(changes, directory)
        for run, records, waits in found:
            self.families[run.id].root.absorb(run, records, waits)
        return [self.families[key] for key in revisions]

    def keep(self, wanted: Collection[UUID]) -> None:
        """Forget the other runs, so that a paused one costs a worker no memory."""
        large = [
            key
            for family in self.families.values()
            for key, state in family.members.items()
            if len(state.records) > _LARGE and not state.run.has_ended
        ]
        kept = {*large[-_REMEMBERED:], *wanted}
        self.families = {
            key: family
            for key, family in self.families.items()
            if not kept.isdisjoint(family.members)
        }
        for family in self.families.values():
            family.keep(kept)


def runs_needing_local_handlers() -> list[UUID]:
    """Roots that another worker set aside for want of a handler which this one has."""
    soon = Run.objects.filter(due_at__lte=clock.now() + LOOK_AGAIN, needs__isnull=False)
    return [key for key, name in soon.values_list("id", "needs") if name in registry.handlers]


def _load(run: Run) -> Family:
    try:
        watching.watch(run.graph)
        return Family(run)
    except Error:
        raise
    except Exception as error:  # such as an option that only a later release knows
        raise PlanningFailed(run.id) from error
