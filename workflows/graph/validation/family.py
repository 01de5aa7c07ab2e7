"""A workflow with its sub-workflows, for the checks that look into those."""

from collections.abc import Callable
from functools import cache

from workflows.graph.structure import Graph

Find = Callable[[str], Graph | None]


class Family:
    def __init__(self, root: Graph, find: Find) -> None:
        """``find`` gives a sub-workflow's graph. One that it does not know is not looked into."""
        self.root = root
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

    def asking(self, graph: Graph) -> set[str]:
        """The graph's approvals, and its sub-workflows that hold one."""
        children = self.children(graph)
        holding = {
            child
            for child in set(children.values())
            if any(each.approvals for each in self.within(child))
        }
        return {*graph.approvals, *(name for name in children if children[name] in holding)}
