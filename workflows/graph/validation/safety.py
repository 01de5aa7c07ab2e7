"""Shapes that would let work past an approval without a yes, or be done twice."""

from collections.abc import Callable, Iterator
from functools import cache, reduce
from operator import and_, or_

from workflows.exceptions import Problem
from workflows.graph.schema import Change
from workflows.graph.spelling import suggest
from workflows.graph.statuses import STOPPING, Status
from workflows.graph.structure import Edge, Graph

Find = Callable[[str], Graph | None]


_REMEDY = "must state `redo: true` (run again in a new round) or `redo: false` (keep its result)."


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


def missing_redo(family: Family) -> Iterator[Problem]:
    graph = family.root
    if not any(each.has_rounds for each in family.within(graph)):
        return
    above = graph.above(family.asking(graph))
    for name, node in graph.nodes.items():
        if node.is_final and name in above:
            message = (
                f"this workflow can have rounds, so a {node.type} upstream of an approval {_REMEDY}"
            )
            yield Problem(("nodes", name, "redo"), message)
    for name, child in family.children(graph).items():
        for workflow, step in _final_steps(family, child, all_of_them=name in above):
            message = (
                f'this workflow can have rounds, and the step "{step}" of "{workflow}" is upstream '
                f"of an approval, so it {_REMEDY}"
            )
            yield Problem(("nodes", name, "workflow"), message)


def ways_back(family: Family) -> Iterator[Problem]:
    """A point of no return on the way would make every such send-back too late."""
    graph, children = family.root, family.children(family.root)
    for name, node in graph.approvals.items():
        for target in node.send_back_to:
            path = ("nodes", name, "send_back_to")
            if not (graph.is_upstream(target, of=name) and _can_be_returned_to(graph, target)):
                fit = [each for each in graph.above([name]) if _can_be_returned_to(graph, each)]
                message = (
                    f'"{target}" is not an upstream approval, or an upstream task or step with '
                    f"`redo: true`. {suggest(target, fit, 'Make it one.')}"
                )
                yield Problem(path, message)
                continue
            for each in sorted(graph.at_or_below([target]) & graph.above([name])):
                child = children.get(each)
                if graph.nodes[each].is_final or (
                    child and _final_steps(family, child, all_of_them=True)
                ):
                    what = f'each step of "{each}"' if child else f'"{each}"'
                    yield Problem(path, f'on the way back to "{target}", {what} {_REMEDY}')


def _can_be_returned_to(graph: Graph, name: str) -> bool:
    return graph.nodes[name].is_redone_after(Change.NEW_ROUND)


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


def skipped_approvals(family: Family) -> Iterator[Problem]:
    graph = family.root
    failing = {
        name
        for name, node in graph.nodes.items()
        if Status.FAILED in node.tolerate and name not in graph.approvals
    }
    if not failing:
        return
    asking = family.asking(graph)
    unhandled = (
        failing
        - graph.contenders
        - {edge.parent for edge in graph.edges if edge.outcome == Status.FAILED}
    )
    lost = {cause: name for name, cause in _losses(graph, unhandled).items() if name in asking}
    for cause, name in lost.items():
        message = (
            f'"failed" is tolerated but no edge handles it, so the run would succeed without a yes '
            f'in "{name}". Add a node after "{cause}:failed", or do not tolerate it.'
        )
        yield Problem(("nodes", cause, "tolerate"), message)
    at_or_above = asking | graph.above(asking)
    for cause, name in _dead_ends(graph, sorted(failing - unhandled)):
        if name in at_or_above:
            message = (
                f'"{name}" follows "{cause}:failed", but also needs "{cause}" to succeed. If it '
                f'failed, the run would succeed without a yes. Move that edge to "merge".'
            )
            yield Problem(("nodes", name, "after"), message)


def _dead_ends(graph: Graph, failing: list[str]) -> Iterator[tuple[str, str]]:
    """Each node that the path from a failure leads to in vain, after the node that failed."""
    # Sets of the failing nodes, one bit for each: whose success, and whose failure, a node needs.
    bits = {name: 1 << index for index, name in enumerate(failing)}
    successes: dict[str, int] = {}
    failures: dict[str, int] = {}

    def success_for(edge: Edge) -> int:
        return successes[edge.parent] | (0 if edge.handling else bits.get(edge.parent, 0))

    def failure_for(edge: Edge) -> int:
        is_failure = edge.outcome == Status.FAILED
        return failures[edge.parent] | (bits.get(edge.parent, 0) if is_failure else 0)

    for name in graph.depth:
        edges = graph.edges_in[name]
        for needs, need_for in ((successes, success_for), (failures, failure_for)):
            after = [need_for(edge) for edge in edges if edge.option == "after"]
            merged = [need_for(edge) for edge in edges if edge.option != "after"]
            needs[name] = reduce(or_, after, reduce(and_, merged) if merged else 0)
        if both := successes[name] & reduce(or_, map(failure_for, edges), 0):
            yield failing[both.bit_length() - 1], name


def _losses(graph: Graph, failing: set[str]) -> dict[str, str]:
    """Each node that a failure of one of these can keep from succeeding, with that one."""
    causes: dict[str, str] = {}
    certain: set[str] = set()  # the nodes that succeed, or are waived, in every successful run

    def is_certain(edge: Edge) -> bool:
        return edge.parent in certain and not edge.outcome

    for name in graph.depth:
        needed = [edge for edge in graph.edges_in[name] if edge.option == "after"]
        merged = [edge for edge in graph.edges_in[name] if edge.option != "after"]
        if not any(map(is_certain, merged)):
            needed += merged
        if name in failing:
            causes[name] = name
        elif lost := [causes[edge.parent] for edge in needed if edge.parent in causes]:
            causes[name] = lost[0]
        elif all(map(is_certain, needed)) and not graph.nodes[name].tolerate:
            certain.add(name)
    return causes


def ways_round_approvals(graph: Graph) -> Iterator[Problem]:
    yield from _unhandled_endings(graph)
    yield from _second_chances(graph)
    for name, node in graph.approvals.items():
        for other in node.distinct_from:
            is_own_list = other == name and node.for_each
            if not (is_own_list or (other in graph.asking and graph.is_upstream(other, of=name))):
                upstream = [each for each in graph.asking if graph.is_upstream(each, of=name)]
                message = f'"{other}" is not an approval or a task upstream.'
                yield Problem(
                    ("nodes", name, "distinct_from"), f"{message} {suggest(other, upstream)}"
                )


def _unhandled_endings(graph: Graph) -> Iterator[Problem]:
    for name, node in graph.nodes.items():
        handled = {edge.outcome for edge in graph.edges_out[name]}
        for ending in () if name in graph.contenders else node.tolerate:  # its race takes it on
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
            if edge.outcome not in graph.tolerated(edge.parent):
                message = (
                    f"this approval follows {written}, which has already decided the run. "
                    f'Add `tolerate: {edge.outcome}` to "{edge.parent}".'
                )
                yield Problem(("nodes", name), message)
