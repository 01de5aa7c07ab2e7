"""Who may see a run, start one, or act on one as an operator."""

from typing import Any

from django.db.models import Q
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


def waits_involving(user: Any) -> WaitQuerySet:
    """The requests that name this user, that they voted on, or that are delegated to them."""
    person = people.load(user)
    if not person.is_active:
        return Wait.objects.none()

    def naming(principals: frozenset[str]) -> Q:
        rows = Approver.objects.filter(principal__in=principals, role=Role.APPROVER)
        return Q(id__in=rows.values("wait_id"))

    involved = naming(person.principals)
    involved |= Q(id__in=Decision.objects.filter(actor=person.key).values("wait_id"))
    for workflow, away in delegators(person, clock.now()):
        limit = Q(run__workflow=workflow) if workflow else Q()
        involved |= naming(away.principals) & Q(status=Wait.Status.OPEN) & limit
    return Wait.objects.filter(involved)


def runs_involving(user: Any) -> RunQuerySet:
    """The runs of which this user is the requester or an approver."""
    if not getattr(user, "is_active", False):
        return Run.objects.none()
    return Run.objects.filter(Q(requester=user.pk) | Q(id__in=waits_involving(user).values("run")))


def visible_runs(user: Any) -> RunQuerySet:
    return Run.objects.all() if holds(user, "view_run") else runs_involving(user)


def takes_part(user: Any, run: Run) -> bool:
    return is_requester(user, run) or waits_involving(user).filter(run=run).exists()


def may_view(user: Any, run: Run) -> bool:
    return holds(user, "view_run") or takes_part(user, run)
