"""Where each node and edge of a picture goes.

Edges are cut into links between neighbouring columns. One that skips columns runs along a *lane*:
an empty slot in each column that it passes, so that it never goes behind a node. Long edges that
leave the same node, or reach the same one, share one. Each column is then ordered so that few
links cross, and each slot is moved level with its neighbours.
"""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from workflows.graph.structure import Edge, Graph

# Lane slots for each node and edge. Without a bound, a deep graph would take quadratic time.
_BUDGET = 4


_SWEEPS = 4
_LANE = 12  # the height that a lane takes up

Columns = list[list[int]]
Neighbours = list[list[int]]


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


def heights(slots: Slots, pitch: int) -> list[int]:
    """The y of each slot's middle, from 0 down. ``pitch`` is the height that a node takes up."""
    before: Neighbours = [[] for _ in slots.column]
    after: Neighbours = [[] for _ in slots.column]
    for link in slots.links:
        before[link.right].append(link.left)
        after[link.left].append(link.right)
    columns = _order(slots, before, after)
    size = [pitch if slot < slots.nodes else _LANE for slot in range(len(slots.column))]
    y = [0.0] * len(size)
    for column in columns:
        _level(column, [0.0] * len(column), size, y)
    for direction, neighbours in [(1, before), (-1, after)] * 2 + [(1, before)]:
        for column in columns[::direction]:
            _level(column, [_middle(neighbours[slot], y, y[slot]) for slot in column], size, y)
    top = min(at - height / 2 for at, height in zip(y, size, strict=True))
    return [round(at - top) for at in y]


def _order(slots: Slots, before: Neighbours, after: Neighbours) -> Columns:
    """The barycentre method. Declared order breaks ties, and stays unless another is better."""
    columns: Columns = [[] for _ in range(max(slots.column) + 1)]
    place = [0.0] * len(slots.column)
    for slot, number in enumerate(slots.column):
        columns[number].append(slot)

    def rank(column: list[int]) -> None:
        for position, slot in enumerate(column):
            place[slot] = (position + 0.5) / len(column)

    def barycentre(slot: int) -> float:
        found = neighbours[slot]
        return sum(place[each] for each in found) / len(found) if found else place[slot]

    for column in columns:
        rank(column)
    best, fewest = [*columns], _crossings(columns, after, place)
    for direction, neighbours in [(1, before), (-1, after)] * _SWEEPS:  # noqa: B007
        for number in range(len(columns))[::direction]:
            columns[number] = sorted(columns[number], key=barycentre)
            rank(columns[number])
        if (crossings := _crossings(columns, after, place)) < fewest:
            best, fewest = [*columns], crossings
    return best


def _crossings(columns: Columns, after: Neighbours, place: list[float]) -> int:
    count = 0
    for column in columns:
        ends: list[float] = []
        for slot in column:
            for end in sorted(place[each] for each in after[slot]):
                position = bisect_right(ends, end)
                count += len(ends) - position
                ends.insert(position, end)
    return count


def _middle(neighbours: list[int], y: list[float], default: float) -> float:
    found = sorted(y[each] for each in neighbours)
    return (found[len(found) // 2] + found[(len(found) - 1) // 2]) / 2 if found else default


def _level(column: list[int], wanted: list[float], size: list[int], y: list[float]) -> None:
    """As near to the wanted heights as order and spacing allow: pool adjacent violators."""
    bottoms = accumulate(size[slot] for slot in column)
    offsets = [bottom - size[slot] / 2 for slot, bottom in zip(column, bottoms, strict=True)]
    pools: list[tuple[float, int]] = []
    for want, offset in zip(wanted, offsets, strict=True):
        total, count = want - offset, 1
        while pools and pools[-1][0] / pools[-1][1] > total / count:
            above = pools.pop()
            total, count = total + above[0], count + above[1]
        pools.append((total, count))
    shifts = (total / count for total, count in pools for _ in range(count))
    for slot, offset, shift in zip(column, offsets, shifts, strict=True):
        y[slot] = offset + shift
