from typing import Any

from django.db.models import Exists, OuterRef, Q

from workflows import clock
from workflows.approvals import people
from workflows.approvals.people import Person
from workflows.approvals.rule import delegators
from workflows.models import Approver, Decision, Wait
from workflows.models.approvals import Role
from workflows.models.waits import WaitQuerySet


def inbox(user: Any) -> WaitQuerySet:
    """The requests that this user can decide now, oldest first: exactly those ``approve`` takes."""
    person, now = people.load(user), clock.now()
    if not person.is_active:
        return Wait.objects.none()
    away = delegators(person, now)
    everyone = person.principals.union(*(other.principals for _, other in away))
    waits = Wait.objects.open().approvals().filter(_named(everyone), _free(person))
    if away:
        seats = _named(person.principals)
        for workflow, other in away:
            limit = Q(run__workflow=workflow) if workflow else Q()
            seats |= _named(other.principals) & _free(other) & limit
        waits = waits.filter(seats)
    return waits.filter(Q(deadline=None) | Q(deadline__gt=now)).order_by("opened_at", "id")


def decided_by(user: Any) -> WaitQuerySet:
    """The requests on which this user has cast a vote."""
    votes = Decision.objects.filter(actor=people.key_of(user))
    return Wait.objects.filter(id__in=votes.values("wait_id"))


def _named(principals: frozenset[str]) -> Q:
    rows = Approver.objects.filter(principal__in=principals, role=Role.APPROVER, current=True)
    return Q(id__in=rows.values("wait_id"))


def _free(person: Person) -> Q:
    """Neither barred nor already counted."""
    keys = {person.key, *person.aliases}
    bars = Approver.objects.filter(wait=OuterRef("id"), principal__in=person.principals | keys)
    votes = Decision.objects.filter(Q(actor__in=keys) | Q(voter__in=keys), wait=OuterRef("id"))
    # As one union, PostgreSQL tests these row by row. As two joins, it would start parallel
    # workers for a long inbox, which takes ten times longer than reading a page of it.
    barred = bars.exclude(role=Role.APPROVER).values("wait_id")
    return Q(~Exists(barred.union(votes.order_by().values("wait_id"), all=True)))
