"""Undoing finished work, dependents before their parents."""

from workflows.engine.planning.state import RunState
from workflows.engine.planning.transitions import pause, queue
from workflows.graph.schema import Child, Step
from workflows.graph.statuses import Status
from workflows.models import NodeRecord
from workflows.models.nodes import UNDO
from workflows.models.runs import Stage


def is_undone(state: RunState, record: NodeRecord) -> bool:
    undo = state.records.get(record.name + UNDO)
    return undo is not None and undo.status == Status.SUCCESS


def remaining(state: RunState) -> list[NodeRecord]:
    """What is still to be undone, with the next at the end."""
    if state.to_undo is None:
        found = [record for record in state.records.values() if _needs_undoing(state, record)]
        depth = state.graph.depth
        state.to_undo = sorted(
            found, key=lambda each: (depth[each.node], each.node, each.index or 0)
        )
    while state.to_undo and is_undone(state, state.to_undo[-1]):
        state.to_undo.pop()
    return state.to_undo


def undo(state: RunState) -> bool:
    """Start the next compensations. Returns whether all are done."""
    todo = remaining(state)
    if not todo:
        return True
    # Nodes of one depth do not depend on each other, so they are undone together.
    depth, last = state.graph.depth, todo[-1]
    if not state.record(last.name + UNDO).is_undecided:
        return False
    for record in reversed(todo):
        if depth[record.node] != depth[last.node]:
            break
        _start(state, record)
        if getattr(state.node(record), "max_parallel", None):
            break
    return False


def _start(state: RunState, record: NodeRecord) -> None:
    undo = state.record(record.name + UNDO)
    if not undo.is_undecided:
        return
    undo.wave = 0
    if record.child_id:
        state.changes.notify(record.child_id, {"do": "undo"})
        pause(state, undo)
    else:
        queue(state, undo)


def _needs_undoing(state: RunState, record: NodeRecord) -> bool:
    node = state.node(record)
    if record.is_undo or record.items is not None or not record.has_effects:
        return False
    if isinstance(node, Step):
        redone = node.redo is True or state.run.stage != Stage.RENEWING
        return bool(node.compensate) and redone and not is_undone(state, record)
    return isinstance(node, Child) and not is_undone(state, record)
