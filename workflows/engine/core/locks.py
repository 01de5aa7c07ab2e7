"""Finds, and locks, the runs and waits that callers pass as objects or ids."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from workflows.approvals.requests import Request
from workflows.exceptions import Conflict, NotFound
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
    """Lock the run's family. Its ``outermost`` is the locked root."""
    run = get_run(given)
    root = get_run(run.root_id or run.id, "wait")
    return with_children([root], [run.id])[run.id]


def with_children(roots: list[Run], run_ids: Collection[UUID]) -> dict[UUID, Run]:
    """These locked roots, and those of ``run_ids`` that are in their families, by id."""
    found = {root.id: root for root in roots}
    if wanted := [key for key in run_ids if key not in found]:
        runs = sql.table(Run)
        for child in runs.select(*runs.among("id", wanted)):
            if child.root_id in found:
                child.root = found[child.root_id]
                found[child.id] = child
    return found


def lock_requests(ids: Collection[UUID | None]) -> dict[UUID | None, Request]:
    """Lock the roots of these approvals, in id order, and only then read the requests."""
    runs, waits, approvers = sql.table(Run), sql.table(Wait), sql.table(Approver)
    where, params = waits.among("id", ids)
    owners = f"SELECT COALESCE(root_id, run_id) FROM {waits.name} WHERE {where}"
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
    asked = waits.read(found)
    by_id = with_children(runs.read(locked), {wait.run_id for wait in asked})
    pairs = [(by_id[wait.run_id], wait) for wait in asked if wait.run_id in by_id]
    return {each.wait.id: each for each in Request.load_many(pairs, approvers.read(named))}


def open_waits(run_ids: Collection[UUID]) -> list[Wait]:
    waits = sql.table(Wait)
    where, params = waits.among("run_id", run_ids)
    # By `closed_at`, so that no database prefers the index of all open waits.
    return waits.select(f"{where} AND closed_at IS NULL", params)


def require_live(run: Run) -> None:
    if run.has_ended:
        message = _("This run has already ended: %s.") % run.get_status_display().lower()
        raise Conflict(message, code="ended")
