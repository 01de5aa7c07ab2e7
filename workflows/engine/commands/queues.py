"""Claiming a request that many people are asked, so that only one of them works on it."""

from datetime import datetime
from typing import Any

from django.utils.translation import gettext as _

from workflows.approvals import rule
from workflows.approvals.requests import Request
from workflows.db.transactions import atomically
from workflows.engine.core import locks
from workflows.engine.core.locks import WaitRef
from workflows.engine.core.state import earliest
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.exceptions import Conflict, NotAllowed, WorkflowError
from workflows.models import Wait
from workflows.models.history import HistoryKind
from workflows.people import permissions, persons
from workflows.people.persons import Person

# The commands take these as done.
_OWN = "already_claimed"
_FREE = "not_claimed"


def claim(wait: WaitRef, *, user: Any) -> Wait:
    """Take a request out of everybody else's inbox. It gives no authority.

    Raises as ``approve`` does; also ``Conflict`` if somebody else has it, and ``NotAllowed`` if it
    takes more than one person to settle.
    """

    def work() -> Wait:
        request, changes, person = locks.lock_request(wait), UnitOfWork(), persons.load(user)
        run, locked = request.run, request.wait
        refusal = why_no_claim(request, person, changes.now)
        if refusal and refusal.code != _OWN:
            raise refusal
        if not refusal:
            locked.claimed_by = person.key
            locked.claimed_by_name = person.name
            if ends := permissions.next_end(person, changes.now):
                locked.recount_at = earliest(locked.recount_at, ends)
                changes.instruct(run)
            changes.save(run, locked)
            changes.log(run, HistoryKind.CLAIMED, locked.node, by=person)
        changes.commit()
        return locked

    return atomically(work)


def release(wait: WaitRef, *, user: Any = None) -> Wait:
    """Give a claimed request back to the others. Releasing one that is free changes nothing.

    ``user`` is its holder, or holds ``reassign_approval``. Raises ``NotAllowed``, ``NotFound``, or
    ``Conflict`` if the request has closed.
    """

    def work() -> Wait:
        request, changes = locks.lock_request(wait), UnitOfWork()
        refusal = why_no_release(request.wait, user, changes.now)
        if refusal and refusal.code != _FREE:
            raise refusal
        if not refusal:
            changes.release(request.run, request.wait, by=user)
        changes.commit()
        return request.wait

    return atomically(work)


def why_no_claim(request: Request, person: Person, now: datetime) -> WorkflowError | None:
    if refusal := rule.why_no_vote(request, person, now):
        return refusal
    if request.wait.quorum != 1 or request.wait.added:
        message = _("This request takes more than one person, so nobody can claim it.")
        return NotAllowed(message, code="not_claimable")
    if request.wait.claimed_by == person.key:
        return Conflict(_("You have already claimed this request."), code=_OWN)
    return None


def why_no_release(wait: Wait, user: Any, now: datetime) -> WorkflowError | None:
    if refusal := rule.why_closed(wait, now):
        return refusal
    if wait.claimed_by is None:
        return Conflict(_("Nobody has claimed this request."), code=_FREE)
    is_holder = getattr(user, "pk", None) is not None and wait.claimed_by == persons.key_of(user)
    return None if is_holder else permissions.why_not(user, "reassign_approval")
