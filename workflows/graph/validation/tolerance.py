"""Tolerated failures after which a run would succeed with an approval never given."""

from collections.abc import Iterator

from workflows.exceptions import Problem
from workflows.graph.statuses import Status
from workflows.graph.structure import Graph
from workflows.graph.validation.family import Family


def problems(family: Family) -> Iterator[Problem]:
    graph = family.root
    unhandled = {
        name
        for name, node in graph.nodes.items()
        if Status.FAILED in node.tolerate and not node.asks_people
        if not any(edge.outcome == Status.FAILED for edge in graph.edges_out[name])
    }
    if not unhandled:
        return
    asking = family.asking(graph)
    lost = {cause: name for name, cause in _losses(graph, unhandled).items() if name in asking}
    for cause, name in lost.items():
        message = (
            f'"failed" is tolerated but no edge handles it, so the run would succeed without a yes '
            f'in "{name}". Add a node after "{cause}:failed", or do not tolerate it.'
        )
        yield Problem(("nodes", cause, "tolerate"), message)


def _losses(graph: Graph, failing: set[str]) -> dict[str, str]:
    """Each node that cannot succeed if one of these fails, with that one."""
    causes: dict[str, str] = {}
    for name in graph.depth:
        edges = graph.edges_in[name]
        needed = [edge for edge in edges if edge.option == "after"]
        merged = [edge for edge in edges if edge.option == "merge"]
        if len({causes.get(edge.parent) for edge in merged}) == 1:
            needed += merged
        inherited = next((causes[edge.parent] for edge in needed if edge.parent in causes), None)
        if cause := name if name in failing else inherited:
            causes[name] = cause
    return causes
