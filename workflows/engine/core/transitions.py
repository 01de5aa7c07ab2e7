"""The few moves that a node's record can make. Everything in planning is built on these."""

from datetime import datetime
from typing import Any

from workflows.engine.core import gate, stages
from workflows.engine.core.basis import CHANGED
from workflows.engine.core.state import RunState
from workflows.graph.statuses import Status
from workflows.models import NodeRecord, Wait
from workflows.models.history import HistoryKind
from workflows.models.nodes import UNDO, Mark
from workflows.models.runs import Stage
from workflows.notifications.happenings import Happening

_FAILURE = ("error", "traceback", "failures", "deaths")
_WORK = (
    *("result", "outcome", "done", "has_paused", "in_doubt", "state", "event", "awaited"),
    *("started_at", "ended_at", "due_at", "token", "worker_id", "crowd", "report"),
    *("wave", "interrupted", "values_number", "basis", "former", "mark", "must_undo"),
    *("declined", "largest_crowd", "readings", "is_overtaken", "was_left_out"),
)


def queue(state: RunState, record: NodeRecord, at: datetime | None = None) -> None:
    """Have a worker call the record's handler."""
    record.status = Status.QUEUED
    record.due_at = at or state.now
    state.save(record)
    if not is_wanted(state, record):
        interrupt(state, record)


def pause(state: RunState, record: NodeRecord) -> None:
    record.status = Status.PAUSED
    record.due_at = None
    state.save(record)


def succeed(state: RunState, record: NodeRecord, result: Any, outcome: str | None = None) -> None:
    record.result = result
    record.outcome = outcome
    record.done = True
    record.traceback = record.in_doubt = None
    end(state, record, Status.SUCCESS)


def end(state: RunState, record: NodeRecord, status: str, error: str | None = None) -> None:
    """End the record's work. If it has been reopened, that counts only once its turn has come."""
    drop_wait(state, record, Wait.Status.CANCELLED)
    record.error = error
    record.ended_at = state.now
    record.due_at = None
    if record.is_undecided:
        if status != Status.CANCELLED:
            record.former = status
            state.log(f"node_{status}", record, text=error)
        if is_wanted(state, record):
            record.status = Status.QUEUED
            state.save(record)
            state.replan = True
            return
        status = Status.CANCELLED
    conclude(state, record, status)
    state.log(f"node_{status}", record, text=error)


def skip(state: RunState, record: NodeRecord, cause: str | None) -> None:
    drop_wait(state, record, Wait.Status.CANCELLED)
    record.error = cause
    record.ended_at = state.now
    record.due_at = None
    conclude(state, record, Status.SKIPPED)
    state.log(HistoryKind.NODE_SKIPPED, record, text=cause)


def conclude(state: RunState, record: NodeRecord, status: str) -> None:
    """Give the record its final status, and let its dependents hear of it."""
    if record.has_lost and status in (Status.SUCCESS, Status.WAIVED, Status.CANCELLED):
        if status != Status.CANCELLED:
            record.former = status  # for the compensations that read its result
        status = Status.SKIPPED
        record.error = None
    if status in (Status.SKIPPED, Status.CANCELLED) and record.started_at is None:
        record.wave = None
    record.status = Status(status)
    state.save(record)
    state.ended.append(record)
    is_tolerated = status in state.node(record).tolerate  # so the run may never be undone
    if record.in_doubt and (is_tolerated or not gate.must_finish(state, record)):
        _tell_of_doubt(state, record)


def reopen(state: RunState, record: NodeRecord, basis: str) -> None:
    """Make a record undecided again. It keeps its work, and remembers what that rested on."""
    state.keep_for_running_steps(record)
    remember(state, record, basis)
    if record.status in (Status.SKIPPED, Status.WAIVED) and not (record.error or record.has_lost):
        record.was_left_out = True
    if record.status in (Status.SKIPPED, Status.CANCELLED):
        if record.status == Status.SKIPPED and not (record.error or record.former):
            record.former = Status.SKIPPED  # its path was not taken
        forget_failure(record)
    elif record.has_ended:
        record.former = record.status
    if record.has_ended or record.is_whole:
        record.status = Status.QUEUED
    if not record.child_id:
        record.interrupted = None
    record.wave = None
    state.save(record)
    state.replan = True
    state.forced_below.clear()


def remember(state: RunState, record: NodeRecord, basis: str) -> None:
    """An earlier basis is kept, since the work has not been looked at since."""
    if record.basis is None or basis == CHANGED:
        record.basis = basis
        state.save(record)


def decide(record: NodeRecord, wave: int | None) -> None:
    """The record has had its turn, and rests on what is there now."""
    record.wave = wave
    record.basis = record.former = record.mark = record.was_left_out = None


def forget_call(record: NodeRecord) -> None:
    """Leave a record that never ends, the comparison, with nothing to do."""
    record.status = Status.QUEUED
    record.due_at = record.interrupted = record.state = None
    record.deaths = record.largest_crowd = None


def forget_failure(record: NodeRecord) -> None:
    if record.is_resuming and record.error is not None:
        record.attempts += 1  # with its error gone, the next resume would not be counted
    record.__dict__.update(dict.fromkeys(_FAILURE))


def clear(state: RunState, record: NodeRecord) -> None:
    """Forget the record's work, so that it starts from the top."""
    state.keep_for_running_steps(record)
    drop_wait(state, record, Wait.Status.WITHDRAWN)
    if record.in_doubt and record.is_undecided and not (record.former or state.is_undone(record)):
        _tell_of_doubt(state, record)  # one that had ended was told of then
    if record.has_started and not _may_have_happened_unheard(state, record):
        change_key(record)
    record.__dict__.update(dict.fromkeys(_FAILURE + _WORK))
    record.attempts = 0
    record.status = Status.QUEUED
    state.save(record)
    clear_undo(state, record)


def change_key(record: NodeRecord) -> None:
    """Its next call is another piece of work, with a new idempotency key."""
    record.generation = (record.generation or 0) + 1


def _may_have_happened_unheard(state: RunState, record: NodeRecord) -> bool:
    """A step that only raised is never compensated. So for the same values it keeps its key."""
    is_same_work = record.is_of_a_node and record.values_number == state.run.values_number
    return is_same_work and not (record.has_effects or state.is_undone(record))


def clear_undo(state: RunState, record: NodeRecord) -> None:
    undo = state.records.get(record.name + UNDO)
    if undo and not undo.is_undecided:
        clear(state, undo)


def withdraw(state: RunState, record: NodeRecord) -> None:
    """Give up what an unfinished record is waiting for. It will start again in its turn."""
    wait = state.waits.get(record.wait_id) if record.wait_id else None
    # One that has just closed, or whose deadline has passed, is left to have its effect.
    if wait is None or (wait.is_open and not wait.is_late(state.now)):
        clear(state, record)
        state.replan = True


def drop_wait(state: RunState, record: NodeRecord, status: str) -> None:
    wait = state.waits.get(record.wait_id) if record.wait_id else None
    if wait and wait.is_open:
        state.changes.close(state.run, wait, str(status))
        state.track(wait)
    record.wait_id = None


def is_wanted(state: RunState, record: NodeRecord) -> bool:
    """Whether this record may go on, given the run's stage, its fellow items and its race."""
    if not record.is_of_a_node:
        return True
    has_bad_fellow = record.index is not None and state.bad_items[record.node]
    if has_bad_fellow and not (record.is_owed or state.node(record).keeps_going):
        return False
    if record.node in state.graph.racing and state.records[record.node].has_lost:
        return False
    if state.run.stage == Stage.STOPPED:
        given_up = state.records[record.node].interrupted
        return record.node in state.graph.survives_stop and not given_up
    return state.run.stage not in stages.WINDING_UP


def interrupt(state: RunState, record: NodeRecord) -> None:
    """Stop a record that is no longer wanted. A step that a worker has is left to finish."""
    if record.mark == Mark.HELD and record.has_ended:
        record.mark = None
        conclude(state, record, record.status)
    elif record.is_whole:
        # Even one that has ended: an item's child run is live while its steps are being undone.
        for item in list(state.open_items[record.name].values()):
            interrupt(state, item)
        if not record.has_ended:
            state.ended.append(record)  # it ends with the last of its items
    elif record.has_ended:
        return
    elif record.status == Status.PAUSED and record.child_id:
        if not record.interrupted:
            record.interrupted = True
            record.child_due_at = state.now
            state.save(record)
    elif not gate.is_finishing(state, record):
        record.token = record.worker_id = None
        end(state, record, Status.CANCELLED, record.error)


def _tell_of_doubt(state: RunState, record: NodeRecord) -> None:
    state.log(HistoryKind.STEP_IN_DOUBT, record)
    state.changes.happenings.append(Happening("step_in_doubt", state.run, node=record.name))
