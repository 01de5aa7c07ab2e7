"""Definitions and inputs as YAML or JSON files: reading them, finding a line, writing them.

YAML has the values of version 1.2: ``no`` and ``on`` are words. libyaml only splits the text into
events. Values are built here, so that a limit stops the reading at once and so that nothing passes
as something else: keys are always text, and so is a number that JSON would not write, such as
``007``. JSON's parser keeps no lines, so they are worked out apart, and only when one is wanted.
"""

import json
import re
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any

import yaml

from workflows.exceptions import DefinitionError, InvalidInput, Problem
from workflows.graph import limits
from workflows.graph.values import too_large, vet

_DIGITS = 900


_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|\r\n?|[\n{}\[\],]|[^\s"{}\[\],:]+')


_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\Z")
_WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_TAGS = (None, "!", *(f"tag:yaml.org,2002:{kind}" for kind in ("str", "map", "seq")))
_DEPTH: dict[type, int] = {
    **dict.fromkeys([yaml.SequenceStartEvent, yaml.MappingStartEvent], 1),
    **dict.fromkeys([yaml.SequenceEndEvent, yaml.MappingEndEvent], -1),
}
# As pasted from a web page, these look like indentation or the gap after a colon, and are not.
_FALSE_SPACE = re.compile(r"(?:-|[\w-]+:)?[\xa0\u3000]")
_RETYPE = "this line has a no-break or wide space where YAML needs a plain one. Retype it."
_COMMA = 'has no value. Between { and }, a comma ends a value: write 1500.00, or "a, b" in quotes.'

__all__ = ["Source", "Unreadable", "dump", "read"]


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


def parse_json(text: str) -> tuple[Any, Callable[[], Place]]:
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
    root = cache(lambda: _locate_in_json(text))
    if repeats:
        root()  # finds the key, and raises
    return data, root


def explain_json(error: json.JSONDecodeError) -> Unreadable:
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


def _locate_in_json(text: str) -> Place:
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


def parse_yaml(text: str, limit: int, most_nodes: int | None) -> tuple[Any, Place]:
    """Raises ``Unreadable``."""
    try:
        _skim(text, most_nodes)
        return _Reader(text, limit).document()
    except yaml.MarkedYAMLError as error:
        raise _explain_yaml(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Unreadable("this line holds a control character. Remove it.", line) from None


def _skim(text: str, most_nodes: int | None) -> None:
    """Refuses what is too deep or has too many nodes, in a fifth of the time that reading takes."""
    depth, key, entries = 0, None, 0
    for event in iter(yaml.CBaseLoader(text).get_event, None):
        step = _DEPTH.get(type(event), 0)
        if depth == 1:
            key, entries = getattr(event, "value", key), 0
        elif depth == 2 and key == "nodes" and most_nodes and step >= 0:
            entries += 1  # a name, or its options
            if entries > 2 * most_nodes:
                message = f"there are more nodes than the limit of {most_nodes:,}."
                raise Unreadable(message, _line(event))
        depth += step
        if depth > limits.VALUE_DEPTH:
            raise too_deep(_line(event))


def _explain_yaml(error: yaml.MarkedYAMLError, text: str) -> Unreadable:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, and has a limit of its own
        return too_deep(line)
    began = error.context_mark.line + 1 if error.context_mark else line
    remedy = 'Check the indentation, and put text that holds any of : # { [ " in quotes.'
    lines = text.splitlines()
    if re.match(r" *\t", "".join(lines[line - 1 : line])):
        remedy = "Indent with spaces, not tabs."
    for index in range(max(line - 2, 0), min(line, len(lines))):
        if _FALSE_SPACE.match(lines[index].lstrip(" ")):
            return Unreadable(_RETYPE, index + 1)
    within = f", {error.context} from line {began}" if began != line else ""
    return Unreadable(f"this is not YAML: {error.problem}{within}. {remedy}", line)


@dataclass(slots=True)
class _Anchored:
    value: Any
    place: Place
    size: int


class _Reader:
    def __init__(self, text: str, limit: int) -> None:
        self.events = yaml.parse(text, yaml.CBaseLoader)
        self.anchors: dict[str, _Anchored] = {}
        self.limit = limit
        self.size = 0  # roughly that of the JSON so far, with aliases written out

    def document(self) -> tuple[Any, Place]:
        data, root = None, Place(1)
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                place = Place(_line(event))
                value = self._value(event, place)
                if value is not None and data is not None:
                    message = 'a second document starts here, after "---". Keep one in each file.'
                    raise Unreadable(message, place.line)
                if value is not None:
                    data, root = value, place
        if data is None:
            raise Unreadable("the document is empty.")
        return data, root

    def _value(self, event: Any, place: Place) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, place)
        if event.tag not in _TAGS:
            message = f'the tag "{event.tag}" is not supported. Remove it, or use quotes.'
            raise Unreadable(message, _line(event))
        before, value = self.size, None
        self.size += 3
        if isinstance(event, yaml.ScalarEvent):
            self.size += len(event.value)
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._list(place)
        else:
            value = self._mapping(place, flow=event.flow_style)
        if event.anchor:
            self.anchors[event.anchor] = _Anchored(value, place, self.size - before)
        return value

    def _alias(self, event: yaml.AliasEvent, place: Place) -> Any:
        anchored = self.anchors.get(str(event.anchor))
        if anchored is None:
            raise Unreadable(f"no value above is marked &{event.anchor}.", _line(event))
        self.size += anchored.size
        if self.size > self.limit:
            message = f"aliases make the document larger than the limit of {self.limit >> 20} MB."
            raise Unreadable(message, _line(event))
        place.within = anchored.place.within
        return anchored.value

    def _list(self, place: Place) -> list[Any]:
        found: list[Any] = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            place.within[len(found)] = inner = Place(_line(event))
            found.append(self._value(event, inner))
        return found

    def _mapping(self, place: Place, *, flow: bool) -> dict[str, Any]:
        found: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            inner = Place(_line(event))
            if not isinstance(event, yaml.ScalarEvent):
                raise Unreadable('a key must be text. Put "{...}" in quotes.', inner.line)
            key, given = _text(event), next(self.events)
            if key in place.within:
                raise duplicate(key, inner.line, place.within[key])
            if flow and isinstance(given, yaml.ScalarEvent) and not (given.value or given.style):
                raise Unreadable(f'"{key}" {_COMMA}', inner.line)
            self.size += len(key) + 3
            place.within[key] = inner
            value = self._value(given, inner)
            if key == "<<" and not event.style:
                merged = _merged(value, inner.line)
            else:
                found[key] = value
        return merged | found


def _merged(value: Any, line: int) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for each in value if isinstance(value, list) else [value]:
        if not isinstance(each, dict):
            raise Unreadable('"<<" takes a mapping, as in "<<: *defaults".', line)
        for key in each:
            merged.setdefault(key, each[key])
    return merged


def _scalar(event: yaml.ScalarEvent) -> Any:
    if event.style or event.tag:
        return event.value
    if _NUMBER.match(event.value):
        return number(event.value, _line(event))
    return _WORDS.get(event.value, _text(event))


def _text(event: yaml.ScalarEvent) -> str:
    if not (event.value.isascii() or event.style) and _FALSE_SPACE.match(event.value):
        raise Unreadable(_RETYPE, _line(event))
    return event.value


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = "|" if "\n" in data else None
        is_break = re.search("[\x85\u2028\u2029]", data)  # to libyaml, these end a line
        if is_break or _NUMBER.match(data) or _FALSE_SPACE.match(data):
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def represent_decimal(self, data: Decimal) -> yaml.ScalarNode:
        tag = self.resolve(yaml.ScalarNode, str(data), (True, False))
        return self.represent_scalar(tag, str(data))  # so that it is written with no tag


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(Decimal, _Dumper.represent_decimal)
_Dumper.add_multi_representer(object, lambda dumper, data: dumper.represent_str(str(data)))


def dump(document: Any) -> str:
    """Readable YAML, in declared order, that reads back the same. Dates and UUIDs become text."""
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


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
        return parse_json(text)
    except json.JSONDecodeError as error:
        if name.lower().endswith(".json"):
            raise explain_json(error) from None
    most_nodes = limits.NODES if limit == limits.DEFINITION_BYTES else None
    data, root = parse_yaml(text, limit, most_nodes)
    return data, lambda: root
