"""Tolerated failures after which a run would succeed with an approval never given."""

from collections.abc import Iterator

from workflows.exceptions import Problem
from workflows.graph.statuses import Status
from workflows.graph.structure import Edge, Graph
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
    """Each node that a failure of one of these can keep from succeeding, with that one."""
    causes: dict[str, str] = {}
    certain: set[str] = set()  # the nodes that succeed, or are waived, in every successful run

    def is_certain(edge: Edge) -> bool:
        return edge.parent in certain and not edge.outcome

    for name in graph.depth:
        needed = [edge for edge in graph.edges_in[name] if edge.option == "after"]
        merged = [edge for edge in graph.edges_in[name] if edge.option == "merge"]
        if not any(map(is_certain, merged)):
            needed += merged
        if name in failing:
            causes[name] = name
        elif lost := [causes[edge.parent] for edge in needed if edge.parent in causes]:
            causes[name] = lost[0]
        elif all(map(is_certain, needed)) and not graph.nodes[name].tolerate:
            certain.add(name)
    return causes
