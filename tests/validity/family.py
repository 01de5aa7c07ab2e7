"""The shape of a workflow and its sub-workflows, worked out from their documents alone.

A *path* names a node through the sub-workflows that hold it: ``("x2[0]", "y1")`` is the node
``y1`` in the child run of the first item of ``x2``. A run's path is that of its node in the
parent, and the outermost run's is ``ROOT``.
"""

ROOT = ()
ON_END = "on_end"


def node_name(name):
    """``x2`` for the item ``x2[0]``."""
    return name.partition("[")[0]


def without_items(path):
    return tuple(node_name(name) for name in path)


def is_within(path, outer):
    return path[: len(outer)] == outer


def show(path):
    return "/".join(path) or "the run"


def edges(node):
    """Each edge into a node, as its parent and its outcome."""
    for edge in (*node.get("after", ()), *node.get("merge", ()), *node.get("between", ())):
        parent, _, outcome = edge.partition(":")
        yield parent, outcome


class Family:
    def __init__(self, documents):
        """Children come before their parents, and in a document parents before dependents."""
        self.documents = documents
        self._by_name = {document["name"]: document for document in documents}
        self._above = {}
        for document in documents:
            for name, node in document["nodes"].items():
                parents = {parent for parent, _ in edges(node)}
                self._above[name] = parents.union(*(self._above[parent] for parent in parents))

    @property
    def has_subject(self):
        return "subject" in self.document(ROOT)

    def document(self, run_path):
        if run_path == ROOT:
            return self.documents[-1]
        return self._by_name[self.node(run_path)["workflow"]]

    def node(self, path):
        return self.document(path[:-1])["nodes"][node_name(path[-1])]

    def paths(self, kind, run_path=ROOT):
        """The paths, without items, of all nodes of this type in a run and its children."""
        for name, node in self.document(run_path)["nodes"].items():
            if node["type"] == kind:
                yield (*run_path, name)
            if node["type"] == "workflow":
                yield from self.paths(kind, (*run_path, name))

    def above(self, path, winners=None):
        """The names of the nodes upstream in the same run. For ``on_end``, that is all of them.

        ``winners(path)`` gives those of a race, or ``None``. Its losers are then left out.
        """
        nodes = self.document(path[:-1])["nodes"]
        if path[-1] == ON_END:
            return list(nodes)
        if winners is None:
            return sorted(self._above[node_name(path[-1])])
        found, todo = set(), [parent for parent, _ in edges(self.node(path))]
        while todo:
            found.add(name := todo.pop())
            won = nodes[name]["type"] == "race" and winners((*path[:-1], name))
            todo += won or [parent for parent, _ in edges(nodes[name]) if parent not in found]
        return sorted(found)

    def has_lost(self, path, winners):
        """Whether it is a contender that did not win its race, or is that contender's lane."""
        contender = node_name(path[-1]).removesuffix("_lane")
        for name, node in self.document(path[:-1])["nodes"].items():
            if contender in node.get("between", ()):
                return contender not in (winners((*path[:-1], name)) or [contender])
        return False

    def upstream(self, path, winners=None):
        """The paths of the nodes upstream, in this node's own run and in the outer ones."""
        for depth in range(len(path)):
            for name in self.above(path[: depth + 1], winners):
                yield (*path[:depth], name)

    def is_upstream(self, path, *, of):
        """Whether the node, or a sub-workflow that holds it, is upstream of the other."""
        outer_paths = self.upstream(without_items(of))
        return any(is_within(without_items(path), outer) for outer in outer_paths)

    def is_below_an_approval(self, path):
        return any(self.is_upstream(approval, of=path) for approval in self.paths("approval"))
