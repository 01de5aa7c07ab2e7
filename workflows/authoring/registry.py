"""The handlers and workflows that this process's code has defined. Nothing stored is imported."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from workflows.authoring.context import Context
from workflows.exceptions import DefinitionError, Problem
from workflows.graph.structure import Graph
from workflows.graph.values import vet_text

Handler = Callable[[Context], Any]
H = TypeVar("H", bound=Handler)


class Defined(Protocol):
    """A workflow that is written in Python."""

    @property
    def document(self) -> dict[str, Any]: ...
    @property
    def graph(self) -> Graph: ...


handlers: dict[str, Handler] = {}
workflows: dict[str, Defined] = {}


def handler(name: str) -> Callable[[H], H]:
    """Register a function under the name by which documents refer to it.

    Raises ``DefinitionError`` if another function has that name.
    """
    vet_text(name, 'The name in @handler("app.name")')

    def register(function: H) -> H:
        if name in handlers and _origin(handlers[name]) != _origin(function):
            message = f'the handler "{name}" is already {_origin(handlers[name])}. Rename one.'
            raise DefinitionError([Problem((), message)])
        handlers[name] = function
        return function

    return register


def _origin(function: Handler) -> str:
    return f"{function.__module__}.{getattr(function, '__qualname__', function)}"
