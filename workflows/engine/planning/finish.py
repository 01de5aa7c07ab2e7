"""How a run ends: its outcome is fixed, then steps are undone, then ``on_end`` runs."""

from workflows.engine.core import gate, stages, transitions
from workflows.engine.core.stages import Move
from workflows.engine.core.state import RunState
from workflows.engine.planning import compensation, rewinding, stopping, subject_changes
from workflows.graph.edges import worst
from workflows.graph.statuses import Status
from workflows.models.nodes import COMPARISON, ON_END, Mark
from workflows.models.runs import Stage
from workflows.notifications.happenings import Happening


def conclude(state: RunState) -> None:
    if len(state.finished) == len(state.graph.nodes) and stages.allows(state.run, Move.END):
        _fix_outcome(state)
    if state.run.stage != Stage.ENDING:
        return
    if not stages.is_succeeding(state.run) and not compensation.undo(state):
        return
    if _has_called_on_end(state):
        _end(state)


def _fix_outcome(state: RunState) -> None:
    if state.busy or any(record.is_of_a_node for record in state.failures):
        return
    if stopping.is_blocked_by_subject(state):
        return
    # A parent's cancelling is no way round a rejection, so that outcome stands.
    is_rejected_child = state.parent is not None and Status.REJECTED in state.bad.values()
    is_cancelled = state.run.stage == Stage.CANCELLING and not is_rejected_child
    outcome = Status.CANCELLED if is_cancelled else worst(state.bad.values())
    if is_cancelled and (state.run.next_round or {}).get("has_lapsed"):
        outcome = Status.TIMED_OUT
        state.run.next_round = None
        state.changes.save_columns(state.run, "next_round")
    if outcome != Status.SUCCESS:
        rewinding.forget_ending(state)
    elif not _may_succeed(state):
        return
    stages.make(state.run, Move.END, outcome.value)
    state.to_undo = None


def _may_succeed(state: RunState) -> bool:
    """Only on the values that were approved. ``on_end``, if there is one, compares them itself."""
    if gate.is_held(state):
        return False
    family = state.family
    if state.run.subject_type is None or state.graph.header.on_end:
        return True
    if family.reading is not None and family.reading_is_final:
        return True
    subject_changes.compare(family, final=True)
    return False


def _has_called_on_end(state: RunState) -> bool:
    if not state.graph.header.on_end:
        return True
    last = state.record(ON_END)
    if last.is_undecided:
        last.wave = 0
        transitions.queue(state, last)
    # One that an operator stood in for has not been through the gate.
    is_unchecked = last.mark == Mark.SET and stages.is_succeeding(state.run) and gate.is_held(state)
    return last.status == Status.SUCCESS and not is_unchecked


def _end(state: RunState) -> None:
    run = state.run
    run.status = str(run.outcome)
    run.ended_at = state.now
    run.live_key = run.reason = None
    comparison = state.records.get(COMPARISON)
    if comparison and (comparison.is_under_way or comparison.error):
        transitions.clear(state, comparison)
    state.log(f"run_{run.status}")
    state.changes.happenings.append(Happening("run_finished", run))
