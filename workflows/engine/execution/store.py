"""Locks due families and loads their roots, reading only what has changed since we held them."""

from collections.abc import Collection
from functools import cache
from uuid import UUID

from django.db import Error

from workflows import clock
from workflows.approvals import people
from workflows.authoring import registry
from workflows.engine.core import watching
from workflows.engine.core.family import NO_ROWS, Family, read_rows
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.engine.planning.status import LOOK_AGAIN
from workflows.models import Run, sql

_LARGE = 50  # records; a run this large is worth remembering between its waits
_REMEMBERED = 4


class PlanningFailed(Exception):
    """One of these families is at fault."""

    def __init__(self, *root_ids: UUID) -> None:
        self.root_ids = root_ids


class Store:
    def __init__(self) -> None:
        self.families: dict[UUID, Family] = {}

    def lock(self, changes: UnitOfWork, held: Collection[UUID], limit: int) -> list[Family]:
        """The ``held`` roots and up to ``limit`` due ones, oldest first, skipping any locked."""
        revisions = _lock_roots(changes, held, limit)
        since: dict[UUID, int | None] = {}
        for key, revision in revisions.items():
            if key not in self.families:
                since[key] = None if revision else NO_ROWS
            elif self.families[key].root.run.revision != revision:
                since[key] = self.families[key].root.run.revision
        found = read_rows(since)
        for run, _records, _waits in found:
            if run.id not in self.families:
                self.families[run.id] = _load(run)
        directory = cache(people.named_by)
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


def _lock_roots(changes: UnitOfWork, held: Collection[UUID], limit: int) -> dict[UUID, int]:
    """Returns the revision of each. Only a root is ever due."""
    runs = sql.table(Run)
    head = f"SELECT id, revision FROM {runs.name} WHERE "
    queries: list[sql.Statement] = []
    if limit:
        due = f"due_at <= %s ORDER BY due_at LIMIT {limit}"
        queries.append((due, [runs.param("due_at", changes.now)]))
    if held:
        queries.append(runs.among("id", held))
    found = sql.fetch_all([(head + where + sql.locking("skip"), ps) for where, ps in queries])
    return {runs.value("id", key): revision for rows in found for key, revision in rows}


def _load(run: Run) -> Family:
    try:
        watching.watch(run.graph)
        return Family(run)
    except Error:
        raise
    except Exception as error:  # such as an option that only a later release knows
        raise PlanningFailed(run.id) from error
