"""Sub-workflows: what passes between a child run and its *link*, the parent's record for it."""

from typing import Any

from django.utils.translation import gettext as _

from workflows.engine.core import basis, gate, rewind, stages, transitions
from workflows.engine.core.new_runs import add_run
from workflows.engine.core.scope import Results
from workflows.engine.core.stages import Move
from workflows.engine.core.state import RunState
from workflows.engine.nodes.behaviour import StartChild
from workflows.engine.planning import compensation, rewinding, stopping, values
from workflows.exceptions import InvalidInput
from workflows.graph.schema import Change
from workflows.graph.statuses import Status
from workflows.graph.values import same, vet
from workflows.models import NodeRecord
from workflows.models.history import HistoryKind
from workflows.models.nodes import ON_END, UNDO
from workflows.models.runs import Stage

_INHERITED = ("requester_id", "requester_username", "requester_name")


def start(state: RunState, link: NodeRecord, action: StartChild) -> None:
    parent = state.run
    run = add_run(
        state.changes,
        action.graph,
        action.input,
        **{name: getattr(parent, name) for name in _INHERITED},
        parent_id=parent.id,
        parent_node=link.name,
        depth=parent.depth + 1,
    )
    run.root = parent.outermost
    state.family.add(run, state)
    link.child_id = run.id
    link.child_due_at = state.now
    transitions.pause(state, link)
    state.log(HistoryKind.NODE_PAUSED, link, text=run.workflow, data={"run": run.id})


def take_up(
    state: RunState, link: NodeRecord, wave: int | None, *, new_input: dict[str, Any] | None
) -> bool:
    """The turn of a link that already has a child run. ``new_input``: its basis has changed."""
    assert link.child_id
    child = state.family.member(link.child_id)
    if not child.run.has_ended and (child.is_stopping or link.interrupted):
        stopping.cancel_nodes(child, child.graph.nodes)
        return False
    if ON_END in child.running:
        return False
    if new_input is not None and not same(new_input, child.run.input):
        if not rewinding.force(state, [link], Change.UPSTREAM_ANEW):
            return False
        rewinding.forget_ending(child)
    changed = new_input is not None
    unsettled = child.nodes() if changed else rewind.unsettled(child)
    has_result = link.done and child.run.status == Status.SUCCESS
    transitions.decide(link, wave)
    transitions.clear_undo(state, link)
    if has_result and child.run.has_ended and not unsettled:
        transitions.conclude(state, link, Status.SUCCESS)
        return True
    _revive(child)
    names = [record.name for record in unsettled]
    rewinding.reopen(child, rewind.at_or_below(child, names), changed=changed)
    if new_input is not None:
        values.pass_to_child(child, new_input)
    link.done = link.has_paused = link.interrupted = link.error = link.outcome = None
    transitions.pause(state, link)
    child.replan = True
    state.family.wake(child)
    return True


def wake_due(state: RunState, *, include_held: bool) -> None:
    family = state.family
    for link in list(state.held_children.values()) if include_held else ():
        state.save_child_time(link, state.now, held=False)
    depth = state.run.depth
    links = state.take_due_children(family.appetite - family.children_taken[depth])
    family.children_taken[depth] += len(links)
    for child in family.children_of(links):
        family.wake(child)


def is_asked_to_undo(state: RunState) -> bool:
    assert state.parent
    undo = state.parent.records.get(state.link.name + UNDO)
    return undo is not None and undo.status == Status.PAUSED


def follow_parent(state: RunState) -> None:
    assert state.parent
    link, is_asked = state.link, is_asked_to_undo(state)
    state.parent.save_child_time(link, None, held=False)  # this is the look that it was due
    if link.interrupted and (is_asked or link.status == Status.PAUSED):
        # One that succeeded, and has nothing to undo, stays as it is.
        if not state.run.has_ended or compensation.has_anything_to_undo(state):
            stopping.cancel(state, _("The parent run no longer needs it."))
    elif is_asked and state.must_undo and stages.is_succeeding(state.run):
        if ON_END in state.running:
            return
        _revive(state)
        transitions.reopen(state.parent, link, link.basis or basis.of(state.parent, link.node))
        transitions.pause(state.parent, link)


def report_to_parent(state: RunState) -> None:
    parent, link, run = state.parent, state.link, state.run
    assert parent
    if is_asked_to_undo(state):
        is_wholly_undone = link.interrupted or run.stage in stages.WINDING_UP
        if run.has_ended if is_wholly_undone else not state.must_undo:
            transitions.succeed(parent, parent.records[link.name + UNDO], None)
    if run.has_ended and link.status == Status.PAUSED:
        _end_link(parent, link, state)
    if waits_for_parent(state):  # which may be free to move before this transaction is over
        parent.save_child_time(link, link.child_due_at, held=True)
    if parent not in state.family.planned or parent.run.stage == Stage.RENEWING:
        state.family.wake(parent)


def waits_for_parent(state: RunState) -> bool:
    assert state.parent
    if state.run.has_ended:
        return False
    has_new_work = state.has_new_work_waiting or (state.held_children and gate.may_move(state))
    return bool(has_new_work) or not gate.may_move(state.parent)


def _revive(child: RunState) -> None:
    if child.run.stage != Stage.ENDING:
        return
    last = child.records.get(ON_END)
    if not (stages.is_succeeding(child.run) and last and last.status == Status.SUCCESS):
        rewinding.forget_ending(child)
    if child.run.has_ended and not stages.is_succeeding(child.run):
        child.log(HistoryKind.RETRIED)
    stages.make(child.run, Move.REOPEN)
    child.to_undo = None


def _end_link(parent: RunState, link: NodeRecord, child: RunState) -> None:
    status = child.run.status
    if status == Status.SUCCESS:
        try:
            result = vet(Results(child.graph, child.records, ""), _("The child's result"))
        except InvalidInput as error:
            link.has_paused = True  # its steps are still to be undone
            transitions.end(parent, link, Status.FAILED, str(error))
        else:
            transitions.succeed(parent, link, result)
        return
    errors = ((name, child.records[name].error) for name in child.bad)
    cause = next((f"{name}: {error}" for name, error in errors if error), None)
    link.done = link.former = None
    if status == Status.CANCELLED and not link.interrupted and parent.node(link).keeps_going:
        status, cause = Status.FAILED, _("Its run was cancelled.")
        link.outcome = Status.CANCELLED.value
    transitions.end(parent, link, status, cause)
    if status == Status.CANCELLED and not link.interrupted:
        stopping.cancel(parent, _('The child run of "%s" was cancelled.') % link.name)
