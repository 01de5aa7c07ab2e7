"""Finds, and locks, the runs and waits that callers pass as objects or ids."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from workflows.approvals.requests import Request
from workflows.db import queries
from workflows.db.statements import Lock
from workflows.db.tables import table
from workflows.exceptions import Conflict, NotFound
from workflows.graph.values import scrub
from workflows.models import Run, Wait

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


def get_run(given: RunRef, lock: Lock = "") -> Run:
    for run in table(Run).having("id", [id_of(given)], lock):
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
        for child in table(Run).having("id", wanted):
            if child.root_id in found:
                child.root = found[child.root_id]
                found[child.id] = child
    return found


def lock_requests(ids: Collection[UUID | None]) -> dict[UUID | None, Request]:
    """Lock the roots of these approvals, in id order, and only then read the requests."""
    roots, asked, named = queries.lock_requests(ids)
    by_id = with_children(roots, {wait.run_id for wait in asked})
    pairs = [(by_id[wait.run_id], wait) for wait in asked if wait.run_id in by_id]
    return {each.wait.id: each for each in Request.load_many(pairs, named)}


def lock_request(given: WaitRef) -> Request:
    for request in lock_requests([id_of(given)]).values():
        return request
    raise no_such_request(given)


def has_ended(run: Run) -> Conflict:
    message = _("This run has already ended: %s.") % run.get_status_display().lower()
    return Conflict(message, code="ended")
