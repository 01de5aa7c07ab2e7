"""A node's turn: it keeps the work that still stands, or else it starts anew.

Taking a turn returns whether it was taken. If not, something else has to finish first, and
the turn is offered again.
"""

from django.utils.translation import gettext as _

from workflows.engine import nodes
from workflows.engine.core import basis, gate, races, readings, rewind, transitions
from workflows.engine.core.basis import CHANGED
from workflows.engine.core.scope import scope_of
from workflows.engine.core.state import RunState
from workflows.engine.nodes.behaviour import (
    Action,
    AskPeople,
    CallHandler,
    Finish,
    ForEach,
    Repeat,
    StartChild,
)
from workflows.engine.planning import (
    actions,
    children,
    for_each,
    loops,
    new_work,
    own_edits,
    rewinding,
    subject_changes,
    waits,
)
from workflows.engine.planning.new_work import NotYet, PutOff
from workflows.exceptions import WorkflowError
from workflows.graph.edges import counts_against
from workflows.graph.expressions import ExpressionError
from workflows.graph.schema import Change
from workflows.graph.statuses import BAD_ENDINGS, Status
from workflows.graph.values import same
from workflows.models import NodeRecord
from workflows.models.nodes import COMPARISON, Mark


def take(state: RunState, record: NodeRecord, wave: int | None) -> bool:
    """For a node whose edges allow it, or one item of a for_each."""
    if record.name in state.graph.racing:
        if race := races.lost_to(state, record.name):
            return skip_loser(state, record, race)
        if record.has_lost and not _runs_again(state, record):
            return False
    if record.basis is None:  # it has never been decided
        return _start(state, record, wave, _first_action(state, record))
    if state.run.subject_type and record.index is None and own_edits.reopen_above(state, record):
        return False
    changed = basis.has_changed(state, record) or _has_other_input(state, record)
    standing = _standing(state, record)
    if standing and (not changed or _is_a_rejection(state, record, standing)):
        return _stand(state, record, wave, standing, changed=changed)
    if not changed and record.former != Status.WAIVED:
        if record.was_left_out and record.has_parts:
            is_over = _give_way(state, record, wave, _first_action(state, record))
            if is_over is not None:
                return is_over
        if record.is_whole and state.node(record).is_loop:
            return loops.take_up(state, record, wave, changed=False)
        if record.is_whole:
            return for_each.take_up(state, record, wave, record.items, changed=False)
        if record.child_id:
            return children.take_up(state, record, wave, new_input=None)
    action = _first_action(state, record)
    if standing and _still_holds(state, record, standing, action):
        return _stand(state, record, wave, standing, changed=changed)
    return _start(state, record, wave, action)


def conclude_items(state: RunState, whole: NodeRecord) -> None:
    """End a for_each or a loop, if its items have decided it."""
    (loops if state.node(whole).is_loop else for_each).conclude(state, whole)


def start_items(state: RunState, whole: NodeRecord) -> bool:
    """Give a for_each's items their turns, as far as ``max_parallel`` leaves room."""
    if not transitions.is_wanted(state, whole):
        return True
    is_loop = state.node(whole).is_loop  # whose turns are taken one at a time
    reopened = [] if is_loop else list(state.reopened_items[whole.name].values())
    taken = [gate.may_move(state) and take(state, item, whole.wave) for item in reopened]
    next_to_start = (loops if is_loop else for_each).next_to_start
    while all(taken) and (item := next_to_start(state, whole)):
        if not state.family.items_to_start:
            state.look_again(state.now)
            return False
        state.family.items_to_start -= 1
        taken = [gate.may_move(state) and take(state, item, whole.wave)]
    return all(taken)


def skip(state: RunState, record: NodeRecord, cause: str | None) -> bool:
    """For a node whose edges do not allow it. With a ``cause``, its run or its lane has failed."""
    for_good = cause is None or (record.node in state.graph.racing and not state.bad)
    if record.basis is not None and not _leave_out(state, record, for_good=for_good):
        return False
    transitions.skip(state, record, cause)
    return True


def skip_loser(state: RunState, record: NodeRecord, race: NodeRecord) -> bool:
    """For a member that has had no turn by the time that its race is over."""
    goes_wrong = counts_against(state.graph, race.name, race.status)
    if not skip(state, record, race.error if goes_wrong or race.status == Status.SKIPPED else None):
        return False
    record.has_lost = True
    state.save(record)
    return True


def _runs_again(state: RunState, loser: NodeRecord) -> bool:
    if races.winner_may_stand(state, loser):
        return False
    loser.has_lost = None
    state.save(loser)
    return True


def _has_other_input(state: RunState, record: NodeRecord) -> bool:
    """A loop's turn also rests on the turn before it."""
    if not (record.index and record.child_id and state.node(record).is_loop):
        return False
    action, child = _first_action(state, record), state.family.member(record.child_id)
    return not (isinstance(action, StartChild) and same(action.input, child.run.input))


def _is_a_rejection(state: RunState, record: NodeRecord, standing: str) -> bool:
    """Only a new round or a send-back takes one back. Some nodes just sum up their parts."""
    sums_up = record.name in state.graph.races or (
        record.is_whole and (state.node(record).keeps_going or for_each.yeses_in(state, record))
    )
    return record.was_called_off or (standing == Status.REJECTED and not sums_up)


def _first_action(state: RunState, record: NodeRecord) -> Action:
    node, scope = state.node(record), scope_of(state, record)
    try:
        if record.index is None:
            return nodes.begin(node, scope)
        return nodes.behaviour_of(node).begin(node, scope)
    except (ExpressionError, WorkflowError) as error:
        return Finish(Status.FAILED, error=str(error))


def _standing(state: RunState, record: NodeRecord) -> str | None:
    """The status that the record keeps if nothing that it rests on has changed."""
    if record.mark in (Mark.ANEW, Mark.RETRY):
        return None
    if record.is_whole and for_each.has_items_to_redo(state, record):
        return None
    if record.former in (*BAD_ENDINGS, Status.WAIVED):
        return record.former
    if record.has_parts or state.is_undone(record):
        return None
    if record.done:
        return Status.SUCCESS
    return record.status if record.is_under_way else None


def _still_holds(state: RunState, record: NodeRecord, standing: str, action: Action) -> bool:
    if isinstance(action, Finish):
        return action.status == standing and (
            action.outcome is None or action.result == record.result
        )
    if _has_been_replaced(state, record):
        return True
    if standing == Status.WAIVED or isinstance(action, ForEach | Repeat):
        return False
    if record.name in state.graph.windows:
        return False
    return nodes.behaviour_of(state.node(record)).stands(record, action)


def _has_been_replaced(state: RunState, record: NodeRecord) -> bool:
    """Whether a point of no return has taken the place of this failed node, which asks nobody."""
    if not rewind.final_fallback(state, record):
        return False
    within = state.family.within(state, [record])
    return not any(each.node in run.graph.approvals for run, each in within)


def _stand(
    state: RunState, record: NodeRecord, wave: int | None, standing: str, *, changed: bool
) -> bool:
    if _is_held_as_outdated(state, record):
        return False
    record.wave = wave
    record.former = record.was_left_out = None
    # Nothing within a bad ending is looked at, so a later retry must know that it is out of date.
    record.basis = CHANGED if changed and standing in BAD_ENDINGS else None
    if record.mark == Mark.SET:
        record.mark = None
    if record.is_under_way:
        state.save(record)
    else:
        transitions.conclude(state, record, standing)
    return True


def _start(state: RunState, record: NodeRecord, wave: int | None, action: Action) -> bool:
    if isinstance(action, Finish) and action.status != Status.SUCCESS:
        return _end_without_work(state, record, wave, action)
    if record.token is not None:
        return False
    if (is_over := _give_way(state, record, wave, action)) is not None:
        return is_over
    is_call = isinstance(action, CallHandler | AskPeople) and state.node(record).has_effects
    if is_call and state.node(record).asks_people and not _passes_the_gate(state, record):
        return False
    if not record.has_parts or record.former == Status.WAIVED:  # otherwise its parts speak for it
        change = Change.UPSTREAM_CALL if is_call else Change.UPSTREAM_ANEW
        if not rewinding.force_below(state, record, change):
            return False
    if isinstance(action, ForEach):
        return for_each.take_up(state, record, wave, action.items, changed=True)
    if isinstance(action, Repeat):
        return loops.take_up(state, record, wave, changed=True)
    if isinstance(action, StartChild) and record.child_id:
        return children.take_up(state, record, wave, new_input=action.input)
    if record.basis is not None:
        if rewind.has_standing_call(state, record):
            return _go_on(state, record, wave)
        transitions.clear(state, record)
    record.wave = wave
    actions.carry_out(state, record, action)
    return True


def _give_way(state: RunState, record: NodeRecord, wave: int | None, action: Action) -> bool | None:
    """``None`` if it need not give way to a point of no return. Else whether its turn is over."""
    match new_work.hindrance(state, record, action):
        case NotYet():
            state.has_new_work_waiting = True
            return False
        case PutOff(cause):
            return skip(state, record, cause)
        case Finish() as refusal:
            return _end_without_work(state, record, wave, refusal)
    return None


def _passes_the_gate(state: RunState, task: NodeRecord) -> bool:
    """Nobody is set to work on a yes until the subject has been compared with the copy."""
    family = state.family
    if not (family.root.run.subject_type and gate.is_gated(state, task)):
        return True
    # With trouble, the run has stopped. The task then opens, but cannot be completed.
    if family.has_followed_reading or task.awaited or gate.subject_trouble(family):
        task.awaited = None
        return True
    task.awaited = COMPARISON  # its next turn comes after that, perhaps in a later transaction
    state.save(task)
    subject_changes.compare(family)
    return False


def _go_on(state: RunState, record: NodeRecord, wave: int | None) -> bool:
    """Take a step up where it stopped, under the same idempotency key."""
    if _is_held_as_outdated(state, record):
        return False
    transitions.decide(record, wave)
    transitions.forget_failure(record)
    if record.done:
        transitions.conclude(state, record, Status.SUCCESS)
    elif record.status == Status.PAUSED:
        state.save(record)
    elif not waits.await_again(state, record):
        transitions.queue(state, record)
    return True


def _is_held_as_outdated(state: RunState, record: NodeRecord) -> bool:
    if record.mark == Mark.SET and not readings.is_a_verdict(state, record):
        readings.vouch(state, record)
    elif what := readings.what_changed(state, record):
        message = _(
            '"%(step)s" cannot be called again, but it rests on %(what)s, which is now different. '
            "Check its work and set its result, or cancel the run."
        )
        state.trouble = message % {"step": record.name, "what": what}
        return True
    return False


def _end_without_work(
    state: RunState, record: NodeRecord, wave: int | None, action: Finish
) -> bool:
    """It is waived, or one of its expressions failed."""
    if record.basis is not None:
        is_tolerated = any(
            action.status in run.graph.tolerated(e.node) for run, e in state.path(record)
        )
        if not _leave_out(state, record, for_good=action.status == Status.WAIVED or is_tolerated):
            return False
        if not (record.has_parts or record.must_undo or rewind.has_standing_call(state, record)):
            transitions.clear(state, record)
    is_forced = record.mark == Mark.ANEW
    transitions.decide(record, wave)
    if (record.has_parts or record.has_started) and action.status == Status.FAILED:
        record.basis = CHANGED  # so that a retry evaluates the expression before it goes on
    if is_forced:
        record.mark = Mark.ANEW
    transitions.end(state, record, action.status, action.error)
    return True


def _leave_out(state: RunState, record: NodeRecord, *, for_good: bool) -> bool:
    """Deal with the earlier work of a node that is not to run after all.

    ``for_good``: the run can succeed without it, so its work must not be left standing.
    """
    # A step that handles a bad ending has only told of it, and a retry is meant to pass it by.
    has_counted = not (record.has_lost or record.node in state.graph.only_after_bad_endings)
    if for_good and has_counted and not rewinding.may_leave_out(state, [record]):
        return False
    parts = state.items_of(record) if record.is_whole else [record]
    if any(part.token is not None for part in parts):
        return False
    if record.former not in (None, Status.SKIPPED) and not record.has_lost:
        rewinding.force_below(state, record, Change.UPSTREAM_ANEW)
    for part in parts:
        rewinding.take_back(state, part, for_good=for_good)
        if part is not record:
            for_each.drop_item(state, part)
    return True
