"""Reads a document into the schema, keeping as much as it can so that later checks still run."""

import reprlib
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from workflows.exceptions import DefinitionError, InvalidInput, Problem
from workflows.graph import limits
from workflows.graph.schema import NODE_TYPES, FormField, Header, Node, Options, Subject
from workflows.graph.spelling import suggest
from workflows.graph.structure import Graph
from workflows.graph.values import vet

Path = tuple[str | int, ...]
Model = TypeVar("Model", bound=Options)


def read(document: Any) -> tuple[Graph, list[Problem]]:
    if not isinstance(document, Mapping):
        raise DefinitionError([Problem((), "a definition is a mapping with a name and nodes.")])
    given = document.get("nodes")
    if isinstance(given, Mapping) and len(given) > limits.NODES:
        message = f"there are {len(given):,} nodes, but the limit is {limits.NODES:,}."
        raise DefinitionError([Problem(("nodes",), message)])
    try:
        document = vet(_seconds(document), "The definition", limit=limits.DEFINITION_BYTES)
    except InvalidInput as error:
        raise DefinitionError([Problem((), str(error))]) from None

    problems: list[Problem] = []
    document.pop("$schema", None)
    given = document.pop("nodes", None)
    header = _salvage(Header, document, (), problems) or Header(name="unnamed")
    if not given or not isinstance(given, dict):
        message = "a workflow needs nodes: a mapping from each node's name to its options."
        return Graph(header, {}), [*problems, Problem(("nodes",), message)]
    nodes = {name: _node(name, options, problems) for name, options in given.items()}
    return Graph(header, nodes), problems


def _seconds(value: Any, depth: int = 0) -> Any:
    """Python callers may give a node's durations as timedeltas, which are not storable."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    most = limits.NODES if depth == 1 else 50
    if isinstance(value, Mapping) and depth < 3 and len(value) <= most:
        return {key: _seconds(each, depth + 1) for key, each in value.items()}
    return value


def _node(name: str, options: Any, problems: list[Problem]) -> Node:
    path = ("nodes", name)
    if not name.strip() or len(name) > limits.NAME or set(name) & set(":[]"):
        rule = f'a name has 1 to {limits.NAME} characters, and no ":", "[" or "]".'
        problems.append(Problem(path, rule))
    if not isinstance(options, dict):
        problems.append(Problem(path, "a node is a mapping of options, as in {handler: app.pay}."))
        return Node()
    kind = options.get("type", "step")
    if not isinstance(kind, str) or kind not in NODE_TYPES:
        message = f'there is no node type "{kind}". {suggest(kind, NODE_TYPES)}'
        problems.append(Problem((*path, "type"), message))
    elif "type" not in options and "handler" not in options and (meant := _meant(options)):
        message = f"these options are not a step's. Add `type: {meant}`."
        problems.append(Problem((*path, "type"), message))
    elif node := _salvage(NODE_TYPES[kind], options, path, problems):
        return node
    edges = {key: options[key] for key in ("after", "merge") if key in options}
    return _salvage(Node, edges, path, []) or Node()


def _meant(options: dict[str, Any]) -> str | None:
    """The type of a node whose author left it out."""
    fitting = (
        kind for kind, node in NODE_TYPES.items() if options.keys() <= set(node.model_fields)
    )
    kind = next(fitting, None)
    return None if kind == "step" else kind


def _salvage(
    model: type[Model], options: dict[str, Any], path: Path, problems: list[Problem]
) -> Model | None:
    """Validate ``options``; failing that, note why, and try without the options at fault."""
    try:
        return model.model_validate(options)
    except ValidationError as failure:
        errors = failure.errors()
    problems += _explain(model, errors, path)
    faulty = {error["loc"][0] for error in errors}
    try:
        return model.model_validate({k: v for k, v in options.items() if k not in faulty})
    except ValidationError:
        return None


def _explain(model: type[Options], errors: list[ErrorDetails], path: Path) -> Iterator[Problem]:
    for error in errors:
        where = error["loc"]
        if error["type"] == "extra_forbidden":
            owner = model if len(where) == 1 else Subject if where[0] == "subject" else FormField
            known = [*owner.model_fields, *(["nodes"] if owner is Header else [])]
            message = f'there is no option "{where[-1]}" here. {suggest(where[-1], known)}'
        elif error["type"] == "missing":
            message = "this option is required. Add it."
        elif error["type"] == "too_short":
            message = "this option is empty. Give it at least one entry."
        elif error["type"] == "too_long":
            message = f"has more than the limit of {error['ctx']['max_length']:,} entries."
        elif error["type"] == "string_too_long":
            message = f"is longer than the limit of {error['ctx']['max_length']:,} characters."
        elif error["type"] == "value_error":
            message = str(error["ctx"]["error"])
        else:
            expected = error["msg"].removeprefix("Input should be ").split(" or instance of")[0]
            expected = expected.replace("valid dictionary", "mapping")
            message = f"expected {expected}, but got {reprlib.repr(error['input'])}."
        yield Problem((*path, *where), message)
