"""Carries out a rewind's plan: marks what is forced, and reopens what must be decided again."""

from collections.abc import Iterable

from django.utils.translation import gettext as _

from workflows.engine.core import basis, gate, rewind, stages, transitions
from workflows.engine.core.basis import CHANGED
from workflows.engine.core.rewind import Plan, Restart, Return
from workflows.engine.core.state import RunState
from workflows.engine.planning import stopping
from workflows.graph import limits
from workflows.graph.schema import Change
from workflows.graph.statuses import STOPPING, Status
from workflows.models import NodeRecord, Wait
from workflows.models.nodes import ON_END, Mark
from workflows.models.runs import Stage


def follow(plan: Plan, top: RunState, *, changed: bool = False) -> None:
    """Call this before any value changes, so that each basis is what the work really rested on.

    ``top`` is held until the forced steps are undone. ``changed``: no basis is to count as equal.
    """
    for state, record, mark in plan.marks:
        record.mark = mark
        state.save(record)
    for state, records in plan.reopened:
        if _stays_stopped(state):
            _give_up(state, records)
        else:
            reopen(state, records, changed=changed)
    for state, record, mark in plan.marks:
        if mark == Mark.ANEW:
            halt(state, record)
            if _can_be_undone(state, record):
                _demand_undo(state, record, top)


def reopen(state: RunState, records: Iterable[NodeRecord], *, changed: bool) -> None:
    bases = _bases(state, records, changed=changed)
    for record, rests_on in bases:
        transitions.reopen(state, record, rests_on)
    stopping.withdraw_requests(state, [record for record, _rests_on in bases])


def force_below(state: RunState, record: NodeRecord, change: Change) -> bool:
    """This record is about to start anew. Returns whether it may, with nothing to undo first."""
    is_free = True
    for run, each in state.path(record):
        if run.reopened:
            is_free &= _force_nodes_below(run, each.node, change)
        if change == Change.UPSTREAM_CALL and record.basis is not None:
            _discard_early_events(run, below=each.node)
        if run.parent and ON_END in run.records:
            forget_ending(run)
    return is_free


def force(state: RunState, records: list[NodeRecord], change: Change) -> bool:
    """Force what these records hold. Returns whether the run may go on at once."""
    plan = rewind.plan(state, Restart(records, change))
    if any(run.node(record).has_effects for run, record, _mark in plan.marks):
        _count_rewind(state.family.root)
    follow(plan, state.family.root)
    return gate.may_move(state)


def go_back(state: RunState, node: str) -> None:
    """An approver has sent the run back to this node."""
    _count_rewind(state.family.root)
    follow(rewind.plan(state, Return(node)), state.family.root)


def may_leave_out(state: RunState, records: list[NodeRecord]) -> bool:
    """If they hold a point of no return, this blocks the run."""
    for place in rewind.points_of_no_return(state, records):
        message = _(
            '"%s" has already started, and cannot be taken back, but would now be left out. '
            "Cancel the run."
        )
        obstruct(state, message % rewind.name_within(state.family.root, place))
        return False
    return True


def take_back(state: RunState, record: NodeRecord, *, for_good: bool) -> None:
    """For a node that a rewind leaves out."""
    if undo(state, record, for_good=for_good):
        _count_rewind(state.family.root)


def undo(state: RunState, record: NodeRecord, *, for_good: bool) -> bool:
    """Have a step or a child run undone. Returns whether there was anything to undo."""
    if record.child_id:
        is_live = record.status == Status.PAUSED
        if not (is_live or (for_good and record.has_effects and not state.is_undone(record))):
            return False
        record.interrupted = True
        record.child_due_at = state.now
    elif not (for_good and _can_be_undone(state, record)):
        return False
    _demand_undo(state, record, state.family.root)
    return True


def halt(state: RunState, record: NodeRecord) -> None:
    """Stop the work of a record that is forced. One that a worker has is left to finish."""
    if record.has_ended or record.is_whole:
        return
    transitions.reopen(state, record, CHANGED)
    if record.token is None and not gate.is_finishing(state, record):
        transitions.drop_wait(state, record, Wait.Status.WITHDRAWN)
        record.status = Status.QUEUED
        record.due_at = None
        state.save(record)


def forget_ending(state: RunState) -> None:
    """``on_end`` is called again when the run next ends."""
    last = state.records.get(ON_END)
    if last and not last.is_undecided:
        transitions.clear(state, last)


def obstruct(state: RunState, reason: str | None) -> None:
    """Hold the whole family, until it is cancelled or a new round changes the question."""
    root = state.family.root
    if root.run.obstacle != reason and not (reason and root.run.obstacle):
        root.run.obstacle = reason
        root.changes.save_columns(root.run, "obstacle")
        state.family.wake(root)


def _force_nodes_below(state: RunState, node: str, change: Change) -> bool:
    """Each node is visited once for a rewind, however many of those above it start anew."""
    graph, visited = state.graph, state.forced_below[change]
    names = graph.below(graph.edges_out[node], through=lambda name: name not in visited) - visited
    reopened = [state.reopened[name] for name in sorted(names) if name in state.reopened]
    if change == Change.UPSTREAM_CALL and graph.children:
        for child in {run for run, _record in state.family.within(state, reopened)} - {state}:
            _discard_early_events(child)
    is_free = force(state, reopened, change)
    state.forced_below[change] |= names
    return is_free


def _discard_early_events(state: RunState, below: str | None = None) -> None:
    """A step upstream is called again, so what came for these nodes is about its last call."""
    for name, node in state.graph.events_about_calls.items():
        if below is None or state.graph.is_upstream(below, of=name):
            state.changes.discard_events(state.run, node.event, before=state.now)


def _bases(
    state: RunState, records: Iterable[NodeRecord], *, changed: bool
) -> list[tuple[NodeRecord, str]]:
    """For those of the records that have been decided. All are found before any is changed."""
    return [
        (record, CHANGED if changed else record.basis or basis.of(state, record.node))
        for record in records
        if record.basis is not None or not record.is_undecided
    ]


def _stays_stopped(state: RunState) -> bool:
    """Whether the run is stopping for some other reason than an ending that is being repaired."""
    if state.run.stage in (Stage.STOPPED, *stages.WINDING_UP):
        return True
    stops = (state.records[name] for name, status in state.bad.items() if status in STOPPING)
    return any(record.mark not in (Mark.RETRY, Mark.SET) for record in stops)


def _give_up(state: RunState, records: list[NodeRecord]) -> None:
    """A run that is stopping decides nothing again, so what rests on the change does not run."""
    for record, rests_on in _bases(state, records, changed=False):
        transitions.remember(state, record, rests_on)
    if state.run.stage not in stages.WINDING_UP:
        nodes = state.graph.at_or_below({record.node for record in records})
        stopping.cancel_nodes(state, nodes)


def _can_be_undone(state: RunState, record: NodeRecord) -> bool:
    has_compensation = state.node(record).compensation is not None
    return has_compensation and record.may_have_effects and not state.is_undone(record)


def _demand_undo(state: RunState, record: NodeRecord, top: RunState) -> None:
    for run, each in state.path(record):
        if each.child_id and run.is_undone(each):
            transitions.clear_undo(run, each)
        each.must_undo = True
        run.save(each)
        if run is top:
            return


def _count_rewind(root: RunState) -> None:
    """Steps that edit the subject could take each other's work back for ever."""
    run, family = root.run, root.family
    if not family.has_counted_rewind:
        family.has_counted_rewind = True
        run.rewinds = (run.rewinds or 0) + 1
        root.changes.save_columns(run, "rewinds")
        if run.round + run.rewinds > limits.ROUNDS:
            message = _("This run has gone back %d times, which is the limit. Cancel it.")
            obstruct(root, message % limits.ROUNDS)
