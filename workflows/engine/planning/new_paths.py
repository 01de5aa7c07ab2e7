"""After a rewind, work that was not done before may replace a step that has already paid.

So it starts only once each point of no return has had its turn, and is still on the run's path.
"""

from workflows.engine.core import rewind
from workflows.engine.core.state import RunState
from workflows.engine.nodes.behaviour import Action, ForEach
from workflows.graph.values import same
from workflows.models import NodeRecord


def waits_for(state: RunState, record: NodeRecord, action: Action) -> list[NodeRecord]:
    """The points of no return that keep this node from starting. One that has ended was skipped
    because of a failure, and gets no turn until that is repaired."""
    graph = state.graph
    if not state.reopened_finals or record.node in graph.only_after_bad_endings:
        return []
    has_new_items = isinstance(action, ForEach) and not same(action.items, record.items)
    if record.index is not None or not (_is_new(record) or has_new_items):
        return []
    finals = {
        name
        for name, each in state.reopened_finals.items()
        if name not in graph.only_after_bad_endings
        if any(rewind.points_of_no_return(state, [each]))
    }

    def behind(node: str) -> set[str]:
        return {name for name in finals if name == node or graph.is_upstream(node, of=name)}

    ours = behind(record.node)
    awaited = finals - ours
    for name in state.deferred if ours and awaited else ():
        if state.record(name).is_undecided and not ours <= behind(name):
            awaited -= behind(name)  # otherwise each would wait for the other
    return [state.records[name] for name in sorted(awaited)]


def _is_new(record: NodeRecord) -> bool:
    """Whether it was skipped, waived or cancelled before it had done anything."""
    return record.basis is not None and not (record.started_at or record.has_parts)
