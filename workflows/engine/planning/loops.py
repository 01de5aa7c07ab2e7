"""A sub-workflow with ``repeat_until``. Each turn is an item, with a child run of its own.

A rewind goes back over the latest turn. It reaches an earlier one whose work has been undone, or
that holds a yes: it may be one level of a chain, on which what follows rests.
"""

from django.utils.translation import gettext as _

from workflows.engine.core import basis, transitions
from workflows.engine.core.basis import CHANGED
from workflows.engine.core.scope import scope_of
from workflows.engine.core.state import RunState
from workflows.engine.planning import for_each, rewinding
from workflows.graph import expressions
from workflows.graph.statuses import BAD_ENDINGS, Status
from workflows.models import NodeRecord


def take_up(state: RunState, whole: NodeRecord, wave: int | None, *, changed: bool) -> bool:
    whole.items = whole.items or [0]
    whole.turn = len(whole.items) - 1
    earlier = state.items_of(whole)
    rests_on = CHANGED if changed or not earlier else basis.of(state, whole.node)
    if changed and earlier:
        whole.turn = min(whole.turn, state.family.that_count(state, whole)[0].index or 0)
    for index, turn in enumerate(earlier):
        if index < whole.turn and _is_history(state, turn):
            _keep(state, turn, wave, changed=changed)
        else:
            whole.turn = min(whole.turn, index)
            transitions.reopen(state, turn, rests_on)
    for_each.begin(state, whole, wave)
    return True


def next_to_start(state: RunState, whole: NodeRecord) -> NodeRecord | None:
    turn = _present_turn(state, whole)
    return turn if turn.is_undecided else None


def conclude(state: RunState, whole: NodeRecord) -> None:
    """Once a turn has ended: end the loop, or go on to the next."""
    turn = _present_turn(state, whole)
    # After a rewind, a later turn may be open too. It is held until the loop gets there.
    still_open = state.open_items[whole.name]
    if turn.status == Status.SUCCESS and not whole.is_undecided:
        _go_on(state, whole, turn)
    elif turn.status in BAD_ENDINGS and not whole.is_undecided:
        _end_badly(state, whole, turn.status, turn.error and f"{turn.name}: {turn.error}")
    if not (whole.has_ended or still_open or transitions.is_wanted(state, whole)):
        transitions.end(state, whole, Status.CANCELLED)


def _end_badly(state: RunState, whole: NodeRecord, status: str, error: str | None) -> None:
    for later in list(state.open_items[whole.name].values()):
        transitions.interrupt(state, later)
    if not state.open_items[whole.name]:
        transitions.end(state, whole, status, error)


def _go_on(state: RunState, whole: NodeRecord, turn: NodeRecord) -> None:
    node, count = state.graph.children[whole.name], (turn.index or 0) + 1
    variables = {**scope_of(state, turn).variables, "result": turn.result}
    try:
        is_over = expressions.holds(str(node.repeat_until), variables)
    except expressions.ExpressionError as error:
        _end_badly(state, whole, Status.FAILED, str(error))
        return
    if is_over:
        _finish(state, whole, count)
    elif count >= node.max_repeats:
        message = _("`repeat_until` was still false after %d turns, which is `max_repeats`.")
        _end_badly(state, whole, Status.FAILED, message % count)
    else:
        whole.turn = count
        if count == len(whole.items):
            whole.items = [*whole.items, count]
        state.save(whole)
        if (following := _present_turn(state, whole)).has_ended:  # it had been left out
            transitions.reopen(state, following, CHANGED)


def _finish(state: RunState, whole: NodeRecord, count: int) -> None:
    """After a rewind, it may be over sooner than it was."""
    later = state.items_of(whole)[count:]
    if rewinding.may_leave_out(state, later):
        for turn in later:
            rewinding.take_back(state, turn, for_good=True)
            for_each.drop_item(state, turn)
        whole.items = whole.items[:count]
        transitions.succeed(state, whole, None)


def _present_turn(state: RunState, whole: NodeRecord) -> NodeRecord:
    return state.record(f"{whole.name}[{whole.turn}]")


def _is_history(state: RunState, turn: NodeRecord) -> bool:
    """Also if it was skipped for a time, along with the whole loop."""
    ending = turn.former if turn.status == Status.SKIPPED else turn.status
    return ending == Status.SUCCESS and turn.mark is None and not state.is_undone(turn)


def _keep(state: RunState, turn: NodeRecord, wave: int | None, *, changed: bool) -> None:
    if changed:  # if it is ever undone and done again, its yeses will not do
        transitions.remember(state, turn, CHANGED)
    if turn.status == Status.SKIPPED:
        turn.wave = wave
        turn.former = None
        transitions.conclude(state, turn, Status.SUCCESS)
