"""Finds, and locks, the runs and waits that callers pass as objects or ids."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from workflows.exceptions import Conflict, NotFound
from workflows.graph.values import scrub
from workflows.models import Run, Wait, sql

RunRef = Run | UUID | str
WaitRef = Wait | UUID | str


def id_of(given: Any) -> UUID | None:
    """``None`` for anything that cannot be an id, which then finds nothing."""
    given = getattr(given, "pk", given)
    try:
        return given if isinstance(given, UUID) else UUID(str(given))
    except ValueError:
        return None


def no_such_request(given: Any) -> NotFound:
    return NotFound(_('There is no approval request "%s".') % scrub(str(given), 80))


def get_run(given: RunRef, lock: sql.Lock = "") -> Run:
    runs = sql.table(Run)
    for run in runs.select(*runs.among("id", [id_of(given)]), lock):
        return run
    raise NotFound(_('There is no run "%s".') % scrub(str(given), 80))


def lock_run(given: RunRef) -> Run:
    return get_run(given, "wait")


def lock_requests(ids: Collection[UUID | None]) -> dict[UUID | None, tuple[Run, Wait]]:
    """Lock the runs of these approvals, in id order, and only then read the waits."""
    runs, waits = sql.table(Run), sql.table(Wait)
    where, params = waits.among("id", ids)
    owners = f"SELECT run_id FROM {waits.name} WHERE {where}"
    if sql.database().vendor == "mysql":
        # Its subquery would lock the wait before the run, the reverse of everybody else.
        found = [row[0] for row in sql.fetch(owners, params)]
        locked = runs.select(f"id IN {sql.marks(found)} ORDER BY id", found, "wait")
    else:
        locked = runs.select(f"id IN ({owners}) ORDER BY id", params, "wait")
    by_id = {run.id: run for run in locked}
    return {
        wait.id: (by_id[wait.run_id], wait)
        for wait in waits.select(where, params)
        if wait.kind == Wait.Kind.APPROVAL and wait.run_id in by_id
    }


def open_waits(run: Run) -> list[Wait]:
    waits = sql.table(Wait)
    return waits.select("run_id = %s AND status = 'open'", [waits.param("run_id", run.id)])


def require_live(run: Run) -> None:
    if run.has_ended:
        message = _("This run has already ended: %s.") % run.get_status_display().lower()
        raise Conflict(message, code="ended")
