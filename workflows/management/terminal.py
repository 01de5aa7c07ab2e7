"""All that the commands print passes through here, so that users' text cannot steer a terminal."""

import json
import re
from collections.abc import Callable
from typing import Any

from django.core.management.base import BaseCommand
from tqdm import tqdm

from workflows.graph.values import as_text

# Control characters but tab and newline, what reorders text, and what cannot be encoded.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)"
)


def printable(text: str) -> str:
    """Spell unsafe characters as JSON would, so that JSON keeps its meaning."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def one_line(text: str) -> str:
    """Also keep the text from forging a line of ours."""
    return printable(text).replace("\r", "\\r").replace("\n", "\\n")


def as_json(value: Any, indent: int | None = None) -> str:
    return printable(json.dumps(value, ensure_ascii=False, indent=indent, default=as_text))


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
