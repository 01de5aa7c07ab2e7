"""What is typed at a command, read with a message for each mistake; and what it prints.

All output passes through here, so that users' text cannot steer a terminal.
"""

import json
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.core.management.base import BaseCommand
from django.utils.translation import gettext as _
from tqdm import tqdm

from workflows import clock
from workflows.exceptions import InvalidInput
from workflows.graph import documents, durations, limits, values

# Control characters but tab and newline, what reorders text, and what cannot be encoded.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)"
)

Add = Callable[..., ArgumentParser]  # (name, function, summary): declares a subcommand
Options = dict[str, Any]


def printable(text: str) -> str:
    """Spell unsafe characters as JSON would, so that JSON keeps its meaning."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def one_line(text: str) -> str:
    """Also keep the text from forging a line of ours."""
    return printable(text).replace("\r", "\\r").replace("\n", "\\n")


def as_json(value: Any, indent: int | None = None) -> str:
    return printable(json.dumps(value, ensure_ascii=False, indent=indent, default=values.as_json))


class Terminal:
    """Answers go to standard output; notes and progress go to standard error."""

    def __init__(self, command: BaseCommand, *, json: bool, verbosity: int) -> None:
        self.command = command
        self.json = json
        self.verbosity = verbosity

    def say(self, text: str = "", style: Callable[[str], str] = str) -> None:
        self.command.stdout.write(style(one_line(text)))

    def data(self, value: Any) -> None:
        self.command.stdout.write(as_json(value, indent=2))

    def answer(self, value: Any, *lines: str) -> None:
        """Print the value under ``--json``, and otherwise the lines."""
        if self.json:
            self.data(value)
        else:
            for line in lines:
                self.say(line)

    def note(self, text: str | None) -> None:
        if text and self.verbosity:
            self.command.stderr.write(one_line(text), style_func=str)

    def progress(self, total: int, unit: str, *, hide: bool = False) -> "tqdm[Any]":
        """Drawn only if standard error is a terminal."""
        hide = hide or not self.verbosity
        return tqdm(total=total, unit=f" {unit}", disable=hide or None, leave=False)


def duration(text: str) -> timedelta:
    """A unit is required: ``--older-than 90`` must not be taken for 90 seconds."""
    try:
        return durations.parse(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def moment(text: str) -> datetime:
    try:
        given = datetime.fromisoformat(text)
        if not 1900 < given.year < 9000:  # a change of time zone could overflow
            raise ValueError(text)
    except ValueError:
        message = _('%r is not a date. Write it like "2027-01-31" or "2027-01-31T09:00+01:00".')
        raise ArgumentTypeError(message % text) from None
    return clock.storable(given)


def read_file(path: str, limit: int) -> documents.Source:
    """``-`` is standard input. Raises ``OSError`` or ``documents.Unreadable``."""
    if path == "-":
        return documents.read(sys.stdin.buffer.read(limit + 1), limit=limit)
    with open(path, "rb") as file:
        return documents.read(file.read(limit + 1), name=path, limit=limit)


def read_value(path: str) -> documents.Source:
    """A run's input, or an event's data."""
    try:
        return read_file(path, limits.VALUE_BYTES)
    except documents.Unreadable as error:
        raise InvalidInput(f"{where(path, error.line)}: {error}") from None


def where(path: str, line: int | None) -> str:
    """As compilers write it, so that editors and terminals link to the line."""
    name = "<stdin>" if path == "-" else path
    return f"{name}:{line}" if line else name
