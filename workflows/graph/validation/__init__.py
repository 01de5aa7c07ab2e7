"""Checks a definition whole, so that every problem is reported at once. Nothing is run."""

from collections.abc import Callable, Iterable
from graphlib import CycleError
from typing import Any

from workflows.exceptions import DefinitionError, Problem
from workflows.graph.expressions import readings
from workflows.graph.structure import Graph
from workflows.graph.validation import options, races, references, safety, shape
from workflows.graph.validation.safety import Family, Find


def family_problems(graph: Graph, find: Find = lambda name: None) -> list[Problem]:
    """Those that can depend on what the graph's sub-workflows hold."""
    family = Family(graph, find)
    return [*safety.missing_redo(family), *safety.ways_back(family), *ways_round_children(family)]


def ways_round_children(family: Family) -> list[Problem]:
    """Those that can arise when a sub-workflow gains an approval."""
    return [*safety.skipped_approvals(family), *races.ways_round_approvals(family)]


def warnings(graph: Graph) -> list[Problem]:
    """What is allowed in a checked graph, but is seldom meant."""
    found = []
    for name, node in graph.approvals.items():
        for (option, *_rest), source in references.expressions_of(node):
            read = {variable for variable, _field in readings(source)}
            if "item" in read and node.for_each:
                read |= {variable for variable, _field in readings(node.for_each)}
            if option in ("quorum", "timeout") and "input" in read:
                message = f"the requester's own input sets this {option}. Check that they may."
                found.append(Problem(("nodes", name, option), message))
    return found


def check(document: Any, *extra: Callable[[Graph], Iterable[Problem]]) -> Graph:
    """Return the document's graph, or raise ``DefinitionError``.

    ``extra`` are the checks that need more than the document, such as which handlers exist.
    """
    graph, problems = shape.read(document)
    found = [*options.problems(graph), *options.unknown_edges(graph), *races.problems(graph)]
    try:
        graph.depth  # noqa: B018
    except CycleError as error:
        cycle = error.args[1]
        message = f"these nodes form a cycle: {' → '.join(cycle)}. Remove one of the edges."
        found += [Problem(("nodes", cycle[0]), message), *references.problems(graph, cyclic=True)]
    else:
        found += [
            *safety.ways_round_approvals(graph),
            *family_problems(graph),
            *references.problems(graph),
        ]
    for more in extra:
        found += more(graph)
    # An option of the wrong shape was left out above; do not report it again as missing.
    places = {problem.path[:3] for problem in problems}
    problems += [problem for problem in found if problem.path[:3] not in places]
    if problems:
        raise DefinitionError(dict.fromkeys(problems))
    return graph
