"""Cuts a graph's edges into links between neighbouring columns.

An edge that skips columns runs along a *lane*: an empty slot in each column that it passes, so that
it never goes behind a node. Long edges that leave the same node, or reach the same one, share one.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from workflows.graph.structure import Edge, Graph

# Lane slots for each node and edge. Without a bound, a deep graph would take quadratic time.
_BUDGET = 4


@dataclass(frozen=True, slots=True)
class Link:
    left: int
    right: int
    edge: Edge
    shared: bool = False  # part of a lane, so it stands for every edge that uses the lane


@dataclass
class Slots:
    """Slots are numbers. The graph's nodes come first, in declared order, then the lanes."""

    nodes: int
    column: list[int]
    links: list[Link] = field(default_factory=list)
    detours: list[Link] = field(default_factory=list)  # got no lane, so they go below everything


def cut(graph: Graph) -> Slots:
    slots = Slots(len(graph.nodes), [graph.depth[name] - 1 for name in graph.nodes])
    column, index = slots.column, graph.position
    long: list[Link] = []
    for edge in graph.edges:
        link = Link(index[edge.parent], index[edge.child], edge)
        (slots.links if column[link.right] - column[link.left] == 1 else long).append(link)

    def columns(bundle: list[Link]) -> range:
        first = min(column[link.left] for link in bundle)
        return range(first + 1, max(column[link.right] for link in bundle))

    room = _BUDGET * (slots.nodes + len(slots.links) + len(long))
    for passed, bundle in sorted(
        ((columns(b), b) for b in _bundles(long)), key=lambda p: len(p[0])
    ):
        room -= len(passed)
        if room < 0:
            slots.detours += bundle
        else:
            _lay(slots, bundle, passed)
    return slots


def _bundles(long: list[Link]) -> list[list[Link]]:
    """One end is common to a whole bundle, so sharing never suggests an edge that is not there."""
    leaving, reaching = Counter(each.left for each in long), Counter(each.right for each in long)
    bundles: dict[tuple[object, ...], list[Link]] = {}
    for link in long:
        fans_out = leaving[link.left] >= reaching[link.right]
        key = (fans_out, link.left if fans_out else link.right, link.edge.outcome)
        bundles.setdefault(key, []).append(link)
    return list(bundles.values())


def _lay(slots: Slots, bundle: list[Link], passed: range) -> None:
    column, edge = slots.column, bundle[0].edge
    lane = dict(zip(passed, range(len(column), len(column) + len(passed)), strict=True))
    column += passed
    slots.links += [Link(left, right, edge, shared=True) for left, right in pairwise(lane.values())]
    for left, each in {link.left: link.edge for link in bundle}.items():
        slots.links.append(Link(left, lane[column[left] + 1], each))
    for right, each in {link.right: link.edge for link in bundle}.items():
        slots.links.append(Link(lane[column[right] - 1], right, each, shared=True))
