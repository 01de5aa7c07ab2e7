"""The runs that a worker remembers, so that it rereads only what others have changed."""

import time
from collections.abc import Collection, Container, Mapping
from uuid import UUID

from django.db import Error

from workflows.db import queries
from workflows.engine.core import watching
from workflows.engine.core.family import Family
from workflows.engine.core.state import RunState
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.models import Run
from workflows.people.directory import Directory

_LARGE = 50  # records; a run this large is worth remembering between its steps
_MOST_RECORDS = 200_000  # of such runs
# Seconds for each record. After that, another worker may well have finished the run.
_KEPT_FOR = 0.01
_FEW = 4  # the latest are remembered in any case


class PlanningFailed(Exception):
    """One of these families is at fault."""

    def __init__(self, *root_ids: UUID) -> None:
        self.root_ids = root_ids


class Store:
    def __init__(self) -> None:
        self._families: dict[UUID, Family] = {}
        self._large: dict[UUID, tuple[float, int]] = {}  # by run: when it was planned, and its size
        self._still_due: set[UUID] = set()

    def load(self, changes: UnitOfWork, revisions: Mapping[UUID, int]) -> list[Family]:
        """The families of these locked roots, in the same order."""
        since: dict[UUID, int | None] = {}
        for key, revision in revisions.items():
            if key not in self._families:
                since[key] = None if revision else queries.NO_ROWS
            elif self._families[key].root.run.revision != revision:
                since[key] = self._families[key].root.run.revision
        found = queries.read_runs(since)
        for run, _records, _waits in found:
            if run.id not in self._families:
                self._families[run.id] = _family_of(run)
        directory = Directory()
        for key in revisions:
            self._families[key].begin(changes, directory)
        for run, records, waits in found:
            self._families[run.id].root.absorb(run, records, waits)
        return [self._families[key] for key in revisions]

    def keep(self, planned: Collection[UUID], busy: Container[UUID]) -> None:
        """After these roots were planned. ``busy``: the runs that have steps of ours.

        Other small runs are forgotten, so that a paused one costs a worker no memory.
        """
        families = [self._families[key] for key in planned if key in self._families]
        for family in families:
            self._note_sizes(family)
        # Those that are still due are likely to be in our next turn, and are kept until then.
        still_due = {each.root.run.id for each in families if _is_due(each.root)}
        unclaimed = self._still_due.difference(planned) & self._families.keys()
        families += [self._families[key] for key in unclaimed]
        self._still_due = still_due
        for family in list(self._families.values()) if self._drop_large() else families:
            wanted = {key for key in family.members if key in busy or key in self._large}
            if wanted or family.root.run.id in still_due:
                family.keep(wanted)
            else:
                del self._families[family.root.run.id]

    def _note_sizes(self, family: Family) -> None:
        for state in family.planned or [family.root]:
            self._large.pop(state.run.id, None)
            if len(state.records) > _LARGE and not state.run.has_ended:
                self._large[state.run.id] = (time.monotonic(), len(state.records))

    def _drop_large(self) -> bool:
        if len(self._large) <= _FEW:
            return False
        before, now = len(self._large), time.monotonic()
        older = list(self._large.items())[:-_FEW]
        for key, (planned_at, size) in older:
            if planned_at + size * _KEPT_FOR < now:
                del self._large[key]
        # The newest go: runs take turns, so the oldest is the next to be needed.
        total = sum(size for _at, size in self._large.values())
        while total > _MOST_RECORDS and len(self._large) > _FEW:
            total -= self._large.popitem()[1][1]
        return len(self._large) < before


def _is_due(root: RunState) -> bool:
    return root.run.due_at is not None and root.run.due_at <= root.now


def _family_of(run: Run) -> Family:
    try:
        watching.watch(run.graph)
        return Family(run)
    except Error:
        raise
    except Exception as error:  # such as an option that only a later release knows
        raise PlanningFailed(run.id) from error
