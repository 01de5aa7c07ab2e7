"""Races that make no sense, or that would be a way round an approval."""

from collections.abc import Container, Iterator
from itertools import permutations

from workflows.exceptions import Problem
from workflows.graph.schema import Race
from workflows.graph.statuses import Status
from workflows.graph.structure import Edge, Graph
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
    asking = family.asking(graph) if graph.races else ()
    if not asking:
        return
    unconditional = _unconditional(family, graph)
    for name, race in graph.races.items():
        if Status.FAILED in race.tolerate and not graph.members[name].keys().isdisjoint(asking):
            message = "a failure would let the run go on without a yes. Do not tolerate it."
            yield Problem(("nodes", name, "tolerate"), message)
        contenders = graph.parents(name)
        for one, other in permutations(contenders, 2) if race.need < len(contenders) else ():
            is_asked = any(each in asking for each in _own_way(graph, one, other))
            if is_asked and not _needs_a_yes(graph, _own_way(graph, other, one), unconditional):
                yield from _unnamed_winners(graph, name, one, other)
                break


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


def _own_way(graph: Graph, contender: str, rival: str) -> list[str]:
    """The nodes that lead to a contender but not to its rival, in order, and then itself."""
    found, todo = {contender}, [contender]
    while todo:
        for parent in graph.parents(todo.pop()):
            if not (parent in found or parent == rival or graph.is_upstream(parent, of=rival)):
                found.add(parent)
                todo.append(parent)
    return sorted(found, key=graph.depth.__getitem__)


def _needs_a_yes(graph: Graph, way: list[str], asking: Container[str]) -> bool:
    """Whether the last of these nodes cannot succeed without a yes in one of them."""
    behind_a_yes: set[str] = set()

    def carries_a_yes(edge: Edge) -> bool:
        if edge.parent in behind_a_yes:
            return True
        if edge.parent in graph.races and (edge.outcome in own or edge.outcome in behind_a_yes):
            return True
        lets_a_waiver_by = edge.option != "between" and not edge.outcome
        may_be_waived = graph.nodes[edge.parent].when and lets_a_waiver_by
        return edge.parent in own and not (edge.handling or may_be_waived)

    own = {name for name in way if name in asking}
    for name in way:
        every = [edge for edge in graph.edges_in[name] if edge.option == "after"]
        some = [edge for edge in graph.edges_in[name] if edge.option != "after"]
        if any(map(carries_a_yes, every)) or (some and all(map(carries_a_yes, some))):
            behind_a_yes.add(name)
    return way[-1] in behind_a_yes or way[-1] in own


def _unconditional(family: Family, graph: Graph, outer: tuple[Graph, ...] = ()) -> set[str]:
    """The nodes that succeed only with a yes. An unknown sub-workflow is taken to be one."""
    known, found = family.children(graph), set(graph.approvals)
    for name in graph.children:
        child = known.get(name)
        if child is None or (child not in outer and _always_asks(family, child, (*outer, graph))):
            found.add(name)
    return found


def _always_asks(family: Family, graph: Graph, outer: tuple[Graph, ...]) -> bool:
    certain: set[str] = set()
    for name in graph.depth:
        edges = graph.edges_in[name]
        is_reached = all(edge.parent in certain and not edge.outcome for edge in edges)
        if is_reached and not (graph.nodes[name].tolerate or name in graph.racing):
            certain.add(name)
    asking = _unconditional(family, graph, outer)
    return any(not graph.nodes[name].when for name in certain & asking)
