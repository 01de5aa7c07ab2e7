"""One look at a locked run: take in what has happened, then do all that follows from it."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from workflows.engine.planning import (
    attempts,
    children,
    comparing,
    ending,
    items,
    nodes,
    reopening,
    resuming,
    rounds,
)
from workflows.engine.planning.attempts import Delivered
from workflows.engine.planning.state import RunState
from workflows.engine.planning.transitions import end, is_between_rounds, is_wanted, sweep
from workflows.graph.planner import Verdict
from workflows.graph.statuses import Status
from workflows.models import NodeRecord
from workflows.models.runs import Stage

_MAY_START = (Stage.FORWARD, Stage.STOPPED)
_MAY_STOP = (Stage.FORWARD, Stage.CHANGED, Stage.SENT_BACK, Stage.RENEWING)


def advance(state: RunState, reports: Iterable[Delivered], worker_id: UUID) -> None:
    run = state.run
    state.replan = not state.records
    instructions, run.pending = run.pending or [], None
    for record in list(state.delayed.values()):
        if record.due_at and record.due_at <= state.now:
            state.save(record)

    attempts.receive(state, reports)
    dead = [each["worker"] for each in instructions if each["do"] == "take_over"]
    attempts.take_over(state, worker_id, dead)
    resuming.pass_time(state)
    resuming.resume(state)
    for instruction in instructions:
        _follow(state, instruction)
    children.heed_parents(state)
    comparing.compare(state)

    _propagate(state)
    if run.stage == Stage.RENEWING:
        rounds.renew(state)
        comparing.wait_for_root(state)
        _propagate(state)
    comparing.explain_refusals(state)
    ending.conclude(state)


def _follow(state: RunState, instruction: dict[str, Any]) -> None:
    match instruction["do"]:
        case "sweep":
            sweep(state)
        case "retry":
            reopening.reopen(state, instruction)
        case "reopen":
            reopening.reopen_for_parent(state)
        case "child_ended":
            children.ended(state, instruction)
        case "undo":
            ending.undo_for_parent(state)
        case "cancel":
            children.dismiss(state)


def _propagate(state: RunState) -> None:
    """Skips and stops go first, so that nothing starts in a run which is about to stop."""
    while True:
        starts, repeats = _follow_endings(state)
        if state.must_stop and state.run.stage in _MAY_STOP:
            state.run.stage, state.replan = Stage.STOPPED.value, True
            _follow_endings(state)
            sweep(state)
            state.replan = True
            continue
        if state.run.stage not in _MAY_START or not (starts or repeats):
            return
        for verdict in starts.values():
            record = state.record(verdict.name)
            if record.is_undecided:
                nodes.start(state, record, verdict.wave)
        for whole in repeats.values():
            if not whole.has_ended and is_wanted(state, whole):
                items.start_more(state, whole)


def _follow_endings(state: RunState) -> tuple[dict[str, Verdict], dict[str, NodeRecord]]:
    """Skip what must be skipped. Returns the nodes, and the for_each nodes, that could start."""
    starts: dict[str, Verdict] = {}
    repeats: dict[str, NodeRecord] = {}
    plans = not is_between_rounds(state)

    def take(verdicts: Iterable[Verdict]) -> None:
        for verdict in verdicts:
            if verdict.action == "skip":
                end(state, state.record(verdict.name), Status.SKIPPED, verdict.cause)
            else:
                starts[verdict.name] = verdict

    if state.replan and plans:
        state.replan = False
        take(state.planner.everything())
        state.ended.extend(each for each in state.records.values() if _is_repeating(each))
    while state.ended or state.closed:
        resuming.resume(state)
        record = state.ended.popleft() if state.ended else None
        if record is None or record.is_undo or not record.node:
            continue
        whole = state.records[record.node]
        if _is_repeating(whole):
            items.conclude(state, whole)
            repeats[whole.name] = whole
        elif record is whole and record.has_ended and plans:
            take(state.planner.after(record.name, told=starts))
    return starts, repeats


def _is_repeating(record: NodeRecord) -> bool:
    return record.items is not None and not record.has_ended and not record.is_undecided
