"""Approving, rejecting, sending back and completing, singly or in bulk."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from workflows.approvals.requests import fingerprint
from workflows.authoring import fields
from workflows.authoring.subjects import Copy
from workflows.db import accounts
from workflows.db.statements import reading_ahead
from workflows.db.transactions import atomically
from workflows.engine.commands import subject_checks, votes
from workflows.engine.commands.start import bounded
from workflows.engine.commands.votes import Data, Vote
from workflows.engine.core import locks
from workflows.engine.core.locks import WaitRef
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.exceptions import Conflict, WorkflowError
from workflows.graph import limits
from workflows.graph.values import vet_text
from workflows.models import Run, Wait
from workflows.models.approvals import Verdict
from workflows.people import persons
from workflows.people.principals import Kind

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


def reject(wait: WaitRef, *, user: Any, comment: str = "", data: Data = None) -> Wait:
    """Vote no, with ``data`` for the node's ``rejection_fields``. Raises as ``approve`` does."""
    return vote(wait, Verdict.REJECTED, user=user, comment=comment, data=data)


def send_back(wait: WaitRef, *, user: Any, comment: str, to: str | None = None) -> Wait:
    """Return the run to its requester, or ``to`` a node upstream. The comment is required.

    Raises as ``approve`` does; also ``NotAllowed`` if the node has no way back, and ``Conflict``
    if it is too late.
    """
    return vote(wait, Verdict.SENT_BACK, user=user, comment=comment, to=to)


def complete(
    wait: WaitRef, *, user: Any, data: Data = None, outcome: str | None = None, comment: str = ""
) -> Wait:
    """End a task, with ``data`` for its fields, and one of its ``outcomes`` if it has any.

    Raises as ``approve`` does.
    """
    return vote(wait, Verdict.COMPLETED, user=user, comment=comment, data=data, outcome=outcome)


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
    return _decide(
        bounded(waits), user, Vote(verdict=verdict, comment=_vet(comment, verdict)), seen
    )


def vote(
    wait: WaitRef,
    verdict: Verdict,
    *,
    user: Any,
    comment: str = "",
    data: Data = None,
    outcome: str | None = None,
    to: str | None = None,
    seen: str | None = None,
) -> Wait:
    """Any one decision. ``seen`` is the fingerprint of the request that the person was shown."""
    given = Vote(verdict=verdict, comment=_vet(comment, verdict), data=data, outcome=outcome, to=to)
    if fields.has_uploads(data):
        votes.write_files(wait, user, given)
    [answer] = _decide([wait], user, given, {locks.id_of(wait): seen})
    # Raised out here, so that what a refusal wrote (a changed subject's wake-up) is kept.
    if answer.wait is None:
        raise answer.error or AssertionError
    return answer.wait


def _vet(comment: str, verdict: Verdict) -> str:
    return vet_text(comment, _("The comment"), limits.COMMENT, blank=verdict != Verdict.SENT_BACK)


def _decide(waits: list[WaitRef], user: Any, vote: Vote, seen: Seen = None) -> list[Outcome]:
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
        outcomes = []
        for given, key in zip(waits, ids, strict=True):
            try:
                if key not in requests:
                    raise locks.no_such_request(given)
                _require_unchanged(requests[key].wait, (seen or {}).get(key))
                is_new = votes.record(changes, requests[key], person, vote, readings)
                if is_new and vote.verdict == Verdict.APPROVED:
                    votes.bar_from_other_items(changes, requests[key], requests)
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
