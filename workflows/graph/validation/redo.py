"""Steps that must state ``redo``, because a new round may come after they have started."""

from collections.abc import Iterator

from workflows.exceptions import Problem
from workflows.graph.structure import Graph
from workflows.graph.validation.family import Family

_REMEDY = "must state `redo: true` (run again in a new round) or `redo: false` (keep its result)."


def problems(family: Family) -> Iterator[Problem]:
    graph = family.root
    if not any(each.has_rounds for each in family.within(graph)):
        return
    above = graph.above(family.asking(graph))
    for name, node in graph.nodes.items():
        if node.is_final and name in above:
            message = f"this workflow can have rounds, so a step upstream of an approval {_REMEDY}"
            yield Problem(("nodes", name, "redo"), message)
    for name, child in family.children(graph).items():
        for workflow, step in _final_steps(family, child, all_of_them=name in above):
            message = (
                f'this workflow can have rounds, and the step "{step}" of "{workflow}" is upstream '
                f"of an approval, so it {_REMEDY}"
            )
            yield Problem(("nodes", name, "workflow"), message)


def _final_steps(family: Family, graph: Graph, *, all_of_them: bool) -> list[tuple[str, str]]:
    """The steps with no ``redo``, at any depth, that are upstream of an approval."""
    found: dict[tuple[str, str], None] = {}
    seen, todo = set(), [(graph, all_of_them)]
    while todo:
        if (current := todo.pop()) in seen:
            continue
        seen.add(current)
        graph, all_of_them = current
        above = set(graph.nodes) if all_of_them else graph.above(family.asking(graph))
        for name, node in graph.nodes.items():
            if node.is_final and name in above:
                found[graph.name, name] = None
        todo += [(child, name in above) for name, child in family.children(graph).items()]
    return list(found)
