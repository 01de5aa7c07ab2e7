"""Follows an operator's ``retry`` or ``set_result``."""

from typing import Any

from workflows.engine.planning.compensation import is_undone
from workflows.engine.planning.state import RunState
from workflows.engine.planning.transitions import queue, reset, succeed
from workflows.graph.schema import Child
from workflows.graph.statuses import BAD_ENDINGS, Status
from workflows.models import NodeRecord
from workflows.models.nodes import ON_END


def reopen(state: RunState, instruction: dict[str, Any]) -> None:
    target, by_hand = state.records[instruction["node"]], "result" in instruction
    if target.status not in BAD_ENDINGS:
        return
    if target.is_undo or target.name == ON_END:
        if by_hand:
            succeed(state, target, instruction["result"])
        else:
            target.failures = target.deaths = None
            queue(state, target)
        return

    # Any timeout that was left standing would stop the run again at once.
    timeouts = {name for name, status in state.bad.items() if status == Status.TIMED_OUT}

    def goes_again(record: NodeRecord) -> bool:
        if record.status in (Status.SKIPPED, Status.CANCELLED) or is_undone(state, record):
            return True
        if record.node != target.node:
            return record.node in timeouts and record.status in BAD_ENDINGS
        meant = record is target or not by_hand or record.index is None
        return meant and record.status in BAD_ENDINGS

    records = [each for each in state.records.values() if each.node and not each.is_undo]
    again = {record.name for record in records if goes_again(record)}
    again |= {state.records[name].node for name in again}
    graph = state.graph
    below = graph.below(
        edge for name in again & graph.nodes.keys() for edge in graph.edges_out[name]
    )
    for record in records:
        if record.name in again:
            _go_again(state, record)
        elif record.name in below and record.has_ended:
            # It keeps its ending, but holds its dependents back until its parents are redone.
            _replay(state, record, record.status)
    if by_hand:
        target.result, target.done = instruction["result"], True
        target.outcome = next(iter(graph.nodes[target.node].outcomes), None)
        target.replay = Status.SUCCESS
        state.save(target)
    if ON_END in state.records:
        reset(state, state.records[ON_END], anew=True)
    state.replan = True


def _go_again(state: RunState, record: NodeRecord) -> None:
    if record.items is not None:
        record.done = None
    new_child = isinstance(state.node(record), Child) and record.items is None and not record.done
    resume_failed = record.event is not None and record.error is not None
    record.attempts += resume_failed  # with its error gone, the next call would not be counted
    reset(state, record, anew=new_child or is_undone(state, record))


def _replay(state: RunState, record: NodeRecord, status: str) -> None:
    error, traceback = record.error, record.traceback
    reset(state, record, anew=False)
    record.replay, record.error, record.traceback = status, error, traceback
