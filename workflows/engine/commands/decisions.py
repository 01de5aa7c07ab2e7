"""Approving, rejecting and sending back, singly or in bulk."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

from django.utils.translation import gettext as _

from workflows.approvals import rule
from workflows.approvals.requests import Request, fingerprint
from workflows.authoring import fields
from workflows.authoring.subjects import Copy
from workflows.db import accounts
from workflows.db.statements import reading_ahead
from workflows.db.transactions import atomically
from workflows.engine.commands import runs, subject_checks
from workflows.engine.commands.start import bounded
from workflows.engine.core import locks
from workflows.engine.core.locks import WaitRef
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.exceptions import Conflict, WorkflowError
from workflows.graph import limits
from workflows.graph.values import vet_text
from workflows.models import Decision, Run, Wait
from workflows.models.approvals import Role, Verdict
from workflows.notifications.happenings import Happening
from workflows.people import persons
from workflows.people.persons import Person
from workflows.people.principals import Kind

Data = Mapping[str, Any] | None
Seen = Mapping[UUID | None, str | None] | None


@dataclass(frozen=True)
class Outcome:
    """One item of a bulk decision: its ``wait``, or the ``error`` that refused it."""

    wait_id: UUID | None
    wait: Wait | None = None
    error: WorkflowError | None = None

    @property
    def ok(self) -> bool:
        return self.error is None


class _Vote(NamedTuple):
    person: Person
    verdict: Verdict
    comment: str
    data: Data


class _ReadFirst(Exception):
    """Gives the locks up, so that these runs' subjects can be read without them."""

    def __init__(self, roots: list[Run]) -> None:
        self.roots = roots


def approve(wait: WaitRef, *, user: Any, comment: str = "", data: Data = None) -> Wait:
    """Vote yes, with ``data`` for the node's fields. Repeating a decision changes nothing.

    Raises ``NotAllowed`` with the reason, ``InvalidInput``, ``NotFound``, or ``Conflict`` if the
    request has closed, the user has voted otherwise, or the subject has changed.
    """
    return vote(wait, Verdict.APPROVED, user=user, comment=comment, data=data)


def reject(wait: WaitRef, *, user: Any, comment: str = "") -> Wait:
    """Vote no. Raises as ``approve`` does."""
    return vote(wait, Verdict.REJECTED, user=user, comment=comment)


def send_back(wait: WaitRef, *, user: Any, comment: str) -> Wait:
    """Return the run to its requester, closing its other requests. The comment is required.

    Raises as ``approve`` does; also ``NotAllowed`` if the node has no ``allow_send_back``, and
    ``Conflict`` if it is too late for a new round.
    """
    return vote(wait, Verdict.SENT_BACK, user=user, comment=comment)


def approve_many(waits: Iterable[WaitRef], *, user: Any, comment: str = "") -> list[Outcome]:
    """Approve each request under every rule. One refusal does not affect the other items.

    Raises ``InvalidInput`` for more than 1,000 items, or a comment that cannot be stored.
    """
    return vote_many(waits, Verdict.APPROVED, user=user, comment=comment)


def reject_many(waits: Iterable[WaitRef], *, user: Any, comment: str = "") -> list[Outcome]:
    """As ``approve_many``, voting no."""
    return vote_many(waits, Verdict.REJECTED, user=user, comment=comment)


def vote_many(
    waits: Iterable[WaitRef], verdict: Verdict, *, user: Any, comment: str = "", seen: Seen = None
) -> list[Outcome]:
    """``seen`` has, by request, the fingerprint that ``vote`` would be given."""
    return _decide(bounded(waits), verdict, user, comment, seen=seen)


def vote(
    wait: WaitRef,
    verdict: Verdict,
    *,
    user: Any,
    comment: str = "",
    data: Data = None,
    seen: str | None = None,
) -> Wait:
    """Any one decision. ``seen`` is the fingerprint of the request that the person was shown."""
    [outcome] = _decide([wait], verdict, user, comment, data, {locks.id_of(wait): seen})
    # Raised out here, so that what a refusal wrote (a changed subject's wake-up) is kept.
    if outcome.wait is None:
        raise outcome.error or AssertionError
    return outcome.wait


def _decide(
    waits: list[WaitRef],
    verdict: Verdict,
    user: Any,
    comment: str,
    data: Data = None,
    seen: Seen = None,
) -> list[Outcome]:
    optional = verdict != Verdict.SENT_BACK
    comment = vet_text(comment, _("The comment"), limits.COMMENT, blank=optional)
    ids = [locks.id_of(wait) for wait in waits]

    readings: dict[UUID, Copy | None] = {}

    def work() -> list[Outcome]:
        with reading_ahead(accounts.queries_for_standing(user)):
            requests = locks.lock_requests(set(ids))
            kinds = {each.kind for request in requests.values() for each in request.principals}
            person = persons.load(user, with_permissions=Kind.PERMISSION in kinds)
        roots = {each.run.outermost for each in requests.values() if each.wait.is_open}
        if unread := [root for root in roots if root.subject_type and root.id not in readings]:
            raise _ReadFirst(unread)
        changes = UnitOfWork()
        vote = _Vote(person, verdict, comment, data)
        outcomes = []
        for given, key in zip(waits, ids, strict=True):
            try:
                if key not in requests:
                    raise locks.no_such_request(given)
                _require_unchanged(requests[key].wait, (seen or {}).get(key))
                _record(changes, requests[key], vote, readings)
                outcomes.append(Outcome(key, wait=requests[key].wait))
            except WorkflowError as error:
                outcomes.append(Outcome(key, error=error))
        refused = (each for each in outcomes if each.error and each.error.code == "subject_changed")
        outdated = {requests[each.wait_id].run.outermost.id for each in refused}
        subject_checks.have_compared(changes, outdated)
        changes.commit()
        return outcomes

    while True:
        try:
            return atomically(work)
        except _ReadFirst as first:
            readings |= {root.id: subject_checks.read(root) for root in first.roots}


def _require_unchanged(wait: Wait, seen: str | None) -> None:
    """Raises ``Conflict`` if ``seen`` came from another request, such as this one's forerunner."""
    if seen is not None and wait.is_open and seen != fingerprint(wait):
        message = _("The details have changed since you read them. Read them, then decide.")
        raise Conflict(message, code="outdated")


def _record(
    changes: UnitOfWork, request: Request, vote: _Vote, readings: Mapping[UUID, Copy | None]
) -> None:
    run, wait, root = request.run, request.wait, request.run.outermost
    person, verdict, comment, data = vote
    for earlier in request.decisions:
        repeats = earlier.actor == person.key and earlier.verdict == verdict
        if repeats and (data is None or earlier.data == _fields(request, verdict, data)):
            return
    voter = rule.voter_for(request, person, changes.now)
    if root.subject_type and (refusal := subject_checks.refusal(root, readings[root.id])):
        raise refusal
    values = _fields(request, verdict, data)
    if verdict == Verdict.SENT_BACK:
        runs.hand_back(changes, request, person, comment)

    decision = changes.add(
        Decision,
        wait_id=wait.id,
        voter=voter.key,
        voter_name=voter.name,
        actor=person.key,
        actor_name=person.name,
        usernames=[person.username, voter.username],
        verdict=verdict.value,
        comment=comment,
        data=values,
        at=changes.now,
    )
    request.decisions.append(decision)
    for principal in request.other_selves(person) | request.other_selves(voter):
        if request.add(principal, Role.VOTED):
            changes.add_approver(wait, principal, Role.VOTED)
    if verdict == Verdict.APPROVED:
        wait.approvals += 1
    elif verdict == Verdict.REJECTED:
        wait.rejections += 1
    about = {
        "wait": wait.id,
        "fields": values,
        "for": voter.name if voter.key != person.key else None,
    }
    changes.log(run, verdict, wait.node, by=person, text=comment, data=about)
    changes.happenings.append(Happening("approval_decided", run, wait, decision))
    changes.save(run, wait)
    if verdict == Verdict.SENT_BACK:
        changes.close(run, wait, Wait.Status.SENT_BACK.value, person.name)
        changes.happenings.append(Happening("sent_back", run, wait, decision))
    elif status := request.settlement():
        wait.result = _result(request.decisions)
        changes.close(run, wait, str(status), person.name)
        changes.instruct(run)


def _fields(request: Request, verdict: Verdict, data: Data) -> dict[str, Any]:
    if verdict != Verdict.APPROVED or not (data or request.node.fields):
        return {}
    if isinstance(data, Mapping | None):
        data = {**(request.wait.initial or {}), **(data or {})}
    return fields.clean(request.node.fields, data, _("The decision"))


def _result(decisions: list[Decision]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for decision in decisions:
        given = decision.data.items()
        data |= {
            name: value for name, value in given if name not in data or value not in (None, "")
        }
    return {
        "data": data,
        "decisions": [
            {
                "person": decision.usernames[0],
                "on_behalf_of": decision.usernames[1] if decision.is_delegated else None,
                "verdict": decision.verdict,
                "time": decision.at,
                "comment": decision.comment,
                "data": decision.data,
            }
            for decision in decisions
        ],
    }
