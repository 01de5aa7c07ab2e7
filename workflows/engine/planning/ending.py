"""How a run ends: its outcome is fixed, then steps are undone, then ``on_end`` runs."""

from workflows.engine.planning import children, compensation
from workflows.engine.planning.state import RunState
from workflows.engine.planning.transitions import queue, reset
from workflows.graph.planner import worst
from workflows.graph.statuses import Status
from workflows.models.nodes import ON_END
from workflows.models.runs import Stage
from workflows.notifications.happenings import Happening

_MAY_END = (Stage.FORWARD, Stage.CHANGED, Stage.STOPPED, Stage.CANCELLING)


def conclude(state: RunState) -> None:
    run = state.run
    all_ended = len(state.finished) == len(state.graph.nodes)
    if run.stage in _MAY_END and all_ended and not state.busy:
        if any(record.name in state.graph.nodes for record in state.held):
            return
        undecided = run.parent_id and run.stage == Stage.CHANGED and not state.trouble
        if undecided and state.graph.header.on_end and not state.bad:
            return  # announce no success until the outermost run has seen its changed subject
        # A parent's cancelling is no way round a rejection, so that outcome stands.
        stands = run.parent_id is not None and Status.REJECTED in state.bad.values()
        cancelled = run.stage == Stage.CANCELLING and not stands
        run.outcome = (Status.CANCELLED if cancelled else worst(state.bad.values())).value
        run.stage, state.to_undo, state.trouble = Stage.ENDING.value, None, None
    if run.stage != Stage.ENDING or run.has_ended:
        return
    if run.outcome != Status.SUCCESS and not compensation.undo(state):
        return
    if state.graph.header.on_end:
        last = state.record(ON_END)
        if last.is_undecided:
            last.wave = 0
            queue(state, last)
        if last.status != Status.SUCCESS:
            return
    run.status, run.ended_at = str(run.outcome), state.now
    run.live_key = run.reason = None
    state.log(f"run_{run.status}")
    state.changes.happenings.append(Happening("run_finished", run))
    children.tell_parent(state)


def undo_for_parent(state: RunState) -> None:
    """The parent run did not succeed, so this child's success is taken back."""
    run = state.run
    state.to_undo = None
    if not compensation.remaining(state):
        children.tell_parent(state)
        return
    run.outcome, run.ended_at = Status.CANCELLED.value, None
    if ON_END in state.records:
        reset(state, state.records[ON_END], anew=True)
