"""Where things are in a file, and the refusals that both formats share."""

import reprlib
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation

from workflows.exceptions import DefinitionError, Problem
from workflows.graph import limits

_DIGITS = 900


@dataclass(slots=True)
class Place:
    line: int
    within: dict[str | int, "Place"] = field(default_factory=dict)


class Unreadable(DefinitionError):
    """A file was refused before its meaning was looked at. ``line`` counts from 1."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__([Problem((), message)])
        self.line = line


def duplicate(key: str, line: int, first: Place) -> Unreadable:
    message = f'"{key}" is already given on line {first.line}. Remove or rename one of them.'
    return Unreadable(message, line)


def too_deep(line: int | None = None) -> Unreadable:
    message = f"this is nested deeper than the limit of {limits.VALUE_DEPTH} levels."
    return Unreadable(message, line)


def number(text: str, line: int | None = None) -> int | Decimal:
    try:
        if len(text) <= _DIGITS:
            return int(text) if text.lstrip("+-").isdigit() else Decimal(text)
    except InvalidOperation:
        pass
    raise Unreadable(f"the number {reprlib.repr(text)} is too large. Put it in quotes.", line)
