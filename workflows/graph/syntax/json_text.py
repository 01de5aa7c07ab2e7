"""JSON. Its parser keeps no lines, so they are worked out apart, and only when one is wanted."""

import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from workflows.graph.syntax.places import Place, Unreadable, duplicate, number, too_deep

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|\r\n?|[\n{}\[\],]|[^\s"{}\[\],:]+')


def parse(text: str) -> tuple[Any, Callable[[], Place]]:
    """Raises ``JSONDecodeError`` if this is not JSON, and ``Unreadable`` if it is bad JSON."""
    repeats = False

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal repeats
        found = dict(pairs)
        repeats = repeats or len(found) < len(pairs)
        return found

    try:
        data = json.loads(text, object_pairs_hook=mapping, parse_float=number, parse_int=number)
    except RecursionError:
        raise too_deep() from None
    root = cache(lambda: _locate(text))
    if repeats:
        root()  # finds the key, and raises
    return data, root


def explain(error: json.JSONDecodeError) -> Unreadable:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("//", "/*", "#")):
        remedy = "JSON has no comments. Remove them, or use YAML."
    elif re.match(r",\s*[}\]]", rest) or (before.endswith(",") and rest.startswith(("}", "]"))):
        remedy = "Remove the comma after the last entry."
    elif re.search(r"\d,$", before[-2:]) and rest[:1].isdigit():
        remedy = "Write numbers like 1500.00, with no comma."
    elif rest.startswith(("'", "\u201c", "\u201d")):
        remedy = 'Use straight double quotes (").'
    elif "escape" in error.msg:
        remedy = "Write a backslash as \\\\."
    elif not rest.strip():
        remedy = "The file ends too soon."
    else:
        remedy = f"Found {rest[0]!r}."
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    return Unreadable(f"this is not JSON: {cause} at column {error.colno}. {remedy}", error.lineno)


def _locate(text: str) -> Place:
    """Walks text that is known to be JSON."""
    line, root = 1, Place(1)
    open_: list[tuple[str, Place]] = []
    place: Place | None = root  # of the value that comes next; none between entries
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token[0] in "\r\n":
            line += 1
        elif token in "}]":
            open_.pop()
        elif token == ",":
            place = None
        elif place is None and open_[-1][0] == "{":
            key, within = json.loads(token), open_[-1][1].within
            if key in within:
                raise duplicate(key, line, within[key])
            place = within[key] = Place(line)
        else:
            if place is None:
                within = open_[-1][1].within
                place = within[len(within)] = Place(line)
            if token in "{[":
                open_.append((token, place))
                place = None
    return root
