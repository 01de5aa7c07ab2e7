"""Definitions and inputs as YAML or JSON files: reading them, finding a line, writing them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from workflows.exceptions import InvalidInput
from workflows.graph import limits, syntax
from workflows.graph.syntax import Place, Unreadable, dump
from workflows.graph.values import too_large, vet

__all__ = ["Source", "Unreadable", "dump", "read"]


@dataclass(frozen=True)
class Source:
    """What a file holds, and where."""

    data: Any
    _root: Callable[[], Place]

    def line_of(self, path: Sequence[str | int]) -> int:
        """The line, from 1, of a ``Problem.path``; for a missing option, that of its owner."""
        place = self._root()
        for key in path:
            if key not in place.within:
                break
            place = place.within[key]
        return place.line


def read(content: bytes | str, *, name: str = "", limit: int = limits.DEFINITION_BYTES) -> Source:
    """Read YAML or JSON; only JSON if ``name`` ends in ``.json``. Fractions become decimals.

    It is read as a definition, unless given the ``limit`` of a value, ``limits.VALUE_BYTES``.
    Raises ``Unreadable``, a ``DefinitionError`` that also has a ``line``.
    """
    try:
        raw = content.encode(errors="surrogatepass") if isinstance(content, str) else content
        if len(raw) > limit:
            raise too_large("the document", limit)
        data, root = _parse(_decode(raw), name, limit)
        return Source(vet(data, "the document", limit=limit), root)
    except InvalidInput as error:
        raise Unreadable(str(error)) from None


def _decode(raw: bytes) -> str:
    try:
        return raw.decode(json.detect_encoding(raw))  # as json.loads does: UTF-8, -16 or -32
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise Unreadable("this line is not UTF-8 text. Save the file as UTF-8.", line) from None


def _parse(text: str, name: str, limit: int) -> tuple[Any, Callable[[], Place]]:
    if not text.strip():
        raise Unreadable("the document is empty.")
    if text.lstrip().startswith("```"):
        raise Unreadable("this starts with a Markdown fence. Remove the lines with ```.", 1)
    try:
        return syntax.parse_json(text)
    except json.JSONDecodeError as error:
        if name.lower().endswith(".json"):
            raise syntax.explain_json(error) from None
    most_nodes = limits.NODES if limit == limits.DEFINITION_BYTES else None
    data, root = syntax.parse_yaml(text, limit, most_nodes)
    return data, lambda: root
