"""A for_each node: it keeps its list, starts its items a few at a time, and ends when they have."""

from typing import Any

from django.utils.translation import gettext as _

from workflows.engine.core import basis, rewind, transitions
from workflows.engine.core.basis import CHANGED
from workflows.engine.core.state import RunState
from workflows.engine.planning import rewinding
from workflows.graph.edges import counts_against, worst
from workflows.graph.schema import Change
from workflows.graph.statuses import BAD_ENDINGS, Status
from workflows.graph.values import same
from workflows.models import NodeRecord
from workflows.models.nodes import Mark


def take_up(
    state: RunState, whole: NodeRecord, wave: int | None, items: list[Any], *, changed: bool
) -> bool:
    """The node's turn. Those of its items that need another look get their own turns later."""
    has_other_list = whole.is_whole and not same(items, whole.items)
    if has_other_list and not _give_up_list(state, whole, items):
        return False
    whole.items = items
    earlier = state.items_of(whole) if whole.basis is not None else []
    rests_on = CHANGED if changed or not earlier else basis.of(state, whole.node)
    has_stale_ending = changed and _is_cut_short(state, whole)
    is_asked_again = has_stale_ending and _must_ask_again(state, whole, earlier)
    owed = set() if state.node(whole).keeps_going else _owed(state, earlier)
    if is_asked_again:
        owed |= {item.name for item in earlier if item.status == Status.SUCCESS}
    if has_stale_ending:
        owed |= yeses_in(state, whole)
    is_given_up = bool(_untolerated(state, whole))
    for item in earlier:
        _note_if_owed(state, item, item.name in owed)
        if is_asked_again or (item.is_owed and not is_given_up):
            transitions.reopen(state, item, rests_on)
        elif item.has_ended and (_is_cut_short(state, whole) or item.mark == Mark.HELD):
            if changed:  # the node is about to end badly again, or the item is held
                transitions.remember(state, item, CHANGED)
        elif changed or item.status != Status.SUCCESS or rewind.is_unsettled(state, item):
            transitions.reopen(state, item, rests_on)
    state.family.children_of(item for item in earlier if item.is_undecided)  # all in one query
    begin(state, whole, wave)
    return True


def begin(state: RunState, whole: NodeRecord, wave: int | None) -> None:
    transitions.decide(whole, wave)
    whole.done = None
    whole.status = Status.RUNNING if state.node(whole).calls_handler else Status.PAUSED
    whole.started_at = whole.started_at or state.now
    state.next_item.pop(whole.name, None)
    state.items_stopped.discard(whole.name)
    state.save(whole)
    state.ended.append(whole)  # so that its items are started


def has_items_to_redo(state: RunState, whole: NodeRecord) -> bool:
    """Whether its tolerated ending cannot stand yet, for want of the work done beside it."""
    if _untolerated(state, whole):
        return False
    items = state.items_of(whole)
    if state.node(whole).is_loop:
        return any(item.status == Status.SUCCESS and state.is_undone(item) for item in items)
    if state.node(whole).keeps_going:
        return len(items) < len(whole.items) or not all(_is_settled(state, i) for i in items)
    return bool(_owed(state, items))


def yeses_in(state: RunState, whole: NodeRecord) -> set[str]:
    """Of an approval that tolerates a rejection: the items whose yes is in its result too."""
    if whole.name not in state.graph.approvals or Status.REJECTED not in state.node(whole).tolerate:
        return set()
    return {item.name for item in state.items_of(whole) if _last_ending(item) == Status.SUCCESS}


def next_to_start(state: RunState, whole: NodeRecord) -> NodeRecord | None:
    room = getattr(state.node(whole), "max_parallel", None) or len(whole.items)
    if len(state.open_items[whole.name]) >= room:
        return None
    return _next_undecided(state, whole)


def conclude(state: RunState, whole: NodeRecord) -> None:
    """End the node if its items have decided it."""
    still_open, bad = state.open_items[whole.name], state.bad_items[whole.name]
    if _is_cut_short(state, whole) and whole.name not in state.items_stopped:
        state.items_stopped.add(whole.name)
        for item in [item for item in still_open.values() if not item.is_owed]:
            transitions.interrupt(state, item)
    if still_open or (
        bad and transitions.is_wanted(state, whole) and _next_undecided(state, whole)
    ):
        return
    if bad and not whole.is_undecided:
        status = worst(_untolerated(state, whole) or bad.values())
        item = state.records[next(name for name in bad if bad[name] == status)]
        whole.done = state.node(whole).keeps_going or None
        transitions.end(state, whole, status, item.error and f"{item.name}: {item.error}")
    elif not whole.is_undecided and _have_all_succeeded(state, whole):
        transitions.succeed(state, whole, None)
    elif not transitions.is_wanted(state, whole):
        transitions.end(state, whole, Status.CANCELLED)


def drop_item(state: RunState, item: NodeRecord) -> None:
    """Skip an item that its node no longer has. Its work is kept, in case it comes back."""
    if item.status != Status.SKIPPED:
        transitions.reopen(state, item, state.records[item.node].basis or CHANGED)
        transitions.skip(state, item, None)


def _give_up_list(state: RunState, whole: NodeRecord, new_list: list[Any]) -> bool:
    """Make way for another list, unless a step has been done for this one."""
    if step := rewind.step_done_for_list(state, whole):
        message = _(
            'The list of "%(node)s" has changed, but "%(step)s" has already been done for the '
            "old one. Put back what the list was made from, or cancel the run."
        )
        rewinding.obstruct(state, message % {"node": whole.name, "step": step})
        return False
    items = state.items_of(whole)
    if not rewinding.force(state, items, Change.UPSTREAM_ANEW):
        return False
    if any(item.token is not None for item in items):
        return False
    for item in items:
        _note_if_owed(state, item, False)
        index = item.index or 0
        if index >= len(new_list):
            rewinding.take_back(state, item, for_good=True)
            drop_item(state, item)
        if item.child_id is None:
            if item.has_started and not same(new_list[index : index + 1], [state.item(item)]):
                transitions.change_key(item)
            transitions.clear(state, item)
        elif item.ending in BAD_ENDINGS:
            item.mark = Mark.RETRY
            state.save(item)
    return True


def _is_cut_short(state: RunState, whole: NodeRecord) -> bool:
    """Whether an item's bad ending stops the others."""
    return bool(state.bad_items[whole.name]) and not state.node(whole).keeps_going


def _is_settled(state: RunState, item: NodeRecord) -> bool:
    has_ending = item.status == Status.SUCCESS or item.status in BAD_ENDINGS
    return has_ending and item.mark is None and not state.is_undone(item)


def _have_all_succeeded(state: RunState, whole: NodeRecord) -> bool:
    if _next_undecided(state, whole) is not None:
        return False
    return all(state.records[name].status == Status.SUCCESS for name in whole.item_names)


def _untolerated(state: RunState, whole: NodeRecord) -> set[str]:
    endings = set(state.bad_items[whole.name].values())
    return {ending for ending in endings if counts_against(state.graph, whole.name, ending)}


def _must_ask_again(state: RunState, whole: NodeRecord, items: list[NodeRecord]) -> bool:
    """Whatever handles an item's failure or timeout must not act on what was asked before."""
    endings = set(state.bad_items[whole.name].values())
    if not endings or Status.REJECTED in endings:
        return False
    return any(each.node in run.graph.approvals for run, each in state.family.within(state, items))


def _owed(state: RunState, items: list[NodeRecord]) -> set[str]:
    """If an item's bad ending stands: the others that were done once, or are being retried."""
    if not any(_last_ending(item) in BAD_ENDINGS and item.mark is None for item in items):
        return set()
    return {item.name for item in items if _is_owed(state, item)}


def _is_owed(state: RunState, item: NodeRecord) -> bool:
    if item.mark in (Mark.RETRY, Mark.ANEW):
        return item.is_owed or item.status not in (Status.CANCELLED, Status.SKIPPED)
    if item.status == Status.SUCCESS:
        return state.is_undone(item)
    ending = _last_ending(item)
    return ending == Status.SUCCESS or (bool(item.is_owed) and ending not in BAD_ENDINGS)


def _last_ending(item: NodeRecord) -> str:
    """Also of an item that was skipped or cancelled while it waited for its turn."""
    return str(item.former or item.status)


def _note_if_owed(state: RunState, item: NodeRecord, is_owed: bool) -> None:
    if bool(item.is_owed) != is_owed:
        item.is_owed = is_owed or None
        state.save(item)


def _next_undecided(state: RunState, whole: NodeRecord) -> NodeRecord | None:
    """Once an item has ended badly, only those that are owed get a turn."""
    only_owed = _is_cut_short(state, whole)
    for index in range(state.next_item.get(whole.name, 0), len(whole.items)):
        state.next_item[whole.name] = index
        name = f"{whole.name}[{index}]"
        item = state.records.get(name) if only_owed else state.record(name)
        if item and item.is_undecided and (item.is_owed or not only_owed):
            return item
    return None
