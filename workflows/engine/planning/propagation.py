"""Follows each ending along its edges, until no further node of the run can take its turn."""

from collections.abc import Iterable

from workflows.engine.core import gate
from workflows.engine.core.state import RunState
from workflows.engine.planning import for_each, resuming, stopping, turns
from workflows.graph.edges import NextMove
from workflows.models import NodeRecord

Turns = dict[str, int | None]  # by node, its wave; None for a for_each with items to start


def propagate(state: RunState) -> None:
    """Skips and stops go first, so that nothing starts in a run which is about to stop."""
    deferred_may_go = True
    while True:
        due: Turns = {}
        _follow_endings(state, due)
        if stopping.is_due(state):
            state.deferred.update(due)
            stopping.stop(state)
            state.replan = True
            _follow_endings(state, {})
            stopping.sweep(state)
            state.replan = True
            continue
        if not due and state.deferred and deferred_may_go:
            deferred_may_go = False
            names, state.deferred = sorted(state.deferred), set()
            _look_at(state, names, due)
        elif not due:
            return
        for name, wave in due.items():
            deferred_may_go |= _take_turn(state, state.record(name), wave)
        if state.ended:
            deferred_may_go = True


def _take_turn(state: RunState, record: NodeRecord, wave: int | None) -> bool:
    """Returns whether it did, in full."""
    if not gate.may_move(state):
        taken = False
    elif wave is None:
        taken = not _is_repeating(record) or turns.start_items(state, record)
    else:
        taken = not record.is_undecided or turns.take(state, record, wave)
    if not taken:
        state.deferred.add(record.name)
    return taken


def _follow_endings(state: RunState, due: Turns) -> None:
    """Skip what must be skipped, and add to ``due`` what could start."""
    if state.replan:
        state.replan = False
        _look_at(state, state.graph.nodes, due)
    while state.ended or state.closed:
        resuming.resume(state)
        record = state.ended.popleft() if state.ended else None
        if record is None or not record.is_of_a_node:
            continue
        whole = state.records[record.node]
        if whole.is_whole and not whole.has_ended:
            for_each.conclude(state, whole)
            if _is_repeating(whole):
                due[whole.name] = None
        elif record is whole and record.has_ended:
            _accept(state, state.planner.after(record.name, told=due), due)


def _look_at(state: RunState, names: Iterable[str], due: Turns) -> None:
    for name in names:
        record = state.records.get(name)
        if record and _is_repeating(record):
            for_each.conclude(state, record)
            due[name] = None
        elif (not record or record.is_undecided) and (verdict := state.planner.decide(name)):
            _accept(state, [verdict], due)


def _accept(state: RunState, verdicts: Iterable[NextMove], due: Turns) -> None:
    for verdict in verdicts:
        if verdict.action == "start":
            due[verdict.name] = verdict.wave
        elif not turns.skip(state, state.record(verdict.name), verdict.cause):
            state.deferred.add(verdict.name)


def _is_repeating(record: NodeRecord) -> bool:
    return record.is_whole and not record.has_ended and not record.is_undecided
