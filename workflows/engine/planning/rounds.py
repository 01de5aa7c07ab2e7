"""A new round: running steps finish, forced steps are undone, and then the new values are taken."""

from typing import Any

from workflows.authoring.subjects import Copy
from workflows.engine.core import gate, rewind, stages
from workflows.engine.core.rewind import NewRound
from workflows.engine.core.stages import Move
from workflows.engine.core.state import RunState
from workflows.engine.planning import rewinding, stopping, subject_changes, values
from workflows.models.history import HistoryKind
from workflows.models.runs import Stage


def renew(state: RunState) -> None:
    if state.run.stage == Stage.RENEWING and _come_to_rest(state):
        _plan_round(state)
    if state.run.stage == Stage.UNDOING and not state.must_undo:
        _begin_round(state)


def end_if_not_resubmitted(state: RunState) -> None:
    """No node times out, since an edge that handles that could pass for a yes."""
    if until := state.run.resubmit_by:
        if until > state.now:
            state.look_again(until)
            return
        state.run.next_round["has_lapsed"] = True
        state.changes.save_columns(state.run, "next_round")
        stages.make(state.run, Move.CANCEL)
        state.log(HistoryKind.NOT_RESUBMITTED)


def _come_to_rest(state: RunState) -> bool:
    """Returns whether nothing that the round depends on is still going on."""
    at_rest = True
    for each in state.family.live(state):
        if each is not state and each.is_stopping:
            # Its ending may stop this run too, and no round may erase that.
            stopping.cancel_nodes(each, each.graph.nodes)
            at_rest = False
        is_calling = any(record.token is not None for record in each.busy.values())
        if is_calling or any(gate.is_finishing(each, record) for record in each.in_doubt.values()):
            at_rest = False
    return at_rest


def _plan_round(state: RunState) -> None:
    state.family.wake(state)
    if rewind.has_stopped(state):  # by a reopened node, which stops the run when its turn comes
        stages.make(state.run, Move.RESUME)
        return
    for each in state.family.live(state)[1:]:
        if stages.allows(each.run, Move.RESUME):  # this round is the child's next one as well
            stages.make(each.run, Move.RESUME)
            state.family.wake(each)
    rewinding.obstruct(state, None)
    rewinding.follow(rewind.plan(state, NewRound()), state, changed=True)
    stages.make(state.run, Move.UNDO)


def _begin_round(state: RunState) -> None:
    run = state.run
    copy: Copy | None = Copy(None)
    if run.subject_type:
        copy = subject_changes.take_reading(state.family)
    if copy is not None:
        given: dict[str, Any] = {"input": run.input, **(run.next_round or {})}
        values.begin_round(state, given["input"], copy)
        stages.make(run, Move.RESUME)
        state.replan = True
        state.family.wake(state)
