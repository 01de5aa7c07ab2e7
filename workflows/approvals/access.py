"""Who may see a run, start one, or act on one as an operator."""

from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from workflows import clock
from workflows.approvals import people
from workflows.approvals.rule import delegators
from workflows.exceptions import NotAllowed
from workflows.graph.structure import Graph
from workflows.models import Approver, Decision, Run, Wait
from workflows.models.approvals import Role
from workflows.models.runs import RunQuerySet
from workflows.models.waits import WaitQuerySet

FEW = 2_000


def holds(user: Any, codename: str) -> bool:
    """Whether the user has one of this app's permissions, as the host's backends see it."""
    has_perm = getattr(user, "has_perm", None)
    return bool(has_perm and user.is_active and has_perm(f"workflows.{codename}"))


def require(user: Any, codename: str) -> None:
    """Raise ``NotAllowed`` without the permission. ``None`` is the application itself."""
    if user is not None and not holds(user, codename):
        raise NotAllowed(_("You need the permission workflows.%s to do this.") % codename)


def is_requester(user: Any, run: Run) -> bool:
    return run.requester_id is not None and run.requester_id == user.pk and bool(user.is_active)


def may_start(user: Any, graph: Graph) -> bool:
    """For interfaces that face people. ``start`` itself trusts the application that calls it."""
    if holds(user, "add_run"):
        return True
    if not graph.header.starters:
        return False
    person = people.load(user)
    named = (each.replace("user:", "username:", 1) for each in graph.header.starters)
    return person.is_active and not person.principals.isdisjoint(named)


def waits_involving(user: Any, run: Run | None = None) -> WaitQuerySet:
    """The requests that name this user, that they voted on, or that are delegated to them."""
    ties = _ties(user)
    if run is not None:
        return Wait.objects.filter(_tied(ties, "wait"), run=run)
    return Wait.objects.filter(_listed(ties, "wait") or _tied(ties, "wait"))


def runs_involving(user: Any) -> RunQuerySet:
    """The runs of which this user is the requester or an approver."""
    if not getattr(user, "is_active", False):
        return Run.objects.none()
    ties = _ties(user)
    asked = _listed(ties, "wait__run") or _tied(ties, "wait__run")
    return Run.objects.filter(Q(requester=user.pk) | asked)


def visible_runs(user: Any) -> RunQuerySet:
    return Run.objects.all() if holds(user, "view_run") else runs_involving(user)


def takes_part(user: Any, run: Run) -> bool:
    return is_requester(user, run) or waits_involving(user, run).exists()


def may_view(user: Any, run: Run) -> bool:
    return holds(user, "view_run") or takes_part(user, run)


def _ties(user: Any) -> list[QuerySet[Any]]:
    """The rows that tie this user to a ``wait``."""
    person = people.load(user)
    if not person.is_active:
        return []
    named = Approver.objects.filter(role=Role.APPROVER).order_by("principal")  # by its index
    ties: list[QuerySet[Any]] = [
        named.filter(principal__in=person.principals),
        Decision.objects.filter(actor=person.key).order_by(),
    ]
    for workflow, away in delegators(person, clock.now()):
        rows = named.filter(principal__in=away.principals, wait__status=Wait.Status.OPEN)
        bars = Approver.objects.filter(principal__in=away.principals | away.aliases)
        rows = rows.exclude(Exists(bars.filter(wait=OuterRef("wait")).exclude(role=Role.APPROVER)))
        ties.append(rows.filter(wait__run__workflow=workflow) if workflow else rows)
    return ties


def _listed(ties: list[QuerySet[Any]], column: str) -> Q | None:
    """The ids themselves, if they are few: testing every row would read the whole table."""
    ids: list[Any] = []
    for rows in ties:
        ids += rows.values_list(column, flat=True)[: FEW + 1 - len(ids)]
        if len(ids) > FEW:
            return None
    return Q(id__in=ids)


def _tied(ties: list[QuerySet[Any]], column: str) -> Q:
    """A test of each row, which soon fills a page for somebody who takes part in many runs."""
    found = Q(id__in=[])
    for rows in ties:
        found |= Q(Exists(rows.filter(**{column: OuterRef("id")})))
    return found
