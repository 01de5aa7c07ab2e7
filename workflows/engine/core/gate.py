"""Whether a run may move, and whether a handler may be called.

The other half of the gate is in ``execution.subject_guard``: just before the call, it checks that
the subject still equals the run's copy.
"""

from workflows.engine.core import stages
from workflows.engine.core.family import Family
from workflows.engine.core.state import RunState
from workflows.models import NodeRecord
from workflows.models.nodes import COMPARISON, ON_END
from workflows.models.runs import Stage


def may_move(state: RunState) -> bool:
    """Whether nodes may take their turns, and steps be claimed."""
    return state.run.stage in stages.MOVING and not is_held(state)


def is_held(state: RunState) -> bool:
    """Whether something other than its own stage holds the run up."""
    if state.must_undo:
        return True
    if state.parent:
        return not (_has_its_turn(state.parent, state.link) and may_move(state.parent))
    if state.run.obstacle:
        return True
    if COMPARISON not in state.records:
        return False
    # A run that has stopped goes on to its end, as far as it can without the subject.
    blocked = subject_trouble(state.family) and state.run.stage != Stage.STOPPED
    return bool(blocked) or _is_comparing(state)


def subject_trouble(family: Family) -> str | None:
    """What the last comparison found wrong: the subject had changed, or could not be read."""
    comparison = family.root.records.get(COMPARISON)
    return comparison.error if comparison else None


def is_gated(state: RunState, record: NodeRecord) -> bool:
    """Whether this record's handler acts on the strength of a yes."""
    if record.name == ON_END:
        return stages.is_succeeding(state.run)
    if not record.is_of_a_node:
        return False
    return any(each.node in run.graph.below_approval for run, each in state.path(record))


def may_call(state: RunState, record: NodeRecord) -> bool:
    if record.is_undo or record.name == COMPARISON:
        return True
    if subject_trouble(state.family) and is_gated(state, record):
        return False
    if record.name == ON_END:
        is_ending = state.run.stage == Stage.ENDING
        return is_ending and not (stages.is_succeeding(state.run) and is_held(state))
    if must_finish(state, record):
        stands = all(_stands(run, each) for run, each in state.path(record))
        return stands or not is_gated(state, record)
    return _has_its_turn(state, record) and may_move(state)


def must_finish(state: RunState, record: NodeRecord) -> bool:
    """A step whose call was lost can be compensated only once it has given a result."""
    return bool(record.in_doubt and state.node(record).compensation)


def is_finishing(state: RunState, record: NodeRecord) -> bool:
    """Whether this is a step that nothing can stop any more: a worker has it, or is to."""
    if record.token is not None:
        return state.node(record).calls_handler
    return record.is_under_way and must_finish(state, record)


def is_between_rounds(state: RunState) -> bool:
    return any(each.run.stage in stages.BETWEEN_ROUNDS for each in state.lineage())


def is_suspended(state: RunState, record: NodeRecord) -> bool:
    """Whether a rewind is about to decide this record again, or something that holds it."""
    turns = (_has_its_turn(run, each) for run, each in state.path(record))
    return is_between_rounds(state) or not all(turns)


def _has_its_turn(state: RunState, record: NodeRecord) -> bool:
    whole = state.records[record.node]
    return record.wave is not None and whole.wave is not None and not whole.has_ended


def _stands(state: RunState, record: NodeRecord) -> bool:
    return _has_its_turn(state, record) and state.records[record.node].basis is None


def _is_comparing(root: RunState) -> bool:
    family = root.family
    if family.reading is not None:
        # Even if the next is already due: a subject that is saved all the time must not starve.
        return not family.has_followed_reading
    return COMPARISON in root.ready or COMPARISON in root.running
