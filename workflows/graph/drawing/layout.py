"""Orders each column so that few links cross, then moves each slot level with its neighbours."""

from bisect import bisect_right
from itertools import accumulate

from workflows.graph.drawing.lanes import Slots

_SWEEPS = 4
_LANE = 12  # the height that a lane takes up

Columns = list[list[int]]
Neighbours = list[list[int]]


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
