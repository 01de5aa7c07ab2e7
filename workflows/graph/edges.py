"""The rules of edges: given how nodes have ended, which node starts and which is skipped."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Protocol

from workflows.graph.statuses import BAD_ENDINGS, Status
from workflows.graph.structure import Edge, Graph

_HOW = {
    Status.FAILED: "dependency failed",
    Status.REJECTED: "dependency rejected",
    Status.TIMED_OUT: "dependency timed out",
    Status.CANCELLED: "dependency cancelled",
}


class Ending(Protocol):
    @property
    def status(self) -> str: ...
    @property
    def outcome(self) -> str | None: ...  # the case that was picked, or the event that came
    @property
    def result(self) -> Any: ...  # of a race: its winners
    @property
    def ended_at(self) -> datetime | None: ...
    @property
    def wave(self) -> int | None: ...
    @property
    def error(self) -> str | None: ...  # on a skipped node: the cause, if an edge was broken


@dataclass(frozen=True, slots=True)
class NextMove:
    name: str
    action: Literal["start", "skip"]
    wave: int | None = None
    cause: str | None = None


class Planner:
    """``ending(name)`` says how a node ended, or ``None``; ``undecided(name)``, that it has
    neither started nor ended. The work done follows the edges touched, not the graph's size."""

    def __init__(
        self,
        graph: Graph,
        ending: Callable[[str], Ending | None],
        undecided: Callable[[str], bool],
    ) -> None:
        self.graph = graph
        self.ending = ending
        self.undecided = undecided
        # How many of a node's edges are known to have ended, so that a join is not read anew
        # for each of its parents. Only a shortcut: a verdict always reads every edge.
        self._ended_edges: dict[str, int] = {}

    def after(self, name: str, *, told: Container[str] = ()) -> Iterator[NextMove]:
        """What follows from this node having ended. ``told``: nodes that already have a verdict."""
        for edge in self.graph.edges_out[name]:
            if edge.child in told or not self.undecided(edge.child):
                continue
            is_race = edge.option == "between"
            due = is_race or self._skips_at_once(edge) or self._parents_ended(edge.child)
            if due and (verdict := self.decide(edge.child)):
                yield verdict

    def decide(self, name: str) -> NextMove | None:
        if name in self.graph.races:
            return self._decide_race(name)
        edges = self.graph.edges_in[name]
        for edge in edges:
            if cause := self._skips_at_once(edge):
                return NextMove(name, "skip", cause=cause)
        self._ended_edges.pop(name, None)
        if not self._parents_ended(name):
            return None
        taken = [edge for edge in edges if self.is_taken(edge)]
        cause = next(filter(None, map(self._broken, edges)), None)
        if cause and not any(map(self._is_alternative, taken)):
            return NextMove(name, "skip", cause=cause)
        node = self.graph.nodes[name]
        after = sum(edge.option == "after" for edge in taken)
        if after < len(node.after) or (node.merge and after == len(taken)):
            return NextMove(name, "skip")
        return self._start(name, taken)

    def _decide_race(self, name: str) -> NextMove | None:
        """It starts once it is won, or is lost through a bad ending, which it then takes on."""
        edges, need = self.graph.edges_in[name], self.graph.races[name].need
        won = [edge for edge in edges if self.is_taken(edge)]
        if len(won) >= need:
            return self._start(name, won)
        if len(won) + sum(self.ending(edge.parent) is None for edge in edges) >= need:
            return None
        if setbacks(self.graph, name, self.ending) and not self._is_cut_off(name):
            return self._start(name, edges)
        return NextMove(name, "skip", cause=next(filter(None, map(self._broken, edges)), None))

    def _is_cut_off(self, race: str) -> bool:
        """Whether the run itself has gone wrong, at or above this race's members."""
        members = self.graph.members[race]
        for name in members:
            status = ending.status if (ending := self.ending(name)) else ""
            if status == Status.CANCELLED or counts_against(self.graph, name, status):
                return True
            entries = (edge for edge in self.graph.edges_in[name] if edge.parent not in members)
            if any(map(self._broken, entries)):
                return True
        return False

    def _start(self, name: str, after: list[Edge]) -> NextMove:
        endings = (self.ending(edge.parent) for edge in after)
        wave = max((ending.wave or 0 for ending in endings if ending), default=0)
        return NextMove(name, "start", wave=wave + 1)

    def _parents_ended(self, name: str) -> bool:
        edges, count = self.graph.edges_in[name], self._ended_edges.get(name, 0)
        while count < len(edges) and self.ending(edges[count].parent):
            count += 1
        self._ended_edges[name] = count
        return count == len(edges)

    def is_taken(self, edge: Edge) -> bool:
        ending = self.ending(edge.parent)
        if ending is None:
            return False
        if edge.option == "between":  # a waiver does not win
            return ending.status == Status.SUCCESS
        if not edge.outcome:
            return ending.status in (Status.SUCCESS, Status.WAIVED)
        if edge.handling or edge.outcome == Status.SUCCESS:
            return ending.status == edge.outcome
        if ending.status != Status.SUCCESS:
            return False
        is_race = edge.parent in self.graph.races
        return edge.outcome in (ending.result if is_race else [ending.outcome])

    def _is_alternative(self, edge: Edge) -> bool:
        """In ``merge: [legal:rejected, finance:rejected]`` either rejection breaks the other edge,
        by cancelling or skipping its node. The node that handles them must run all the same."""
        return edge.option == "merge" and self._breaks(edge, edge.outcome)

    def _skips_at_once(self, edge: Edge) -> str | None:
        return None if self._is_alternative(edge) else self._broken(edge)

    def _broken(self, edge: Edge) -> str | None:
        ending = self.ending(edge.parent)
        if ending is None:
            return None
        if ending.status == Status.SKIPPED:
            return None if self._leaves_a_lane(edge) else ending.error
        breaks = self._breaks(edge, ending.status)
        if ending.status == Status.CANCELLED or (breaks and not edge.handling):
            return f"{_HOW[Status(ending.status)]}: {edge.parent}"
        return None

    def _breaks(self, edge: Edge, status: str) -> bool:
        """A race may spare the run a member's bad ending, but not the rest of its lane."""
        if edge.option == "between" or self._leaves_a_lane(edge):
            return counts_against(self.graph, edge.parent, status)
        return status in BAD_ENDINGS and status not in self.graph.nodes[edge.parent].tolerate

    def _leaves_a_lane(self, edge: Edge) -> bool:
        """Only a handling edge can."""
        races = self.graph.racing.get(edge.parent, ()) if edge.handling else ()
        return any(edge.child not in self.graph.members[race] for race in races)


def counts_against(graph: Graph, name: str, status: str) -> bool:
    """Whether this is a bad ending that the node does not tolerate."""
    return status in BAD_ENDINGS and status not in graph.tolerated(name)


def setbacks(graph: Graph, race: str, ending: Callable[[str], Ending | None]) -> dict[str, Ending]:
    """The members of a race that have ended badly, and whose lane does not go on from that."""
    members, found = graph.members[race], {}
    for name in sorted(members):
        if (each := ending(name)) and each.status in BAD_ENDINGS:
            ways_on = (edge.child for edge in graph.edges_out[name] if edge.outcome == each.status)
            if each.status not in graph.nodes[name].tolerate or members.keys().isdisjoint(ways_on):
                found[name] = each
    return found


def worst(statuses: Iterable[str]) -> Status:
    """How a run, or a for_each, ends, given the bad endings that count against it."""
    found = set(statuses)
    return next((status for status in BAD_ENDINGS if status in found), Status.SUCCESS)
