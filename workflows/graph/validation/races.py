"""Races that make no sense, or that would be a way round an approval."""

from collections.abc import Iterator
from functools import reduce
from operator import and_, or_

from workflows.exceptions import Problem
from workflows.graph.schema import Race
from workflows.graph.statuses import Status
from workflows.graph.structure import Graph
from workflows.graph.validation.safety import Family


def problems(graph: Graph) -> Iterator[Problem]:
    for name, race in graph.races.items():
        for option, message in _race(graph, name, race):
            yield Problem(("nodes", name, option), message)


def _race(graph: Graph, name: str, race: Race) -> Iterator[tuple[str, str]]:
    for option in ("after", "merge", "when"):
        if getattr(race, option):
            yield option, "a race follows only the nodes in `between`. Move this to them."
    if len(race.between) < 2 or len(set(race.between)) < len(race.between):
        yield "between", "a race needs two or more different nodes."
    elif race.need > len(race.between):
        yield "need", f"there are only {len(race.between)} nodes in `between`."
    for contender in race.between:
        if ":" in contender or contender in set(Status):
            yield "between", f'"{contender}" must be a node\'s name, and no status or outcome.'
        for edge in graph.edges_out.get(contender, ()):
            if edge.child != name and not edge.handling:
                message = (
                    f'"{edge.child}" follows "{contender}", which may lose and be withdrawn. '
                    f'Put it after "{name}:{contender}".'
                )
                yield "between", message


def ways_round_approvals(family: Family) -> Iterator[Problem]:
    graph = family.root
    if not graph.races:
        return
    asking = family.asking(graph)
    needs = _yeses_needed(graph, asking)
    for name, race in graph.races.items():
        contenders = graph.parents(name)
        if race.need >= len(contenders):
            continue
        shared = reduce(and_, (needs[each] for each in contenders))
        free = [each for each in contenders if needs[each] == shared]
        own = {each for each in asking if not shared >> graph.position[each] & 1}
        asked = [
            each
            for each in contenders
            if each in own or any(graph.is_upstream(one, of=each) for one in own)
        ]
        if rivals := [(one, other) for one in asked for other in free if one != other]:
            yield from _unnamed_winners(graph, name, *rivals[0])


def _unnamed_winners(graph: Graph, name: str, asked: str, free: str) -> Iterator[Problem]:
    why = f'"{free}" can win "{name}" without the yes that "{asked}" waits for'
    edges = [edge for edge in graph.edges_out[name] if not edge.handling]
    for edge in edges:
        if edge.outcome in ("", Status.SUCCESS):
            message = f'{why}, so name the winner that this follows, as in "{name}:{asked}".'
            yield Problem(("nodes", edge.child, edge.option), message)
    for winner in graph.parents(name):
        if all(edge.outcome != winner for edge in edges):
            message = f'{why}, so each winner needs an edge. Add a node after "{name}:{winner}".'
            yield Problem(("nodes", name, "between"), message)


def _yeses_needed(graph: Graph, asking: set[str]) -> dict[str, int]:
    """For each node, the approvals without whose yes it cannot succeed: one bit for each."""
    needs: dict[str, int] = {}
    own = {name: 1 << graph.position[name] for name in asking}
    for name in graph.depth:
        every: list[int] = []
        some: list[int] = []
        for edge in graph.edges_in[name]:
            bits = needs[edge.parent]
            if edge.handling:
                bits &= ~own.get(edge.parent, 0)
            elif edge.parent in graph.races:
                bits |= needs.get(edge.outcome, 0)
            (every if edge.option == "after" else some).append(bits)
        needs[name] = reduce(or_, every, reduce(and_, some) if some else 0) | own.get(name, 0)
    return needs
