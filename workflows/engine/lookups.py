"""Finds, and locks, the runs and waits that callers pass as objects or ids."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from workflows.approvals.requests import Request
from workflows.exceptions import Conflict, NotFound
from workflows.graph.statuses import Status
from workflows.graph.values import scrub
from workflows.models import Approver, Run, Wait, sql

RunRef = Run | UUID | str
WaitRef = Wait | UUID | str


def id_of(given: Any) -> UUID | None:
    """``None`` for anything that cannot be an id, which then finds nothing."""
    given = getattr(given, "pk", given)
    try:
        return given if isinstance(given, UUID) else UUID(str(given))
    except ValueError:
        return None


def no_such_run(given: Any) -> NotFound:
    return NotFound(_('There is no run "%s".') % scrub(str(given), 80))


def no_such_request(given: Any) -> NotFound:
    return NotFound(_('There is no approval request "%s".') % scrub(str(given), 80))


def get_run(given: RunRef, lock: sql.Lock = "") -> Run:
    runs = sql.table(Run)
    for run in runs.select(*runs.among("id", [id_of(given)]), lock):
        return run
    raise no_such_run(given)


def lock_run(given: RunRef) -> Run:
    return get_run(given, "wait")


def lineage(run: Run) -> list[Run]:
    """The run and its parents, ending with the outermost: the only one that can have a subject."""
    runs = [run]
    while parent_id := runs[-1].parent_id:
        runs.append(get_run(parent_id))
    return runs


def lock_children(run: Run) -> list[Run]:
    """The child runs that a locked run is waiting for."""
    if not any(node.type == "workflow" for node in run.graph.nodes.values()):
        return []
    waiting = run.nodes.filter(status=Status.PAUSED.value, child_id__isnull=False)
    runs = sql.table(Run)
    where, params = runs.among("id", waiting.values_list("child_id", flat=True))
    return runs.select(f"{where} ORDER BY id", params, "wait")


def lock_requests(ids: Collection[UUID | None]) -> dict[UUID | None, Request]:
    """Lock the runs of these approvals, in id order, and only then read the requests."""
    runs, waits, approvers = sql.table(Run), sql.table(Wait), sql.table(Approver)
    where, params = waits.among("id", ids)
    owners = f"SELECT run_id FROM {waits.name} WHERE {where}"
    if sql.database().vendor == "postgresql":
        mine: sql.Statement = (f"id = ANY(ARRAY({owners}))", params)
    else:  # MySQL's subquery would lock the wait before the run, the reverse of everybody else
        mine = runs.among("id", [runs.value("id", key) for (key,) in sql.fetch(owners, params)])
    locked, found, named = sql.fetch_all(
        [
            runs.query(f"{mine[0]} ORDER BY id", mine[1], "wait"),
            waits.query(f"{where} AND kind = 'approval'", params),
            approvers.query(*approvers.among("wait_id", ids)),
        ]
    )
    by_id = {run.id: run for run in runs.read(locked)}
    pairs = [(by_id[wait.run_id], wait) for wait in waits.read(found) if wait.run_id in by_id]
    return {each.wait.id: each for each in Request.load_many(pairs, approvers.read(named))}


def open_waits(run: Run) -> list[Wait]:
    waits = sql.table(Wait)
    # By `closed_at`, so that no database prefers the index of all open waits.
    return waits.select("run_id = %s AND closed_at IS NULL", [waits.param("run_id", run.id)])


def require_live(run: Run) -> None:
    if run.has_ended:
        message = _("This run has already ended: %s.") % run.get_status_display().lower()
        raise Conflict(message, code="ended")
