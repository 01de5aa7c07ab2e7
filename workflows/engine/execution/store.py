"""Locks due runs and loads their state, reading only what has changed since we last held them."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache
from typing import Any
from uuid import UUID

from django.db import Error

from workflows import clock
from workflows.approvals import people
from workflows.authoring import registry
from workflows.engine import watching
from workflows.engine.changes import Changes
from workflows.engine.planning.state import RunState
from workflows.engine.planning.status import LOOK_AGAIN
from workflows.models import NodeRecord, Run, Wait, sql
from workflows.models.sql import M

_LARGE = 50  # records; a run this large is worth remembering between its waits
_REMEMBERED = 4


class PlanningFailed(Exception):
    """One of these runs is at fault."""

    def __init__(self, *run_ids: UUID) -> None:
        self.run_ids = run_ids


class Store:
    def __init__(self) -> None:
        self.states: dict[UUID, RunState] = {}

    def lock(self, changes: Changes, held: Collection[UUID], limit: int) -> list[RunState]:
        """The ``held`` runs and up to ``limit`` due ones, oldest first, skipping any locked."""
        runs = sql.table(Run)
        head = f"SELECT id, revision FROM {runs.name} WHERE "
        queries: list[sql.Statement] = []
        if limit:
            due = f"due_at <= %s ORDER BY due_at LIMIT {limit}"
            queries.append((due, [runs.param("due_at", changes.now)]))
        if held:
            queries.append(runs.among("id", held))
        found = sql.fetch_all([(head + where + sql.locking("skip"), ps) for where, ps in queries])
        revisions = {runs.value("id", key): revision for rows in found for key, revision in rows}
        directory = cache(people.named_by)
        known = {key: state.run.revision for key, state in self.states.items()}
        stale = [key for key, revision in revisions.items() if known.get(key) != revision]
        changed = _changed({key: known.get(key) for key in stale if revisions[key]})
        rows = sql.fetch_all([runs.query(*runs.among("id", stale)), *changed]) if stale else [[]]
        for run in runs.read(rows[0]):
            if run.id in self.states:
                self.states[run.id].run = run
            else:
                self.states[run.id] = _load(run)
        states = [self.states[key] for key in revisions]
        for state in states:
            state.begin(changes, directory)
        records, waits = _by_run(NodeRecord, rows[1::2]), _by_run(Wait, rows[2::2])
        for key in stale:
            self.states[key].absorb(records[key], waits[key])
        return states

    def keep(self, wanted: Collection[UUID]) -> None:
        """Forget the rest, so that a paused run costs a worker no memory."""
        large = [
            key
            for key, state in self.states.items()
            if len(state.records) > _LARGE and not state.run.has_ended
        ]
        self.states = {
            key: self.states[key] for key in (*large[-_REMEMBERED:], *wanted) if key in self.states
        }


def needing_us() -> list[UUID]:
    """Runs that another worker set aside for want of a handler which this one has."""
    soon = Run.objects.filter(due_at__lte=clock.now() + LOOK_AGAIN, needs__isnull=False)
    return [key for key, name in soon.values_list("id", "needs") if name in registry.handlers]


def _load(run: Run) -> RunState:
    try:
        watching.watch(run.graph)
        return RunState(run)
    except Error:
        raise
    except Exception as error:  # such as an option that only a later release knows
        raise PlanningFailed(run.id) from error


def _changed(since: dict[UUID, int | None]) -> list[sql.Statement]:
    """Queries, by turns for node records and for waits, of the rows newer than a revision."""
    records, waits = sql.table(NodeRecord), sql.table(Wait)
    filters: list[sql.Statement] = [
        ("run_id = %s AND revision > %s", [records.param("run_id", key), revision])
        for key, revision in since.items()
        if revision is not None
    ]
    if unknown := [key for key, revision in since.items() if revision is None]:
        filters.append(records.among("run_id", unknown))
    return [query for each in filters for query in (records.query(*each), waits.query(*each))]


def _by_run(model: type[M], answers: list[list[Any]]) -> dict[UUID, list[M]]:
    found: dict[UUID, list[M]] = defaultdict(list)
    for row in sql.table(model).read([row for rows in answers for row in rows]):
        found[row.__dict__["run_id"]].append(row)
    return found
