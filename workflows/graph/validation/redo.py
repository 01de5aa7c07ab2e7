"""Steps that must state ``redo``, because a new round may come after they have started."""

from collections.abc import Callable, Iterator
from functools import cache

from workflows.exceptions import Problem
from workflows.graph.structure import Graph

Find = Callable[[str], Graph | None]

_REMEDY = "must state `redo: true` (run again in a new round) or `redo: false` (keep its result)."


def problems(graph: Graph, find: Find = lambda name: None) -> Iterator[Problem]:
    """``find`` gives a sub-workflow's graph. One that it does not know is not looked into."""
    family = _Family(graph, find)
    if not any(each.has_rounds for each in family.within(graph)):
        return
    above = family.above_approval(graph)
    for name, node in graph.nodes.items():
        if node.is_final and name in above:
            message = f"this workflow can have rounds, so a step upstream of an approval {_REMEDY}"
            yield Problem(("nodes", name, "redo"), message)
    for name, child in family.children(graph).items():
        for workflow, step in family.final_steps(child, all_of_them=name in above):
            message = (
                f'this workflow can have rounds, and the step "{step}" of "{workflow}" is upstream '
                f"of an approval, so it {_REMEDY}"
            )
            yield Problem(("nodes", name, "workflow"), message)


class _Family:
    def __init__(self, root: Graph, find: Find) -> None:
        self._find = cache(lambda name: root if name == root.name else find(name))

    def children(self, graph: Graph) -> dict[str, Graph]:
        found = {name: self._find(node.workflow) for name, node in graph.children.items()}
        return {name: child for name, child in found.items() if child}

    def within(self, graph: Graph) -> set[Graph]:
        """The graph and its sub-workflows, at any depth."""
        found, todo = {graph}, [graph]
        while todo:
            new = set(self.children(todo.pop()).values()) - found
            found |= new
            todo += new
        return found

    def above_approval(self, graph: Graph) -> set[str]:
        children = self.children(graph)
        asking = {
            child
            for child in set(children.values())
            if any(each.approvals for each in self.within(child))
        }
        return graph.above({*graph.approvals, *(n for n in children if children[n] in asking)})

    def final_steps(self, graph: Graph, *, all_of_them: bool) -> list[tuple[str, str]]:
        """The steps with no ``redo``, at any depth, that are upstream of an approval."""
        found: dict[tuple[str, str], None] = {}
        seen, todo = set(), [(graph, all_of_them)]
        while todo:
            if (current := todo.pop()) in seen:
                continue
            seen.add(current)
            graph, all_of_them = current
            above = set(graph.nodes) if all_of_them else self.above_approval(graph)
            for name, node in graph.nodes.items():
                if node.is_final and name in above:
                    found[graph.name, name] = None
            todo += [(child, name in above) for name, child in self.children(graph).items()]
        return list(found)
