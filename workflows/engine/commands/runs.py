"""Commands on a whole run: cancelling, commenting, and going back to the requester."""

from collections.abc import Mapping
from typing import Any

from django.utils.translation import gettext as _

from workflows.approvals import access, people
from workflows.approvals.people import Person
from workflows.approvals.requests import Request
from workflows.authoring import fields
from workflows.db.transactions import atomically
from workflows.engine.core import locks, stages
from workflows.engine.core.family import Family
from workflows.engine.core.locks import RunRef
from workflows.engine.core.rewind import NewRound, TooLate, rewind
from workflows.engine.core.stages import Move
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.exceptions import Conflict, InvalidInput, NotAllowed, WorkflowError
from workflows.graph import limits
from workflows.graph.values import vet_text
from workflows.models import HistoryEntry, Run, Wait
from workflows.models.history import HistoryKind
from workflows.models.runs import Stage


def cancel(run: RunRef, *, user: Any = None, reason: str = "") -> Run:
    """Close the run's waits at once, and start nothing more. Steps that workers already have
    finish, and are then compensated with the rest. Cancelling twice changes nothing.

    ``user`` is the requester or holds ``cancel_run``; ``None`` is the application itself.
    Raises ``NotAllowed``, ``NotFound``, or ``Conflict`` if the run's outcome is already known.
    """
    reason = vet_reason(reason)

    def work() -> Run:
        locked, changes = locks.lock_run(run), UnitOfWork()
        _require_requester_or(user, locked, "cancel_run")
        root = locked.outermost
        if locked.stage == Stage.CANCELLING or locked.outcome == Run.Status.CANCELLED:
            return locked
        locks.require_live(locked)
        if locked.stage == Stage.ENDING:
            raise Conflict(
                _("This run is already ending, so it is too late to cancel."), code="ending"
            )
        if stages.allows(root, Move.CANCEL):  # cancelling any run of a family cancels them all
            by = user and people.identify(user)
            _close_waits(changes, root, by)
            stages.make(root, Move.CANCEL)
            for each in {root, locked}:
                changes.log(each, HistoryKind.CANCELLED, by=by, text=reason)
            changes.instruct(root)
        changes.commit()
        return locked

    return atomically(work)


def comment(run: RunRef, text: str, *, user: Any) -> HistoryEntry:
    """Add a comment to the run's history, as its requester, an approver, or a holder of
    ``comment_run``. Raises ``NotAllowed``, ``NotFound`` or ``InvalidInput``."""
    text = vet_text(text, _("The comment"), limits.COMMENT)

    def work() -> HistoryEntry:
        locked, changes = locks.lock_run(run), UnitOfWork()
        if user is not None and not access.takes_part(user, locked):
            access.require(user, "comment_run")
        changes.log(locked, HistoryKind.COMMENTED, by=user, text=text)
        changes.commit()
        return locked.history.latest("id")

    return atomically(work)


def resubmit(run: RunRef, *, user: Any, input: Mapping[str, Any] | None = None) -> Run:
    """Start the next round of a run that was sent back. ``input`` replaces the run's input.

    ``user`` is the requester or holds ``resubmit_run``, and cannot then decide that round.
    Raises ``NotAllowed``, ``NotFound``, ``InvalidInput``, or ``Conflict`` if it was not sent back.
    """

    def work() -> Run:
        locked, changes = locks.lock_run(run), UnitOfWork()
        _require_requester_or(user, locked, "resubmit_run")
        if locked.stage != Stage.SENT_BACK:
            raise Conflict(_("This run is not waiting to be resubmitted."), code="not_sent_back")
        if input is not None:
            cleaned = fields.clean(locked.graph.header.input, input, _("The input"))
            # The parent goes on with its own values, which nobody would then have approved.
            if locked.parent_id and cleaned != locked.input:
                raise InvalidInput(
                    _(
                        "This run's input comes from its parent run, and cannot be changed here. "
                        "Resubmit it as it is, or cancel it."
                    )
                )
            if not locked.parent_id:
                locked.next_round["input"] = cleaned
        if user is not None:
            locked.next_round["submitters"] = [people.key_of(user)]
        changes.save_columns(locked, "next_round")
        stages.make(locked, Move.RENEW)
        changes.instruct(locked)
        changes.log(locked, HistoryKind.RESUBMITTED, by=user)
        changes.commit()
        return locked

    return atomically(work)


def hand_back(changes: UnitOfWork, request: Request, person: Person, text: str) -> None:
    """The part of ``send_back`` that concerns the run rather than the vote."""
    run = request.run
    family = Family.read(run.outermost, changes)
    if refusal := why_no_send_back(request, family):
        raise refusal
    for state in family.live(family.member(run.id)):
        owner = run if state.run.id == run.id else state.run
        for wait in state.waits.values():
            # One whose deadline has passed is left to time out, as it would under a prompt worker.
            in_time = wait.is_open and not wait.is_late(changes.now)
            if wait.kind == Wait.Kind.APPROVAL and in_time and wait.id != request.wait.id:
                changes.close(owner, wait, Wait.Status.WITHDRAWN.value, person.name)
    run.next_round = {"by": person.name, "comment": text}
    changes.save_columns(run, "next_round")
    stages.make(run, Move.SEND_BACK)
    changes.instruct(run)


def why_no_send_back(request: Request, family: Family | None = None) -> WorkflowError | None:
    """For somebody who may decide the request."""
    if not request.node.allow_send_back:
        return NotAllowed(_("This request cannot be sent back."), code="no_send_back")
    family = family or Family.read(request.run.outermost)
    if isinstance(late := rewind(family.member(request.run.id), NewRound()), TooLate):
        message = _("This request can no longer be sent back: %s") % late.reason
        return Conflict(message, code="too_late")
    return None


def vet_reason(reason: str) -> str:
    return vet_text(reason, _("The reason"), limits.COMMENT, blank=True)


def _close_waits(changes: UnitOfWork, root: Run, by: Person | None) -> None:
    live = {root.id: root}
    if root.graph.children:
        live |= Run.objects.filter(root=root, ended_at=None).in_bulk()
    # By `closed_at`, so that no database prefers the index of all open waits.
    for wait in Wait.objects.filter(run__in=list(live), closed_at=None):
        changes.close(live[wait.run_id], wait, Wait.Status.CANCELLED.value, by.name if by else None)


def _require_requester_or(user: Any, run: Run, codename: str) -> None:
    if user is not None and not access.is_requester(user, run):
        access.require(user, codename)
