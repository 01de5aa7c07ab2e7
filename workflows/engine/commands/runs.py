"""Commands on a whole run: cancelling, commenting and resubmitting."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from django.utils.translation import gettext as _

from workflows import clock
from workflows.approvals.taking_part import Ties
from workflows.authoring import fields
from workflows.authoring.uploads import Uploads
from workflows.db.transactions import atomically
from workflows.engine.core import locks, stages
from workflows.engine.core.family import Family
from workflows.engine.core.locks import RunRef
from workflows.engine.core.rewind import step_done_for_list
from workflows.engine.core.stages import Move
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.exceptions import Conflict, InvalidInput, NotAllowed, WorkflowError
from workflows.graph import limits
from workflows.graph.expressions import ExpressionError, evaluate, readings
from workflows.graph.values import same, vet_text
from workflows.models import HistoryEntry, Run, Wait
from workflows.models.history import HistoryKind
from workflows.models.nodes import node_of
from workflows.models.runs import Stage
from workflows.people import permissions, persons
from workflows.people.persons import Person

_CANCELLED = "already_cancelled"  # `cancel` takes this as done


def cancel(run: RunRef, *, user: Any = None, reason: str = "") -> Run:
    """Close the run's waits at once, and start nothing more. Steps that workers already have
    finish, and are then compensated with the rest. Cancelling twice changes nothing.

    ``user`` is the requester or holds ``cancel_run``; ``None`` is the application itself.
    Raises ``NotAllowed``, ``NotFound``, or ``Conflict`` if the run's outcome is already known.
    """
    reason = vet_reason(reason)

    def work() -> Run:
        locked, changes = locks.lock_run(run), UnitOfWork()
        refusal = why_no_cancel(user, locked)
        if refusal and refusal.code != _CANCELLED:
            raise refusal
        if not refusal:
            top, by = _cancelled_with(locked), user and persons.identify(user)
            _close_waits(changes, top, by)
            stages.make(top, Move.CANCEL)
            for each in {top, locked}:
                changes.log(each, HistoryKind.CANCELLED, by=by, text=reason)
            changes.instruct(top)
        changes.commit()
        return locked

    return atomically(work)


def comment(run: RunRef, text: str, *, user: Any) -> HistoryEntry:
    """Add a comment to the run's history, as its requester, an approver, or a holder of
    ``comment_run``. Raises ``NotAllowed``, ``NotFound`` or ``InvalidInput``."""
    text = vet_text(text, _("The comment"), limits.COMMENT)

    def work() -> HistoryEntry:
        locked, changes = locks.lock_run(run), UnitOfWork()
        if refusal := why_no_comment(user, locked, partial(_takes_part, user, locked)):
            raise refusal
        changes.log(locked, HistoryKind.COMMENTED, by=user, text=text)
        changes.commit()
        return locked.history.latest("id")

    return atomically(work)


def resubmit(run: RunRef, *, user: Any, input: Mapping[str, Any] | None = None) -> Run:
    """Start the next round of a run that was sent back. ``input`` replaces the run's input.

    ``user`` is the requester or holds ``resubmit_run``, and cannot then decide that round.
    Raises ``NotAllowed``, ``NotFound``, ``InvalidInput``, or ``Conflict`` if it was not sent back.
    """
    uploads = Uploads()

    def clean(found: Run) -> dict[str, Any]:
        uploads.root_id = found.root_id or found.id
        return fields.clean(found.graph.header.input, input, _("The input"), uploads)

    if fields.has_uploads(input) and not why_no_resubmit(user, found := locks.get_run(run)):
        clean(found)
        uploads.write()

    def work() -> Run:
        locked, changes = locks.lock_run(run), UnitOfWork()
        if refusal := why_no_resubmit(user, locked):
            raise refusal
        if input is not None:
            cleaned = clean(locked)
            # The parent goes on with its own values, which nobody would then have approved.
            if locked.parent_id and cleaned != locked.input:
                raise InvalidInput(
                    _(
                        "This run's input comes from its parent run, and cannot be changed here. "
                        "Resubmit it as it is, or cancel it."
                    )
                )
            if not locked.parent_id:
                _require_same_lists(locked, cleaned)
                locked.next_round["input"] = cleaned
                uploads.keep(changes, locked.id, cleaned)
        if user is not None:
            locked.next_round["submitters"] = [persons.key_of(user)]
        changes.save_columns(locked, "next_round")
        stages.make(locked, Move.RENEW)
        changes.instruct(locked)
        changes.log(locked, HistoryKind.RESUBMITTED, by=user)
        changes.commit()
        return locked

    return atomically(work)


def why_no_cancel(user: Any, run: Run) -> WorkflowError | None:
    if refusal := _unless_requester(user, run, "cancel_run"):
        return refusal
    is_cancelled = run.stage == Stage.CANCELLING or run.outcome == Run.Status.CANCELLED
    if not is_cancelled and run.has_ended:
        return locks.has_ended(run)
    if not is_cancelled and run.stage == Stage.ENDING:
        return Conflict(
            _("This run is already ending, so it is too late to cancel."), code="ending"
        )
    outer = (run.outermost, _cancelled_with(run))
    if is_cancelled or not all(stages.allows(each, Move.CANCEL) for each in outer):
        return Conflict(_("This run has already been cancelled."), code=_CANCELLED)
    return None


def why_no_resubmit(user: Any, run: Run) -> WorkflowError | None:
    if refusal := _unless_requester(user, run, "resubmit_run"):
        return refusal
    if run.stage != Stage.SENT_BACK or run.outermost.stage == Stage.CANCELLING:
        return Conflict(_("This run is not waiting to be resubmitted."), code="not_sent_back")
    if run.resubmit_by and clock.now() >= run.resubmit_by:
        return Conflict(_("The time for resubmitting this run has passed."), code="too_late")
    return None


def why_no_comment(user: Any, run: Run, takes_part: Callable[[], bool]) -> WorkflowError | None:
    refusal = _unless_requester(user, run, "comment_run")
    return None if refusal is None or takes_part() else refusal


def vet_reason(reason: str) -> str:
    return vet_text(reason, _("The reason"), limits.COMMENT, blank=True)


def _require_same_lists(run: Run, input: dict[str, Any]) -> None:
    """Otherwise the new round would block, with no way to put the input back."""
    family = None
    for name, node in run.graph.nodes.items():
        source = getattr(node, "for_each", None)
        if not source or {variable for variable, _field in readings(source)} != {"input"}:
            continue
        family = family or Family.read(run)
        whole = family.root.records.get(name)
        step = step_done_for_list(family.root, whole) if whole and whole.is_whole else None
        with suppress(ExpressionError):  # which fails the node
            if whole and step and not same(evaluate(source, {"input": input}), whole.items):
                message = _(
                    'This would change the list of "%(node)s", but "%(step)s" has already been '
                    "done for it. Keep the list, or cancel the run."
                )
                raise InvalidInput(message % {"node": name, "step": step})


def _cancelled_with(run: Run) -> Run:
    """Cancelling any run cancels its whole family, or only its item if the others keep going."""
    root = run.outermost
    while run.parent_id:
        parent = root if run.parent_id == root.id else locks.get_run(run.parent_id)
        if parent.graph.nodes[node_of(run.parent_node)].keeps_going:
            break
        run = parent
        run.root = None if run is root else root
    return run


def _close_waits(changes: UnitOfWork, top: Run, by: Person | None) -> None:
    live = {top.id: top}
    if top.graph.children:
        family = Run.objects.filter(root=top.outermost, ended_at=None)
        for run in family.filter(depth__gt=top.depth).order_by("depth"):
            if run.parent_id in live or top.parent_id is None:
                live[run.id] = run
    # By `closed_at`, so that no database prefers the index of all open waits.
    for wait in Wait.objects.filter(run__in=list(live), closed_at=None):
        changes.close(live[wait.run_id], wait, Wait.Status.CANCELLED.value, by.name if by else None)


def _takes_part(user: Any, run: Run) -> bool:
    return Ties(persons.load(user)).waits_in([run]).exists()


def _unless_requester(user: Any, run: Run, codename: str) -> NotAllowed | None:
    return None if permissions.is_requester(user, run) else permissions.why_not(user, codename)
