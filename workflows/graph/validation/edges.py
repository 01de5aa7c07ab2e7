"""Edges that lead nowhere, and shapes that would let work past an approval without a yes."""

from collections.abc import Iterator

from workflows.exceptions import Problem
from workflows.graph.spelling import suggest
from workflows.graph.statuses import STOPPING
from workflows.graph.structure import Graph, edges_into

_SUGGESTIONS = 20


def unknown(graph: Graph) -> Iterator[Problem]:
    misspelled = 0
    for name, node in graph.nodes.items():
        for edge in edges_into(name, node):
            path = ("nodes", name, edge.option)
            parent = graph.nodes.get(edge.parent)
            if parent is None:
                misspelled += 1
                known = graph.nodes if misspelled <= _SUGGESTIONS else ()
                remedy = suggest(edge.parent, known, "Add it, or remove the edge.")
                yield Problem(path, f'there is no node "{edge.parent}". {remedy}')
            elif edge.outcome and parent.type:
                outcomes = ["success", *parent.outcomes, *parent.endings]
                if edge.outcome not in outcomes:
                    remedy = suggest(edge.outcome, outcomes)
                    message = f'"{edge.parent}" has no outcome "{edge.outcome}". {remedy}'
                    yield Problem(path, message)
                elif edge.outcome == "failed" and getattr(parent, "hold_on_failure", False):
                    message = f'"{edge.parent}" holds on failure, so this edge is never taken.'
                    yield Problem(path, f"{message} Remove one or the other.")


def unsafe(graph: Graph) -> Iterator[Problem]:
    yield from _unhandled_endings(graph)
    yield from _second_chances(graph)
    for name, node in graph.approvals.items():
        for other in node.distinct_from:
            if other not in graph.approvals or not graph.is_upstream(other, of=name):
                upstream = [each for each in graph.approvals if graph.is_upstream(each, of=name)]
                message = f'"{other}" is not an approval upstream. {suggest(other, upstream)}'
                yield Problem(("nodes", name, "distinct_from"), message)


def _unhandled_endings(graph: Graph) -> Iterator[Problem]:
    for name, node in graph.nodes.items():
        handled = {edge.outcome for edge in graph.edges_out[name]}
        for ending in node.tolerate:
            if ending in STOPPING and ending in node.endings and ending not in handled:
                message = (
                    f'"{ending}" is tolerated but no edge handles it, so the run would succeed. '
                    f'Add a node after "{name}:{ending}", or do not tolerate it.'
                )
                yield Problem(("nodes", name, "tolerate"), message)


def _second_chances(graph: Graph) -> Iterator[Problem]:
    """The first approval on a path from a rejection or a timeout must really be asked."""
    for edge in graph.edges:
        if edge.outcome not in STOPPING:
            continue
        written = f'"{edge.parent}:{edge.outcome}"'
        below = graph.below([edge], through=lambda name: name not in graph.approvals)
        for name in sorted(below & graph.approvals.keys()):
            if graph.nodes[name].when:
                message = f"waiving this approval would overrule {written}. Remove the `when`."
                yield Problem(("nodes", name, "when"), message)
            if edge.outcome not in graph.nodes[edge.parent].tolerate:
                message = (
                    f"this approval follows {written}, which has already decided the run. "
                    f'Add `tolerate: {edge.outcome}` to "{edge.parent}".'
                )
                yield Problem(("nodes", name), message)
