"""Expressions: Python's syntax over a run's data, where every doubt is an error, never false."""

import ast
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

import simpleeval

from workflows.graph import durations, limits
from workflows.graph.references import Account, StoredFile, Username
from workflows.graph.values import as_text, scrub

Reading = tuple[str, str | None]  # a variable, and its field; None for all of it

VARIABLES = ("input", "subject", "results", "requester", "item")
CONSTANTS = {"true": True, "false": False, "null": None}
PLACEHOLDER = re.compile(rf"\{{((?:{'|'.join(VARIABLES)})\b[^{{}}]*)\}}")
_LOOKUPS = (ast.Attribute, ast.Subscript)
_IDENTITY: dict[type, ast.cmpop] = {ast.Eq: ast.Is(), ast.NotEq: ast.IsNot()}


class ExpressionError(Exception):
    pass


def _exact(value: Any) -> Any:
    if isinstance(value, Account):
        return Username.of(value)
    return Decimal(repr(value)) if isinstance(value, float) else value


def _kind(value: Any) -> str:
    kinds = {
        bool: "true or false",
        int | float | Decimal: "a number",
        str | Account: "text",
        StoredFile: "a file",
    }
    if isinstance(value, datetime) and value.tzinfo is None:
        return "a datetime with no time zone"
    known = (name for kind, name in kinds.items() if isinstance(value, kind))
    return "an empty value" if value is None else next(known, f"a {type(value).__name__}")


def _boolean(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ExpressionError(f"expected true or false, but got {_kind(value)}")
    return value


def _alike(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def checked(left: Any, right: Any) -> bool:
        if _kind(left) != _kind(right):
            raise ExpressionError(f"cannot compare {_kind(left)} with {_kind(right)}")
        return compare(_exact(left), _exact(right))

    return checked


def _contains(item: Any, within: Any) -> bool:
    if isinstance(within, str):
        return item in within
    if isinstance(within, Mapping) and isinstance(item, str):
        return item in within
    return any([_alike(operator.eq)(item, each) for each in within])  # noqa: C419


def _decimal(value: Any) -> Decimal:
    if isinstance(value, str | int | Decimal) and not isinstance(value, bool):
        with suppress(ArithmeticError):
            if (number := Decimal(value)).is_finite():
                return number
    raise ExpressionError(f"{value!r:.80} is not a number")


def _floor_divide(left: Decimal, right: Decimal) -> Decimal:
    """As Python's integers do. Its decimals round towards zero instead."""
    quotient, rest = divmod(left, right)
    return quotient - 1 if rest * right < 0 else quotient


def _numeric(calculate: Callable[[Decimal, Decimal], Decimal]) -> Callable[[Any, Any], Any]:
    def checked(left: Any, right: Any) -> Any:
        if {_kind(left), _kind(right)} != {"a number"}:
            raise ExpressionError(f"cannot calculate with {_kind(left)} and {_kind(right)}")
        result = calculate(Decimal(left), Decimal(right))
        whole = isinstance(left, int) and isinstance(right, int) and result.adjusted() < 28
        return int(result) if whole and result == int(result) else result

    return checked


def _over_list(function: Callable[[Any], Any], each: Callable[[Any], Any]) -> Callable[..., Any]:
    def call(*values: Any) -> Any:
        items: Iterable[Any] = values[0] if len(values) == 1 else values
        return function([each(item) for item in items])

    return call


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "len": len,
    "abs": abs,
    "min": _over_list(min, _exact),
    "max": _over_list(max, _exact),
    "sum": _over_list(sum, _exact),
    "any": _over_list(any, _boolean),
    "all": _over_list(all, _boolean),
    "str": as_text,
    "lower": str.lower,
    "decimal": _decimal,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "duration": durations.parse,
}
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: simpleeval.safe_add,
    ast.Sub: operator.sub,
    ast.Mult: _numeric(operator.mul),
    ast.Div: _numeric(operator.truediv),
    ast.FloorDiv: _numeric(_floor_divide),
    ast.Mod: _numeric(lambda left, right: left - right * _floor_divide(left, right)),
    ast.USub: operator.neg,
    ast.Not: lambda value: not _boolean(value),
    ast.Eq: _alike(operator.eq),
    ast.NotEq: _alike(operator.ne),
    ast.Lt: _alike(operator.lt),
    ast.LtE: _alike(operator.le),
    ast.Gt: _alike(operator.gt),
    ast.GtE: _alike(operator.ge),
    ast.In: _contains,
    ast.NotIn: lambda item, within: not _contains(item, within),
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}


class _Evaluator(simpleeval.EvalWithCompoundTypes):  # type: ignore[misc]
    names: dict[str, Any]
    _iterations = 0

    def _eval(self, node: ast.AST) -> Any:
        return _exact(self.nodes[type(node)](node))

    def _eval_attribute(self, node: ast.Attribute) -> Any:
        return self._look_up(node, node.attr)

    def _eval_subscript(self, node: ast.Subscript) -> Any:
        return self._look_up(node, self._eval(node.slice))

    def _look_up(self, node: ast.Attribute | ast.Subscript, key: Any) -> Any:
        within = self._eval(node.value)
        try:
            return within[key]
        except (LookupError, TypeError):
            raise ExpressionError(f"{ast.unparse(node)} is missing") from None

    def _eval_boolop(self, node: ast.BoolOp) -> bool:
        combine = all if isinstance(node.op, ast.And) else any
        return combine(_boolean(self._eval(value)) for value in node.values)

    def _eval_ifexp(self, node: ast.IfExp) -> Any:
        return self._eval(node.body if _boolean(self._eval(node.test)) else node.orelse)

    def _eval_comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> list[Any]:
        outer = self.names
        self.names = dict(outer)
        try:
            return [self._eval(node.elt) for _ in self._iterate(node.generators)]
        finally:
            self.names = outer

    def _iterate(self, loops: list[ast.comprehension]) -> Iterator[None]:
        """Yields once for each combination that passes the filters, with its names assigned."""
        if not loops:
            yield
            return
        loop, *inner = loops
        for value in self._eval(loop.iter):
            self._iterations += 1
            if self._iterations > limits.ITERATIONS:
                raise ExpressionError(f"it is limited to {limits.ITERATIONS:,} iterations")
            self._assign(loop.target, value)
            if all(_boolean(self._eval(test)) for test in loop.ifs):
                yield from self._iterate(inner)

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.names[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            for part, each in zip(target.elts, value, strict=True):
                self._assign(part, each)
        else:
            raise ExpressionError(f"cannot assign to {ast.unparse(target)}")


def is_null(node: ast.AST) -> bool:
    return getattr(node, "id", "") == "null" or getattr(node, "value", "") is None


@lru_cache(maxsize=4096)
def parse(source: str) -> ast.expr:
    """Raises ``SyntaxError``, and on absurd nesting ``RecursionError`` or ``MemoryError``."""
    # Brackets let it span lines. Trying two kinds keeps "a) or (b" from closing them.
    if getattr(ast.parse(f"[{source}\n]", mode="eval").body, "elts", None) == []:
        raise SyntaxError("it is empty")
    source = f"({source.strip()}\n)"
    tree = ast.parse(source, mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, float):
            node.value = Decimal(str(ast.get_source_segment(source, node)))  # type: ignore[assignment]
        elif isinstance(node, ast.Compare):
            if len(node.ops) == 1 and is_null(node.left) and type(node.ops[0]) in _IDENTITY:
                node.left, node.comparators = node.comparators[0], [node.left]
            # Only a written null may be compared with a value of another kind.
            if is_null(node.comparators[-1]):
                node.ops[-1] = _IDENTITY.get(type(node.ops[-1]), node.ops[-1])
    return tree


def key_of(part: ast.AST) -> str | None:
    """The ``key`` of ``x.key`` or ``x["key"]``."""
    if isinstance(part, ast.Attribute):
        return part.attr
    key = getattr(part.slice, "value", None) if isinstance(part, ast.Subscript) else None
    return key if isinstance(key, str) else None


@lru_cache(maxsize=4096)
def readings(source: str) -> frozenset[Reading]:
    """What the expression reads."""
    parts = list(ast.walk(parse(source)))
    keys = {part.value: key_of(part) for part in parts if isinstance(part, _LOOKUPS)}
    names = (part for part in parts if isinstance(part, ast.Name) and part.id in VARIABLES)
    return frozenset((name.id, keys.get(name)) for name in names)


def evaluate(source: str, scope: Mapping[str, Any]) -> Any:
    evaluator = _Evaluator(OPERATORS, dict(FUNCTIONS), {**CONSTANTS, **scope})
    try:
        return evaluator.eval(source, previously_parsed=parse(source))
    except Exception as error:
        reason = "the arithmetic is impossible" if isinstance(error, ArithmeticError) else error
        raise ExpressionError(scrub(f'cannot evaluate "{source}": {reason}')) from error


def holds(source: str, scope: Mapping[str, Any]) -> bool:
    value = evaluate(source, scope)
    if not isinstance(value, bool):
        raise ExpressionError(f'"{source}" must be true or false, but it is {_kind(value)}')
    return value


def placeholders(text: str) -> Iterator[str]:
    return (match[1] for match in PLACEHOLDER.finditer(text))


def fill(text: str, scope: Mapping[str, Any]) -> str:
    """Fill a title's placeholders. One that has no value stays as written, in plain sight."""

    def value(match: re.Match[str]) -> str:
        try:
            found = evaluate(match[1], scope)
        except ExpressionError:
            return match[0]
        if isinstance(found, list):
            return ", ".join(map(as_text, found))
        return "" if found is None else as_text(found)

    return scrub(PLACEHOLDER.sub(value, text))
