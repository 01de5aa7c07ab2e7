"""Expressions that do not parse, or that name something which will not be there."""

import ast
from collections.abc import Iterator
from functools import lru_cache

from workflows.exceptions import Problem
from workflows.graph import expressions, limits
from workflows.graph.durations import Computed
from workflows.graph.schema import Approval, Child, Choice, Node, Task
from workflows.graph.spelling import suggest
from workflows.graph.structure import Graph
from workflows.people.principals import Kind

_SYNTAX = (
    *expressions.OPERATORS,
    *(ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Load, ast.Store),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.And, ast.Or, ast.Compare, ast.IfExp),
    *(ast.List, ast.Tuple, ast.Dict, ast.ListComp, ast.GeneratorExp, ast.comprehension),
)


def problems(graph: Graph, *, cyclic: bool = False) -> Iterator[Problem]:
    for option in ("title", "description"):
        for source in expressions.placeholders(getattr(graph.header, option)):
            for message in _faults(source, graph, None, ()):
                yield Problem((option,), message)
    for name, node in graph.nodes.items():
        for path, source in expressions_of(node):
            own = _own_variables(node, path[0])
            for message in _faults(source, graph, name, own, cyclic=cyclic):
                yield Problem(("nodes", name, *path), message)


def _own_variables(node: Node, option: str) -> tuple[str, ...]:
    """Those that only some options of some nodes have."""
    if getattr(node, "for_each", None) and option not in ("when", "for_each"):
        return ("item",)
    if node.is_loop:
        return {"input": ("previous",), "repeat_until": ("result", "previous")}.get(option, ())
    return ()


def expressions_of(node: Node) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each with its place within the node."""
    for option in ("when", "for_each", "key", "until", "repeat_until"):
        if source := getattr(node, option, None):
            yield (option,), source
    for option in ("timeout", "due", "delay", "quorum"):
        if isinstance(given := getattr(node, option, None), Computed):
            yield (option,), given.source
    for option in ("title", "description"):
        for source in expressions.placeholders(getattr(node, option, "")):
            yield (option,), source
    match node:
        case Choice():
            yield from ((("cases", name), source) for name, source in node.cases.items())
        case Child():
            yield from ((("input", name), source) for name, source in node.input.items())
        case Approval() | Task():
            for name, field in node.fields.items():
                if field.initial:
                    yield ("fields", name, "initial"), field.initial
            for option, people in node.people.items():
                sources = (each.value for each in people if each.kind == Kind.EXPRESSION)
                yield from (((option,), source) for source in sources)


@lru_cache(maxsize=128)
def resting_on_values(graph: Graph) -> list[str]:
    """The nodes that decide, that show people the values, or whose options read the subject."""

    def reads_subject(node: Node) -> bool:
        sources = (source for place, source in expressions_of(node) if place != ("title",))
        return any("subject" in dict(expressions.readings(source)) for source in sources)

    return [
        name
        for name, node in graph.nodes.items()
        if node.decides or node.asks_people or name in graph.windows or reads_subject(node)
    ]


def _faults(
    source: str, graph: Graph, name: str | None, own: tuple[str, ...], *, cyclic: bool = False
) -> Iterator[str]:
    if len(source) > limits.EXPRESSION:
        yield f"is longer than the limit of {limits.EXPRESSION:,} characters."
        return
    try:
        parts = list(ast.walk(expressions.parse(source)))
    except (SyntaxError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", "it is nested too deeply")
        yield f'"{source}" does not parse: {reason}. Expressions use Python\'s syntax.'
        return
    local = [p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)]
    absent = {"item": True, "subject": not graph.header.subject, "results": not name}
    variables = [*(each for each in expressions.VARIABLES if not absent.get(each)), *own]
    known = [*variables, *local, *expressions.CONSTANTS, *expressions.FUNCTIONS]
    for part in parts:
        if not isinstance(part, _SYNTAX):
            yield f'"{source}" uses syntax ({type(part).__name__}) that expressions do not have.'
        elif isinstance(part, ast.Name) and part.id not in known:
            yield f'there is no "{part.id}" here. {suggest(part.id, variables)}'
        elif (
            isinstance(part, ast.Call) and getattr(part.func, "id", "") not in expressions.FUNCTIONS
        ):
            yield f"only these can be called: {', '.join(expressions.FUNCTIONS)}."
        elif isinstance(part, ast.Compare):
            for test, other in zip(part.ops, part.comparators, strict=True):
                if isinstance(test, ast.Is | ast.IsNot) and not expressions.is_null(other):
                    yield "`is` compares only with null. Use `==`."
        elif isinstance(part, ast.Attribute | ast.Subscript):
            key = expressions.key_of(part)
            if isinstance(part.value, ast.Name) and key is not None:
                yield from _unknown_key(part.value.id, key, graph, None if cyclic else name)


def _unknown_key(variable: str, key: str, graph: Graph, name: str | None) -> Iterator[str]:
    subject = graph.header.subject
    declared = {"input": graph.header.input, "subject": subject.fields if subject else None}
    if (fields := declared.get(variable)) is not None and key not in fields:
        yield f'the {variable} has no field "{key}". {suggest(key, fields, "Declare it.")}'
    elif variable == "results" and key not in graph.nodes:
        yield f'there is no node "{key}". {suggest(key, graph.nodes, "Add it.")}'
    elif variable == "results" and name and not graph.is_upstream(key, of=name):
        yield f'"{key}" is not upstream of this node. Add it to `after`.'
