"""Undoing work, dependents before their parents.

A run that ends badly undoes everything. A run that goes on undoes the records that ``must_undo``.
"""

from collections.abc import Iterator

from workflows.engine.core import gate, transitions
from workflows.engine.core.state import RunState
from workflows.models import NodeRecord
from workflows.models.nodes import UNDO
from workflows.models.runs import Stage


def has_anything_to_undo(state: RunState) -> bool:
    return any(_needs_undoing(state, record) for record in state.records.values())


def remaining(state: RunState) -> Iterator[NodeRecord]:
    """What is still to be undone, in order."""
    if state.to_undo is None:
        records = state.records if state.run.stage == Stage.ENDING else state.must_undo
        found = [record for record in records.values() if _needs_undoing(state, record)]
        depth = state.graph.depth
        found.sort(key=lambda each: (depth[each.node], each.node, each.index or 0))
        state.to_undo = {record.name: record for record in found}
    todo = state.to_undo
    while todo and not _needs_undoing(state, next(reversed(todo.values()))):
        todo.popitem()
    return (record for record in reversed(todo.values()) if _needs_undoing(state, record))


def undo(state: RunState) -> bool:
    """Start the next compensations. Returns whether all are done."""
    unsettled = (*state.running.values(), *state.in_doubt.values())
    if any(each.must_undo and gate.is_finishing(state, each) for each in unsettled):
        return False
    first = next(remaining(state), None)
    if first is None:
        _release(state)
        return True
    if not state.record(first.name + UNDO).is_undecided:
        return False
    # Nodes of one depth do not depend on each other, so they are undone together.
    depth = state.graph.depth
    for record in remaining(state):
        if depth[record.node] != depth[first.node]:
            break
        _start(state, record)
        if state.node(record).is_loop or getattr(state.node(record), "max_parallel", None):
            break
    return False


def awaits_an_answer(state: RunState, record: NodeRecord) -> bool:
    """Whether only an operator can say if this step, whose call was lost, has to be undone."""
    if not gate.must_finish(state, record) or record.token is not None:
        return False
    if record.is_under_way:
        return not gate.may_call(state, record)
    is_being_undone = record.must_undo or (state.run.stage == Stage.ENDING and state.is_stopping)
    return bool(is_being_undone) and not record.has_effects


def _start(state: RunState, record: NodeRecord) -> None:
    undo = state.record(record.name + UNDO)
    if not undo.is_undecided or awaits_an_answer(state, record):
        return
    undo.wave = 0
    if record.child_id:
        if state.run.stage == Stage.ENDING:
            record.interrupted = True  # all of it, not only its forced steps
            state.changes.save(state.run, record)
        state.save_child_time(record, state.now, held=False)
        transitions.pause(state, undo)
    else:
        transitions.queue(state, undo)


def _release(state: RunState) -> None:
    for record in list(state.must_undo.values()):
        record.must_undo = None
        state.save(record)
        if record.child_id and not record.interrupted:
            transitions.clear_undo(state, record)  # the rest of the child run stands


def _needs_undoing(state: RunState, record: NodeRecord) -> bool:
    if not record.is_of_a_node or record.is_whole or state.is_undone(record):
        return False
    if record.child_id:
        return bool(record.must_undo) or record.has_effects
    return bool(state.node(record).compensation) and record.may_have_effects
