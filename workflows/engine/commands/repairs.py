"""What an operator does about a node that failed or is stuck."""

from enum import Enum, auto
from typing import Any

from django.db import IntegrityError
from django.utils.translation import gettext as _

from workflows.db.transactions import atomically, intend_to_write
from workflows.engine import nodes
from workflows.engine.commands import subject_checks
from workflows.engine.commands.runs import vet_reason
from workflows.engine.commands.start import live_key, subject_is_taken
from workflows.engine.core import gate, locks, readings, stages
from workflows.engine.core.family import Family
from workflows.engine.core.instructions import Retry, SetResult, SettleDoubt, Vouch
from workflows.engine.core.locks import RunRef
from workflows.engine.core.rewind import Repair, TooLate, name_within, rewind, why_no_repair
from workflows.engine.core.stages import Move
from workflows.engine.core.state import RunState
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.engine.planning import compensation
from workflows.exceptions import Conflict, InvalidInput, NotAllowed, NotFound, WorkflowError
from workflows.graph.spelling import suggest
from workflows.graph.statuses import Status
from workflows.graph.values import vet, vet_text
from workflows.models import NodeRecord, Run, Wait
from workflows.models.history import HistoryKind
from workflows.models.nodes import COMPARISON, ON_END, UNDO, Mark, node_of
from workflows.people import permissions


class Way(Enum):
    REOPEN = auto()  # a rewind takes the node's ending back
    ANSWER = auto()  # it only says whether a lost call had its effect
    VOUCH = auto()  # it answers for an outdated step


def retry(run: RunRef, node: str, *, user: Any = None, reason: str = "") -> Run:
    """Reopen a failed or timed-out node, with what was skipped, cancelled or undone because of
    it; or try a failed compensation or ``"on_end"`` again. A rejection is never reopened.
    Other timeouts that stopped the run are reopened too, since nothing could run beside them.

    ``user`` holds ``retry_run``. Raises ``NotAllowed``, ``NotFound`` or ``Conflict``.
    """
    permissions.require(user, "retry_run")
    reason = vet_reason(reason)

    def work() -> Run:
        family, state = _lock(run)
        changes = family.changes
        record = _find(state, node)
        if refusal := why_no_retry(state, record):
            raise refusal
        _reopen(changes, state.run, Retry(state.run.id, record.name))
        changes.log(state.run, HistoryKind.RETRIED, record.name, by=user, text=reason)
        return _commit(changes, state.run)

    return atomically(work)


def set_result(
    run: RunRef,
    node: str,
    result: Any,
    *,
    happened: bool = True,
    user: Any = None,
    reason: str = "",
) -> Run:
    """End a failed or paused step or event by hand, as a success. It never decides an approval.

    It also says whether a step whose call was lost had its effect: if not, ``happened=False``.
    ``user`` holds ``set_result``. Raises ``NotAllowed``, ``NotFound``, ``InvalidInput`` or
    ``Conflict``.
    """
    permissions.require(user, "set_result")
    reason, result = vet_reason(reason), vet(result, _("The result"))
    if not isinstance(happened, bool):
        raise InvalidInput(_("`happened` must be true or false."))
    intend_to_write()
    found = locks.get_run(run)
    reading = subject_checks.read(found.outermost)

    def work() -> Run | WorkflowError:
        family, state = _lock(found)
        changes, root = family.changes, family.root.run
        record = _find(state, node)
        outdated = subject_checks.refusal(root, reading)
        match way_to_set(state, record, outdated, happened=happened):
            case WorkflowError() as refusal if outdated and refusal.code == outdated.code:
                subject_checks.have_compared(changes, [root.id])
                changes.commit()
                return refusal
            case WorkflowError() as refusal:
                raise refusal
            case Wait() as wait:
                wait.result = {"data": result}
                changes.close(state.run, wait, Wait.Status.SET.value)
                changes.instruct(state.run)
            case Way.ANSWER:
                changes.instruct(state.run, SettleDoubt(found.id, record.name, happened, result))
            case Way.VOUCH:
                changes.instruct(state.run, Vouch(found.id, record.name, happened, result))
            case Way.REOPEN:
                _reopen(changes, state.run, SetResult(found.id, record.name, result))
        about = {"result": result} if happened else {"happened": False}
        changes.log(
            state.run, HistoryKind.RESULT_SET, record.name, by=user, text=reason, data=about
        )
        return _commit(changes, state.run)

    # Raised out here, so that the message of the change is kept.
    if isinstance(answer := atomically(work), WorkflowError):
        raise answer
    return answer


def way_to_set(
    state: RunState, record: NodeRecord, outdated: Conflict | None, *, happened: bool = True
) -> Way | Wait | WorkflowError:
    """How a result would be given: a ``Way``, or by closing this wait. Or else why it cannot be.

    ``outdated``: the refusal that is due if the subject differs from the copy.
    """
    if is_outdated(state, record) and (happened or not record.has_effects):
        return outdated or Way.VOUCH
    if why_not := _why_not_settable(state.run, record):
        return NotAllowed(why_not, code="not_settable")
    wait = state.waits.get(record.wait_id) if record.wait_id else None
    refusal = None if wait and wait.is_open else why_no_retry(state, record)
    if not refusal and outdated and record.is_of_a_node:
        message = _("The subject has changed since it was approved. Restore its values first.")
        refusal = Conflict(message, code=outdated.code)
    if is_in_doubt(state, record) and (not happened or (refusal and _is_unanswered(state, record))):
        return Way.ANSWER
    if not happened:
        message = _('"%s" is not waiting to hear whether it happened.') % record.name
        return Conflict(message, code="not_in_doubt")
    return refusal or (wait if wait and wait.is_open else Way.REOPEN)


def _why_not_settable(run: Run, record: NodeRecord) -> str | None:
    """Why this kind of node cannot be given a result by hand."""
    node = run.graph.nodes.get(record.node)
    if node is None:
        return None
    if refusal := nodes.behaviour_of(node).why_no_result(node):
        return refusal
    if getattr(node, "for_each", None) and record.index is None:
        return _('Name one item of this node, as in "%s[0]".') % str(record)
    return None


def why_no_retry(state: RunState, record: NodeRecord) -> Conflict | None:
    """Why this record cannot be reopened now."""
    if reason := why_no_repair(state, record):
        return Conflict(reason, code="not_retryable")
    if _is_being_repaired(state, record):
        return Conflict(_("This is already being retried."), code="not_retryable")
    return _why_replaced(state.run) if state.run.has_ended else None


def steps_called_again(state: RunState, record: NodeRecord, *, by_hand: bool) -> list[str]:
    """For a page: the other steps that have been called, and that this repair would call again."""
    plan = rewind(state, Repair(record, by_hand))
    if isinstance(plan, TooLate):
        return []
    marks = {(run, each.name): mark for run, each, mark in plan.marks}
    names = []
    for outer, records in plan.reopened:
        for run, each in state.family.within(outer, records):
            is_undone = each.status == Status.SUCCESS and run.is_undone(each)
            is_called = is_undone or marks.get((run, each.name)) == Mark.RETRY
            is_other = (run, each.name) != (state, record.name)
            if is_called and is_other and run.node(each).has_effects and not each.is_whole:
                names.append(name_within(state, (run, each)))
    return names


def is_in_doubt(state: RunState, record: NodeRecord) -> bool:
    """Whether an operator may now say if this step, whose call was lost, had its effect."""
    is_idle = record.token is None and not _is_being_repaired(state, record)
    return bool(record.in_doubt) and is_idle and not state.run.has_ended


def is_outdated(state: RunState, record: NodeRecord) -> bool:
    """Whether the run is blocked on this step, because something that it read has changed."""
    if not (record.readings and record.is_undecided) or _is_being_repaired(state, record):
        return False
    move = state.planner.decide(record.node)
    has_its_turn = move is not None and move.action == "start" and gate.may_move(state)
    return has_its_turn and readings.what_changed(state, record) is not None


def _is_unanswered(state: RunState, record: NodeRecord) -> bool:
    """Otherwise the step has failed and the run has gone on, so a result would change nothing."""
    return not record.has_ended or compensation.awaits_an_answer(state, record)


def _is_being_repaired(state: RunState, record: NodeRecord) -> bool:
    waiting = state.family.root.run.instructions or ()
    return any(
        (each.get("run"), each.get("node")) == (state.run.id, record.name) for each in waiting
    )


def _why_replaced(run: Run) -> Conflict | None:
    """A later run about the same object may have done, or be doing, what this one would."""
    if run.subject_type is None:
        return None
    same = {name: getattr(run, name) for name in ("workflow", "subject_type", "subject_id")}
    later = Run.objects.filter(created_at__gte=run.created_at, **same).exclude(id=run.id)
    if later.filter(ended_at=None).exists():
        return subject_is_taken()
    if later.exists():
        message = _("A later run about the same object has taken this one's place.")
        return Conflict(message, code="not_retryable")
    return None


def _lock(run: RunRef) -> tuple[Family, RunState]:
    locked = locks.lock_run(run)
    family = Family.read(locked.outermost)
    return family, family.member(locked.id)


def meant(state: RunState, record: NodeRecord) -> NodeRecord:
    """The record that a command would act on, given this one's name."""
    return _find(state, record.name)


def _find(state: RunState, name: str) -> NodeRecord:
    """The record that an operator means: a node's failed compensation comes before the node."""
    name, known = vet_text(name, _("The node's name"), 220), state.graph.nodes
    if name == "on_end" and name not in known:
        name = ON_END
    for each in state.stuck.values():
        if each.is_undo and name in (each.node, each.name.removesuffix(UNDO)):
            return each
    if name in state.records and name != COMPARISON:
        return state.records[name]
    if node_of(name.removesuffix(UNDO)) in known or name == ON_END:
        raise Conflict(_('"%s" has not started.') % name.removeprefix(":"), code="not_retryable")
    values = {"name": name, "remedy": suggest(name, known)}
    raise NotFound(_('There is no node "%(name)s". %(remedy)s') % values)


def _reopen(changes: UnitOfWork, run: Run, instruction: Retry | SetResult) -> None:
    if run.has_ended:
        stages.make(run, Move.REOPEN)
        run.status = Run.Status.RUNNING.value
        run.live_key = live_key(run.workflow, run.subject_type, run.subject_id)
    changes.instruct(run, instruction)


def _commit(changes: UnitOfWork, run: Run) -> Run:
    try:
        changes.commit()
    except IntegrityError:
        raise subject_is_taken() from None
    return run
