"""The validator, with the checks that need this project's handlers, models and form fields."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from workflows.authoring import fields, registry, subjects
from workflows.exceptions import Problem
from workflows.graph import validation
from workflows.graph.schema import Asking, Step
from workflows.graph.spelling import suggest
from workflows.graph.structure import Graph
from workflows.graph.validation.options import forms_of


def check(document: Any, *extra: Callable[[Graph], Iterable[Problem]]) -> Graph:
    """Return the document's graph, or raise ``DefinitionError`` with every problem."""
    return validation.check(document, _handlers, _fields, subjects.problems, *extra)


def _handlers(graph: Graph) -> Iterator[Problem]:
    named: list[tuple[tuple[str, ...], str | None]] = [(("on_end",), graph.header.on_end)]
    for name, node in graph.nodes.items():
        if isinstance(node, Step):
            options = ("handler", "resume", "compensate")
            named += [(("nodes", name, option), getattr(node, option)) for option in options]
        elif isinstance(node, Asking):
            named += [(("nodes", name), handler) for handler in node.calls]
    missing = [(path, name) for path, name in named if name and name not in registry.handlers]
    for count, (path, handler) in enumerate(missing):
        remedy = f'Register it with @workflows.handler("{handler}") in an app\'s workflows.py.'
        remedy = suggest(handler, registry.handlers if count < 20 else (), remedy)
        yield Problem(path, f'there is no handler "{handler}". {remedy}')


def _fields(graph: Graph) -> Iterator[Problem]:
    for path, declared in forms_of(graph):
        yield from fields.problems(declared, path)
