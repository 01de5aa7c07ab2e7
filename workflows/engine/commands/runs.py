"""Commands on a whole run: cancelling, commenting, and going back to the requester."""

from collections.abc import Mapping
from typing import Any

from django.utils.translation import gettext as _

from workflows.approvals import access, people
from workflows.approvals.people import Person
from workflows.approvals.requests import Request
from workflows.authoring import fields
from workflows.engine import lookups, reading
from workflows.engine.changes import Changes
from workflows.engine.lookups import RunRef
from workflows.engine.planning.rounds import why_no_round
from workflows.engine.transactions import atomically
from workflows.exceptions import Conflict, InvalidInput, NotAllowed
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
        locked, changes = lookups.lock_run(run), Changes()
        _require_requester_or(user, locked, "cancel_run")
        if locked.stage == Stage.CANCELLING or locked.outcome == Run.Status.CANCELLED:
            return locked
        lookups.require_live(locked)
        if locked.stage == Stage.ENDING:
            raise Conflict(
                _("This run is already ending, so it is too late to cancel."), code="ending"
            )
        _cancel(changes, locked, user and people.identify(user), reason)
        changes.commit()
        return locked

    return atomically(work)


def comment(run: RunRef, text: str, *, user: Any) -> HistoryEntry:
    """Add a comment to the run's history, as its requester, an approver, or a holder of
    ``comment_run``. Raises ``NotAllowed``, ``NotFound`` or ``InvalidInput``."""
    text = vet_text(text, _("The comment"), limits.COMMENT)

    def work() -> HistoryEntry:
        locked, changes = lookups.lock_run(run), Changes()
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
        locked, changes = lookups.lock_run(run), Changes()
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
            locked.next_round["input"] = cleaned
        if user is not None:
            locked.next_round["submitters"] = [people.key_of(user)]
        changes.save_columns(locked, "next_round")
        _enter(changes, locked, Stage.RENEWING)
        changes.log(locked, HistoryKind.RESUBMITTED, by=user)
        changes.commit()
        return locked

    return atomically(work)


def hand_back(changes: Changes, request: Request, person: Person, text: str) -> None:
    """The part of ``send_back`` that concerns the run rather than the vote."""
    run = request.run
    if not request.node.allow_send_back:
        raise NotAllowed(_("This request cannot be sent back."), code="no_send_back")
    _lock_descendants(run)  # or one could start its payment just after we had looked
    if reason := why_no_round(run, reading.records_of(run).values()):
        raise Conflict(_("This request can no longer be sent back: %s") % reason, code="too_late")
    for wait in lookups.open_waits(run):
        # One whose deadline has passed is left to time out, as it would under a prompt worker.
        in_time = wait.id != request.wait.id and not wait.is_late(changes.now)
        if wait.kind == Wait.Kind.APPROVAL and in_time:
            changes.close(run, wait, Wait.Status.WITHDRAWN.value, person.name)
    _cancel_children(changes, run, person, _("The parent run was sent back."))
    run.next_round = {"by": person.name, "comment": text}
    changes.save_columns(run, "next_round")
    _enter(changes, run, Stage.SENT_BACK)


def vet_reason(reason: str) -> str:
    return vet_text(reason, _("The reason"), limits.COMMENT, blank=True)


def _cancel(changes: Changes, run: Run, by: Person | None, reason: str) -> None:
    for wait in lookups.open_waits(run):
        changes.close(run, wait, Wait.Status.CANCELLED.value, by.name if by else None)
    _enter(changes, run, Stage.CANCELLING)
    changes.log(run, HistoryKind.CANCELLED, by=by, text=reason)
    _cancel_children(changes, run, by, _("The parent run was cancelled."))


def _cancel_children(changes: Changes, run: Run, by: Person | None, reason: str) -> None:
    """Left to a worker, a child could start one more step before it heard."""
    for child in lookups.lock_children(run):
        if child.stage not in (Stage.CANCELLING, Stage.ENDING):
            _cancel(changes, child, by, reason)


def _lock_descendants(run: Run) -> None:
    for child in lookups.lock_children(run):
        _lock_descendants(child)


def _enter(changes: Changes, run: Run, stage: Stage) -> None:
    run.stage = stage.value
    changes.instruct(run, {"do": "sweep"})


def _require_requester_or(user: Any, run: Run, codename: str) -> None:
    if user is not None and not access.is_requester(user, run):
        access.require(user, codename)
