"""The one rule: may this person decide this request, and if not, why not.

``inbox`` asks the database the same question; a property test holds the two together.
"""

from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from workflows import clock
from workflows.approvals.inbox_pages import OLDEST_FIRST, Inbox, Naming
from workflows.approvals.requests import Request
from workflows.exceptions import Conflict, NotAllowed, WorkflowError
from workflows.models import Approver, Decision, Wait
from workflows.models.approvals import Role
from workflows.models.waits import WaitQuerySet
from workflows.people import permissions, persons
from workflows.people.directory import Directory, labels, person_for
from workflows.people.permissions import Away
from workflows.people.persons import Person
from workflows.people.principals import Principal

_BARS = {
    Role.REQUESTER.value: gettext_lazy("You cannot decide this request because you submitted it."),
    Role.EXCLUDED.value: gettext_lazy("You are excluded from deciding this request."),
    Role.UPSTREAM.value: gettext_lazy(
        "You cannot decide this request because you approved or completed another step."
    ),
    Role.OPERATOR.value: gettext_lazy("You cannot decide this request because you reassigned it."),
}
_CLOSED = {
    Wait.Status.APPROVED.value: gettext_lazy("%(name)s has already approved this request."),
    Wait.Status.REJECTED.value: gettext_lazy("%(name)s has already rejected this request."),
    Wait.Status.SENT_BACK.value: gettext_lazy("%(name)s has already sent this request back."),
    Wait.Status.COMPLETED.value: gettext_lazy("%(name)s has already completed this task."),
    Wait.Status.TIMED_OUT.value: gettext_lazy("The deadline for this request has passed."),
    Wait.Status.WITHDRAWN.value: gettext_lazy("This request was withdrawn for a new round."),
    Wait.Status.CANCELLED.value: gettext_lazy("This request was cancelled."),
}


def voter_for(request: Request, person: Person, now: datetime) -> Person:
    """Whose vote this person would cast: their own, or that of someone who delegated to them.

    Raises ``Conflict`` if the request is closed or claimed, or they have voted. Otherwise
    ``NotAllowed``.
    """
    voter = seat_for(request, person, now)
    holder = holder_of(request, now) if request.wait.claimed_by != person.key else None
    if holder is None:
        return voter
    for away in _acted_for(request, person, now):
        if away.person.key == holder.key:
            return person if request.has_seat(person) else away.person
    raise Conflict(_("%s has claimed this request.") % holder.name, code="claimed")


def why_no_vote(request: Request, person: Person, now: datetime) -> WorkflowError | None:
    try:
        voter_for(request, person, now)
    except WorkflowError as refusal:
        return refusal
    return None


def holder_of(request: Request, now: datetime) -> Person | None:
    """Who has claimed the request, for as long as they may decide it."""
    if request.wait.claimed_by is None:
        return None
    holder = person_for(Principal(request.wait.claimed_by))
    try:
        seat_for(request, holder, now)
    except WorkflowError:
        return None
    return holder


def seat_for(request: Request, person: Person, now: datetime) -> Person:
    """As ``voter_for``, whoever has claimed the request."""
    if refusal := why_closed(request.wait, now):
        raise refusal
    if not person.is_active:
        raise NotAllowed(_("Only an active account can decide a request."), code="inactive")
    if vote := request.vote_of(person):
        message = _("Your vote has already been cast, by %(name)s.") % {"name": vote.actor_name}
        own = vote.actor == person.key
        raise Conflict(_("You have already voted.") if own else message, code="already_voted")
    bar = request.bar(person)
    if bar == Role.VOTED:
        raise Conflict(_("You have already voted."), code="already_voted")
    if bar:
        raise NotAllowed(f"{_BARS[bar.value]} {_who_can(request)}", code=bar.value)
    if request.has_seat(person):
        return person
    for away in _acted_for(request, person, now):
        return away.person
    raise NotAllowed(_("You are not an approver of this request."), code="not_approver")


def why_closed(wait: Wait, now: datetime) -> Conflict | None:
    if wait.is_open and not wait.is_late(now):
        return None
    message = _CLOSED[Wait.Status.TIMED_OUT.value if wait.is_open else wait.status]
    if wait.closed_by and wait.status == Wait.Status.CANCELLED:
        message = gettext_lazy("%(name)s has cancelled this request.")
    if wait.status == Wait.Status.WITHDRAWN and wait.result:  # it has lost a race
        message = gettext_lazy("This request is no longer needed.")
    return Conflict(message % {"name": wait.closed_by}, code="closed")


def deciders(request: Request, now: datetime) -> list[Person]:
    """Everyone for whom ``voter_for`` has an answer, by name."""
    if why_closed(request.wait, now):
        return []
    holder = holder_of(request, now)
    seated = [holder] if holder else request.still_to_vote(Directory())
    voters = {person.key: person for person in seated}
    own_seats = [person.key for person in seated if not holder or request.has_seat(person)]
    standing_in = permissions.delegates(own_seats, request.run.workflow, now)
    for person in persons.load_many([user for users in standing_in.values() for user in users]):
        if person.is_active and not (request.bar(person) or request.vote_of(person)):
            voters.setdefault(person.key, person)
    return sorted(voters.values(), key=lambda person: (person.name, person.key))


def inbox(user: Any) -> WaitQuerySet:
    """The requests that this user can decide now, oldest first: exactly those ``approve`` takes."""
    person, now = persons.load(user), clock.now()
    if not person.is_active:
        return Wait.objects.none()
    delegators = permissions.delegators(person, now)
    everyone = person.principals.union(*(away.person.principals for away in delegators))
    waits = Inbox(Wait).open().requests().filter(Naming(everyone), _free(person))
    unclaimed = Q(claimed_by=None) | Q(claimed_by=person.key)
    seats = _named(person.principals)
    for other, delegation in delegators:
        theirs = _named(other.principals) & _free(other) & delegation.limit("run__workflow")
        seats |= theirs
        unclaimed |= Q(claimed_by=other.key) & theirs
    waits = waits.filter(unclaimed, seats) if delegators else waits.filter(unclaimed)
    return waits.filter(Q(deadline=None) | Q(deadline__gt=now)).order_by(*OLDEST_FIRST)


def bars_on(person: Person, wait: OuterRef) -> QuerySet[Approver]:
    known_as = person.principals | person.aliases
    return Approver.objects.filter(wait=wait, principal__in=known_as).exclude(role=Role.APPROVER)


def _acted_for(request: Request, person: Person, now: datetime) -> list[Away]:
    """The people whose vote on this request has been delegated to this person."""
    return [
        away
        for away in permissions.delegators(person, now)
        if away.delegation.covers(request.run.workflow) and request.has_seat(away.person)
    ]


def _named(principals: frozenset[Principal]) -> Q:
    """Tested row by row. As a list of ids, it would be read whole for each page."""
    return Q(Exists(Approver.objects.asking(principals).filter(wait=OuterRef("id"))))


def _free(person: Person) -> Q:
    """Neither barred nor already counted."""
    keys = {person.key, *person.aliases}
    votes = Decision.objects.filter(Q(actor__in=keys) | Q(voter__in=keys), wait=OuterRef("id"))
    # As one union, PostgreSQL tests these row by row. As two joins, it would start parallel
    # workers for a long inbox, which takes ten times longer than reading a page of it.
    barred = bars_on(person, OuterRef("id")).values("wait_id")
    return Q(~Exists(barred.union(votes.order_by().values("wait_id"), all=True)))


def _who_can(request: Request) -> str:
    count = len(request.still_to_vote(Directory()))
    if not count:
        return _("Nobody else can yet.")
    values = {"count": count, "names": ", ".join(labels(request.named[:5]).values())}
    return (
        ngettext("%(count)d other (%(names)s) can.", "%(count)d others (%(names)s) can.", count)
        % values
    )
