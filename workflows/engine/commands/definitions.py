from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from graphlib import CycleError
from typing import Any

from django.utils.translation import gettext as _

from workflows.authoring import checking, registry
from workflows.db.transactions import atomically
from workflows.engine.core import versions
from workflows.exceptions import Conflict, DefinitionError, Problem
from workflows.graph.spelling import suggest
from workflows.graph.structure import Graph
from workflows.graph.validation import family_problems, ways_round_children
from workflows.graph.validation.safety import Family
from workflows.models import DefinitionVersion


def publish(document: Mapping[str, Any], *, user: Any = None) -> DefinitionVersion:
    """Check a document, and make it the version on which new runs start.

    The same content is the same version, and live runs stay on theirs. ``user`` is recorded.
    Raises ``DefinitionError`` with every problem, or ``Conflict`` if code defines the name.
    """
    graph = validate(document)
    if graph.name in registry.workflows:
        message = _('"%s" is defined in Python. Change it there, or publish under another name.')
        raise Conflict(message % graph.name, code="defined_in_code")
    return atomically(lambda: versions.store(graph, user))


def validate(document: Any) -> Graph:
    """All that ``publish`` checks, with nothing stored. Raises ``DefinitionError``."""
    return checking.check(document, _children, _parents)


def publish_code() -> None:
    """Store the workflows that this process defines in Python, so that pages can list them."""
    for workflow in registry.workflows.values():
        atomically(partial(versions.store, workflow.graph, None))


def graph_in_code(name: str) -> Graph | None:
    """``None`` too for one that is not valid, which has a report of its own."""
    with suppress(KeyError, DefinitionError):
        return registry.workflows[name].graph
    return None


def _children(graph: Graph) -> Iterator[Problem]:
    known = {graph.name, *versions.names()} if graph.children else set()
    for name, node in graph.children.items():
        if node.workflow not in known:
            remedy = suggest(node.workflow, known, "Publish it first.")
            message = f'there is no workflow "{node.workflow}". {remedy}'
            yield Problem(("nodes", name, "workflow"), message)
    if graph.children:
        with suppress(CycleError):  # which has been reported
            yield from family_problems(graph, _current)


def _parents(graph: Graph) -> Iterator[Problem]:
    """When a workflow gains its first approval, one that runs it may have a way round that."""
    if not Family(graph, _current).asking(graph):
        return
    before = versions.published_graph(graph.name)
    if before is None or Family(before, _current).asking(before):
        return

    def with_this(name: str) -> Graph | None:
        return graph if name == graph.name else _current(name)

    for parent in filter(None, map(_current, sorted(set(versions.names()) - {graph.name}))):
        known = set(ways_round_children(Family(parent, _current)))
        for problem in ways_round_children(Family(parent, with_this)):
            if problem not in known:
                message = f'first correct "{parent.name}", which runs this workflow: {problem}'
                yield Problem(("name",), message)


def _current(name: str) -> Graph | None:
    return graph_in_code(name) if name in registry.workflows else versions.published_graph(name)
