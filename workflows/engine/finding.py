"""Finds a run or a request for a user. What is hidden from them is refused as if it were absent."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from workflows.approvals import access
from workflows.approvals.sight import Sight
from workflows.engine.core import locks
from workflows.models import Run, Wait


def find_run(user: Any, given: Any, *, or_holder_of: str | None = None) -> Sight:
    """Raises ``NotFound``. ``or_holder_of``: a permission to act that needs no sight of the run."""
    run = Run.objects.filter(id=key).first() if (key := locks.id_of(given)) else None
    if run and _admits(sight := Sight(user, run), or_holder_of):
        return sight
    raise locks.no_such_run(given)


def find_request(user: Any, given: Any, *, or_holder_of: str | None = None) -> tuple[Sight, Wait]:
    """A request in a run that this user may see. Raises ``NotFound``."""
    requests = Wait.objects.approvals().select_related("run")
    wait = requests.filter(id=key).first() if (key := locks.id_of(given)) else None
    if wait and _admits(sight := Sight(user, wait.run), or_holder_of):
        return sight, wait
    raise locks.no_such_request(given)


def find_requests(user: Any, ids: Collection[UUID]) -> list[UUID]:
    """Those of these ids, each once and in order, that are in runs that this user may see."""
    runs = dict(Wait.objects.filter(id__in=ids).values_list("id", "run_id"))
    visible = access.visible_runs(user).filter(id__in=set(runs.values()))
    shown = set(visible.values_list("id", flat=True))
    return [key for key in dict.fromkeys(ids) if runs.get(key) in shown]


def _admits(sight: Sight, permission: str | None) -> bool:
    return bool(permission and access.holds(sight.user, permission)) or sight.sees_run
