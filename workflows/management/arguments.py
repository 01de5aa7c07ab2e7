"""Turns what was typed into values, with a message for what is not one."""

import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.utils.translation import gettext as _

from workflows import clock
from workflows.exceptions import InvalidInput
from workflows.graph import documents, durations, limits

Add = Callable[..., ArgumentParser]  # (name, function, summary): declares a subcommand
Options = dict[str, Any]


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
