"""What a node rests on: its run's values, every result upstream, and the same of each outer run.

A node that is decided always rests on what is there now, because whatever changes one of those
things first reopens the nodes that rest on it. So a basis is worked out only at that moment, and
compared when the node's turn comes again. A run that is never rewound hashes nothing.
"""

from workflows.authoring.subjects import copy_in
from workflows.engine.core.scope import has_result, parents_that_count, result_of
from workflows.engine.core.state import RunState
from workflows.graph.values import digest
from workflows.models import NodeRecord

CHANGED = "changed"  # a basis that equals no other


def of(state: RunState, node: str) -> str:
    outer = state.parent and of(state.parent, state.link.node)
    upstream = [_ending_digest(state, parent) for parent in state.graph.parents(node)]
    return digest([_values_digest(state), upstream, outer])


def has_changed(state: RunState, record: NodeRecord) -> bool:
    return record.basis is not None and record.basis != of(state, record.node)


def _values_digest(state: RunState) -> str:
    run = state.run
    if state.values_digest is None or state.values_digest[0] != run.values_number:
        state.values_digest = (run.values_number, digest([run.input, copy_in(run).digest]))
    return state.values_digest[1]


def _ending_digest(state: RunState, node: str) -> str:
    """Of the node's ending and result, and of its parents' digests. Each is worked out once."""
    todo = [node]
    while todo:
        name = todo[-1]
        parents = (
            [] if name in state.digests else parents_that_count(state.graph, state.records, name)
        )
        if missing := [parent for parent in parents if parent not in state.digests]:
            todo += missing
            continue
        todo.pop()
        if name not in state.digests:
            record = state.records.get(name)
            ending = record and [record.ending, record.outcome, _result_digests(state, record)]
            state.digests[name] = digest([ending, [state.digests[parent] for parent in parents]])
    return state.digests[node]


def _result_digests(state: RunState, record: NodeRecord) -> list[str]:
    """Item by item, since together they may not fit in memory."""
    has_items = record.is_whole and has_result(record, record.ending)
    parts = map(state.records.get, record.item_names) if has_items else [record]
    return [digest(part and result_of(part, state.records)) for part in parts]
