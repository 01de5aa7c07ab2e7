"""A for_each node: it starts its items a few at a time, and ends when they have."""

from workflows.engine.planning import nodes
from workflows.engine.planning.state import RunState
from workflows.engine.planning.transitions import (
    end,
    interrupt,
    is_between_rounds,
    is_wanted,
    succeed,
)
from workflows.engine.reading import item_names
from workflows.graph.planner import worst
from workflows.graph.statuses import Status
from workflows.models import NodeRecord


def conclude(state: RunState, whole: NodeRecord) -> None:
    """End the node if its items have decided it."""
    still_open, bad = state.open_items[whole.name], state.bad_items[whole.name]
    for name in list(still_open) if bad else ():
        interrupt(state, state.records[name])
    if still_open:
        return
    if bad:
        status = worst(bad.values())
        item = state.records[next(name for name in bad if bad[name] == status)]
        whole.result = item.result
        end(state, whole, status, item.error and f"{item.name}: {item.error}")
    elif _next_item(state, whole) is None and all(
        state.records[name].status == Status.SUCCESS for name in item_names(whole)
    ):
        succeed(state, whole, None)
    elif not is_wanted(state, whole) and not is_between_rounds(state):
        end(state, whole, Status.CANCELLED)


def start_more(state: RunState, whole: NodeRecord) -> None:
    room = getattr(state.node(whole), "max_parallel", None) or len(whole.items)
    while len(state.open_items[whole.name]) < room and not state.bad_items[whole.name]:
        if (item := _next_item(state, whole)) is None:
            return
        nodes.start(state, item, whole.wave)


def _next_item(state: RunState, whole: NodeRecord) -> NodeRecord | None:
    for index in range(state.next_item.get(whole.name, 0), len(whole.items)):
        state.next_item[whole.name] = index
        item = state.record(f"{whole.name}[{index}]")
        if item.is_undecided:
            return item
    return None
