"""The few moves that a node's record can make. Everything else in planning is built on these."""

from datetime import datetime
from typing import Any

from workflows.engine.planning.state import RunState
from workflows.graph.schema import Approval, Child, Step
from workflows.graph.statuses import Status
from workflows.models import NodeRecord, Wait
from workflows.models.nodes import ON_END, UNDO
from workflows.models.runs import Stage

_ATTEMPT = ("error", "traceback", "failures", "deaths", "ended_at", "due_at", "wave", "replay")
_WORK = ("result", "outcome", "done", "has_paused", "state", "event", "items", "child_id", "alone")


def queue(state: RunState, record: NodeRecord, at: datetime | None = None) -> None:
    """Have a worker call the record's handler."""
    record.status, record.due_at = Status.QUEUED, at or state.now
    state.save(record)
    if not is_wanted(state, record):
        interrupt(state, record)


def pause(state: RunState, record: NodeRecord) -> None:
    record.status, record.due_at = Status.PAUSED, None
    state.save(record)


def succeed(state: RunState, record: NodeRecord, result: Any, outcome: str | None = None) -> None:
    record.result, record.outcome, record.done, record.traceback = result, outcome, True, None
    end(state, record, Status.SUCCESS)


def end(
    state: RunState, record: NodeRecord, status: str, error: str | None = None, *, log: bool = True
) -> None:
    drop_wait(state, record, Wait.Status.CANCELLED)
    if status in (Status.SKIPPED, Status.CANCELLED) and record.started_at is None:
        record.wave = None
    record.status, record.error, record.ended_at = Status(status), error, state.now
    record.due_at = record.replay = None
    state.save(record)
    state.ended.append(record)
    if log:
        state.log(f"node_{status}", record, text=error)


def reset(state: RunState, record: NodeRecord, *, anew: bool) -> None:
    """Make a record undecided again. Unless it is ``anew``, it keeps its result and its wait."""
    if anew:
        drop_wait(state, record, Wait.Status.WITHDRAWN)
        if record.has_started:
            record.generation = (record.generation or 0) + 1
        record.__dict__.update(dict.fromkeys(_WORK), attempts=0, started_at=None, interrupted=None)
        if undo := state.records.get(record.name + UNDO):
            reset(state, undo, anew=True)
    record.__dict__.update(dict.fromkeys(_ATTEMPT), status=Status.QUEUED)
    state.save(record)


def drop_wait(state: RunState, record: NodeRecord, status: str) -> None:
    wait = state.waits.get(record.wait_id) if record.wait_id else None
    if wait and wait.is_open:
        state.changes.close(state.run, wait, str(status))
        state.track(wait)
    record.wait_id = None


def is_wanted(state: RunState, record: NodeRecord) -> bool:
    """Whether this record may go on, given the run's stage and its fellow items."""
    stage, node = state.run.stage, state.node(record)
    if record.is_undo or record.name == ON_END:
        return True
    if record.index is not None and state.bad_items[record.node]:
        return False
    if stage == Stage.STOPPED:
        return record.node in state.graph.survives_stop
    if stage == Stage.SENT_BACK:
        return not isinstance(node, Approval | Child)
    if stage == Stage.RENEWING:
        return isinstance(node, Step) and node.redo is False
    return stage in (Stage.FORWARD, Stage.CHANGED)


def is_between_rounds(state: RunState) -> bool:
    return state.run.stage in (Stage.SENT_BACK, Stage.RENEWING)


def interrupt(state: RunState, record: NodeRecord) -> None:
    """Stop a record that has not ended. A step that a worker has is left to finish."""
    node = state.node(record)
    if record.status == Status.PAUSED and record.child_id:
        if not record.interrupted:
            record.interrupted = True
            state.changes.notify(record.child_id, {"do": "cancel"})
            state.save(record)
    elif record.items is not None and not record.is_undecided:
        for name in list(state.open_items[record.name]):
            interrupt(state, state.records[name])
        state.ended.append(record)  # it ends with the last of its items
    elif record.token is None or not isinstance(node, Step):
        record.token = record.worker_id = None
        if is_between_rounds(state) and not isinstance(node, Step):
            reset(state, record, anew=True)
        else:
            end(state, record, Status.CANCELLED, record.error)


def sweep(state: RunState) -> None:
    """After a change of stage: stop all that is no longer wanted."""
    between_rounds = is_between_rounds(state)
    for name in state.graph.nodes:
        if name not in state.finished:
            record = state.record(name)
            if not is_wanted(state, record) and not (between_rounds and record.is_undecided):
                interrupt(state, record)
    if not between_rounds:  # items set aside with their waits, for a round that never came
        for record in list(state.records.values()):
            if record.wait_id and record.is_undecided and not is_wanted(state, record):
                interrupt(state, record)
