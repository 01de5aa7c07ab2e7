"""Stopping work that is no longer wanted: after a rejection, a timeout, a send-back or a cancel."""

from collections.abc import Collection, Iterable

from workflows.engine.core import gate, stages, transitions
from workflows.engine.core.stages import Move
from workflows.engine.core.state import RunState
from workflows.models import NodeRecord
from workflows.models.history import HistoryKind
from workflows.models.runs import Stage


def is_due(state: RunState) -> bool:
    """Whether a rejection or a timeout has yet to stop the run."""
    if not (state.bad and state.must_stop and stages.allows(state.run, Move.STOP)):
        return False
    return not is_blocked_by_subject(state)


def is_blocked_by_subject(state: RunState) -> bool:
    """Such a run stays as it is, whatever times out or arrives, until an operator has looked."""
    is_root = state.parent is None
    return is_root and state.run.stage == Stage.FORWARD and bool(gate.subject_trouble(state.family))


def stop(state: RunState) -> None:
    stages.make(state.run, Move.STOP)
    if state.run.next_round is not None or state.run.obstacle:
        state.run.next_round = state.run.obstacle = None
        state.changes.save_columns(state.run, "next_round", "obstacle")


def cancel(state: RunState, reason: str) -> None:
    """Cancel the run on the engine's own account. A success that was fixed is taken back."""
    if stages.is_succeeding(state.run):
        stages.make(state.run, Move.REOPEN)
    if stages.allows(state.run, Move.CANCEL):
        stages.make(state.run, Move.CANCEL)
        state.log(HistoryKind.CANCELLED, text=reason)
        state.family.wake(state)


def sweep(state: RunState) -> None:
    """After a change of stage: stop all that is no longer wanted."""
    stage = state.run.stage
    if stage == state.swept_stage:
        return
    state.swept_stage = stage
    if stage in (Stage.SENT_BACK, Stage.RENEWING):
        withdraw_requests(state, state.nodes())
    elif stage in (Stage.STOPPED, Stage.CANCELLING):
        for record in map(state.record, state.graph.nodes):
            if not transitions.is_wanted(state, record):
                transitions.interrupt(state, record)


def cancel_nodes(state: RunState, names: Collection[str]) -> None:
    """In a run that has stopped: give up these nodes, even those that handle its ending."""
    for record in (state.record(name) for name in state.graph.nodes if name in names):
        if record.has_ended or record.interrupted:
            continue
        transitions.interrupt(state, record)
        if not record.has_ended:
            record.interrupted = True
            state.save(record)
            transitions.interrupt(state, record)


def withdraw_requests(state: RunState, records: Iterable[NodeRecord]) -> None:
    """Withdraw the open requests of these nodes, and of the child runs that they wait for."""
    parts = [
        part
        for record in records
        for part in (state.open_items[record.name].values() if record.is_whole else [record])
    ]
    for part in parts:
        if state.node(part).asks_people and part.is_under_way:
            transitions.withdraw(state, part)
    for child in state.family.live_within([part for part in parts if part.name in state.busy]):
        asking = [each for each in child.nodes() if child.node(each).asks_people]
        withdraw_requests(child, asking)
