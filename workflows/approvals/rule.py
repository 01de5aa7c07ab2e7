"""The one rule: may this person decide this request, and if not, why not.

``inbox`` asks the database the same question; a property test holds the two together.
"""

from datetime import datetime
from typing import Any

from django.db.models import Q
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from workflows import clock
from workflows.approvals import naming, people
from workflows.approvals.people import Person
from workflows.approvals.requests import Request
from workflows.exceptions import Conflict, NotAllowed, WorkflowError
from workflows.models import Delegation, Wait
from workflows.models.approvals import Role

_BARS = {
    Role.REQUESTER.value: gettext_lazy("You cannot decide this request because you submitted it."),
    Role.EXCLUDED.value: gettext_lazy("You are excluded from deciding this request."),
    Role.UPSTREAM.value: gettext_lazy(
        "You cannot decide this request because you approved an earlier step."
    ),
    Role.OPERATOR.value: gettext_lazy("You cannot decide this request because you reassigned it."),
}
_CLOSED = {
    Wait.Status.APPROVED.value: gettext_lazy("%(name)s has already approved this request."),
    Wait.Status.REJECTED.value: gettext_lazy("%(name)s has already rejected this request."),
    Wait.Status.SENT_BACK.value: gettext_lazy("%(name)s has already sent this request back."),
    Wait.Status.TIMED_OUT.value: gettext_lazy("The deadline for this request has passed."),
    Wait.Status.WITHDRAWN.value: gettext_lazy("This request was withdrawn for a new round."),
    Wait.Status.CANCELLED.value: gettext_lazy("This request was cancelled."),
}


def voter_for(request: Request, person: Person, now: datetime) -> Person:
    """Whose vote this person would cast: their own, or that of someone who delegated to them.

    Raises ``Conflict`` if the request is closed or they have voted, else ``NotAllowed``.
    """
    wait = request.wait
    if not wait.is_open:
        message = _CLOSED[wait.status] % {"name": wait.closed_by}
        if wait.closed_by and wait.status == Wait.Status.CANCELLED:
            message = _("%(name)s has cancelled this request.") % {"name": wait.closed_by}
        raise Conflict(message, code="closed")
    if wait.is_late(now):
        raise Conflict(str(_CLOSED[Wait.Status.TIMED_OUT.value]), code="closed")
    if not person.is_active:
        raise NotAllowed(_("Only an active account can decide a request."), code="inactive")
    if vote := request.vote_of(person):
        message = _("Your vote has already been cast, by %(name)s.") % {"name": vote.actor_name}
        own = vote.actor == person.key
        raise Conflict(_("You have already voted.") if own else message, code="already_voted")
    if bar := request.bar(person):
        raise NotAllowed(f"{_BARS[bar]} {_who_can(request)}", code=bar)
    if request.has_seat(person):
        return person
    for workflow, away in delegators(person, now):
        if workflow in ("", request.run.workflow) and request.has_seat(away):
            return away
    raise NotAllowed(_("You are not an approver of this request."), code="not_approver")


def refusal(request: Request, user: Any) -> WorkflowError | None:
    """Why this user, or ``Person``, cannot decide the request now; ``None`` if they can."""
    try:
        voter_for(request, people.load(user), clock.now())
    except WorkflowError as error:
        return error
    return None


def delegators(person: Person, now: datetime) -> list[tuple[str, Person]]:
    """Those for whom this person may act now, each with the workflow that it is limited to."""
    if not person.has_account:
        return []
    pk: Any = person.key.removeprefix("user:")
    current = Delegation.objects.filter(Q(ends=None) | Q(ends__gt=now), to=pk, starts__lte=now)
    found = [(each.workflow, people.load(each.user)) for each in current.select_related("user")]
    return [(workflow, away) for workflow, away in found if away.is_active]


def _who_can(request: Request) -> str:
    count = len(request.still_to_vote())
    if not count:
        return _("Nobody else can yet.")
    values = {"count": count, "names": ", ".join(map(naming.label, request.named[:5]))}
    return (
        ngettext("%(count)d other (%(names)s) can.", "%(count)d others (%(names)s) can.", count)
        % values
    )
