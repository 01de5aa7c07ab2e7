"""Follows an operator's ``retry`` or ``set_result``."""

from collections.abc import Callable
from typing import Any

from workflows.engine.planning import children
from workflows.engine.planning.compensation import is_undone
from workflows.engine.planning.state import RunState
from workflows.engine.planning.transitions import queue, reset, succeed
from workflows.graph.schema import Approval, Child, Choice
from workflows.graph.statuses import BAD_ENDINGS, Status
from workflows.graph.validation.references import reads_any
from workflows.models import NodeRecord
from workflows.models.history import HistoryKind
from workflows.models.nodes import ON_END
from workflows.models.runs import Stage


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

    def meant(record: NodeRecord) -> bool:
        if record.node != target.node:
            return record.node in timeouts
        return record is target or not by_hand or record.index is None

    whole, items = state.records[target.node], state.records[target.node].items
    _rewind(state, meant)
    if by_hand:
        whole.items = items  # the result is for an item of this list
        target.result, target.done = instruction["result"], True
        target.outcome = next(iter(state.graph.nodes[target.node].outcomes), None)
        target.replay = Status.SUCCESS
        state.save(target)


def reopen_for_parent(state: RunState) -> None:
    """The parent run was retried. A new child would repeat the steps that were never undone."""
    run = state.run
    if run.status in (Status.SUCCESS, Status.REJECTED):
        children.tell_parent(state)
    elif run.has_ended:
        run.stage, run.outcome, run.ended_at = Stage.FORWARD.value, None, None
        state.log(HistoryKind.RETRIED)
        _rewind(state, lambda record: record.node in state.bad)


def _rewind(state: RunState, meant: Callable[[NodeRecord], bool]) -> None:
    """Reopen the bad endings that are ``meant``, and all that was skipped, cancelled or undone."""
    graph = state.graph
    records = [each for each in state.records.values() if each.node and not each.is_undo]
    redone = [
        each
        for each in records
        if is_undone(state, each) or (each.status in BAD_ENDINGS and meant(each))
    ]
    again = {each.name for each in records if each.status in (Status.SKIPPED, Status.CANCELLED)}
    again |= {each.name for each in redone}
    again |= {state.records[name].node for name in again}
    below = graph.below(
        edge for name in again & graph.nodes.keys() for edge in graph.edges_out[name]
    )
    afresh, outdated = _outdated(state, {each.node for each in redone})
    for record in records:
        if record.node in afresh:
            reset(state, record, anew=True)
        elif record.name in again:
            _go_again(state, record)
        elif record.name in below and record.has_ended:
            # It keeps its ending, but holds its dependents back until its parents are redone.
            _replay(state, record, record.status)
    # A for_each reads its list again, unless an item of the old list still stands.
    standing = {each.node for each in records if each.has_effects or each.has_ended}
    for name in (outdated & again) - standing:
        state.records[name].items = None
    if ON_END in state.records:
        reset(state, state.records[ON_END], anew=True)
    state.replan = True


def _outdated(state: RunState, redone: set[str]) -> tuple[set[str], set[str]]:
    """The approvals, choices and waivers that rested on a result which is about to be replaced;
    and the other nodes that read one."""
    graph, afresh, others = state.graph, set[str](), set[str]()
    changing = set(redone)
    for name in graph.depth:
        record = state.records.get(name)
        if record is None or record.status == Status.REJECTED:
            continue
        if reads_any(graph, name, changing):
            if isinstance(graph.nodes[name], Approval | Choice) or record.status == Status.WAIVED:
                afresh.add(name)
                changing.add(name)
            else:
                others.add(name)
    return afresh, others


def _go_again(state: RunState, record: NodeRecord) -> None:
    if record.items is not None:
        record.done = None
    child_id = record.child_id
    is_child = isinstance(state.node(record), Child) and record.items is None and not record.done
    resume_failed = record.event is not None and record.error is not None
    record.attempts += resume_failed  # with its error gone, the next call would not be counted
    reset(state, record, anew=is_child or is_undone(state, record))
    record.child_id = child_id  # for `children.start` to reopen


def _replay(state: RunState, record: NodeRecord, status: str) -> None:
    error, traceback = record.error, record.traceback
    reset(state, record, anew=False)
    record.replay, record.error, record.traceback = status, error, traceback
