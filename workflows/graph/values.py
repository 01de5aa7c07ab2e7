"""The values that we store: JSON, plus decimals, times, UUIDs, accounts and files, each typed."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from workflows.exceptions import InvalidInput
from workflows.graph import limits
from workflows.graph.references import Account, StoredFile, Username

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

# A typed value is stored as {tag: text}. Each tag starts with NUL, which `vet` lets into no key.
_TAGS: dict[type, str] = {
    Decimal: "\0decimal",
    datetime: "\0datetime",
    date: "\0date",
    time: "\0time",
    UUID: "\0uuid",
}
_REFERENCES: dict[type, str] = {Account: "\0account", StoredFile: "\0file"}  # as {tag: fields}
_READERS: dict[str, Callable[[Any], Any]] = {
    **{tag: getattr(kind, "fromisoformat", kind) for kind, tag in _TAGS.items()},
    _REFERENCES[Account]: lambda fields: Account(**fields),
    _REFERENCES[StoredFile]: lambda fields: StoredFile(**fields),
}


def vet(value: Any, what: str, *, limit: int = limits.VALUE_BYTES) -> Any:
    """Return a copy of ``value`` that every database can store, or raise ``InvalidInput``."""
    room = limit

    def refuse(fault: str) -> InvalidInput:
        return InvalidInput(f"{what} {fault}.", code="unstorable")

    def copy(item: Any, depth: int) -> Any:
        nonlocal room
        # Charged as we go, so that a huge or self-repeating value is refused early.
        room -= len(item) + 1 if isinstance(item, str) else 1
        if room < 0:
            raise too_large(what, limit)
        if item is None or item is True or item is False:
            return item
        if isinstance(item, str):
            if UNSTORABLE.search(item):
                raise refuse("holds a NUL or a lone surrogate, which cannot be stored")
            return item.account if type(item) is Username else str.__str__(item)
        if isinstance(item, int):
            if item.bit_length() > 3000:
                raise refuse("holds a number too long to store")
            return int(item)
        if isinstance(item, float | Decimal):
            if not (math.isfinite(item) if isinstance(item, float) else item.is_finite()):
                raise refuse(f"holds {item}, which is not a number that can be stored")
            return item
        if isinstance(item, date | time | UUID | Account | StoredFile):
            return item
        if not isinstance(item, Mapping | list | tuple):
            if isinstance(stored := getattr(item, "stored", None), StoredFile):
                return stored  # a handler is passing on a file that it was given
            raise refuse(f"holds an object of type {type(item).__name__}, which is not JSON data")
        if depth == limits.VALUE_DEPTH:
            raise refuse(f"is nested deeper than the limit of {limits.VALUE_DEPTH} levels")
        if not isinstance(item, Mapping):
            return [copy(each, depth + 1) for each in item]
        for key in item:
            if not isinstance(key, str):
                raise refuse(f"has the key {key!r}, but keys must be text; put it in quotes")
        return {copy(key, depth): copy(each, depth + 1) for key, each in item.items()}

    copied = copy(value, 0)
    if len(_plain_encoder.encode(copied).encode()) > limit:
        raise too_large(what, limit)
    return copied


def too_large(what: str, limit: int) -> InvalidInput:
    return InvalidInput(f"{what} is larger than the limit of {limit >> 20} MB.", code="too_large")


def vet_text(text: Any, what: str, limit: int = limits.NAME, *, blank: bool = False) -> str:
    """Return ``text`` if it is storable text of at most ``limit`` characters."""
    if not isinstance(text, str):
        raise InvalidInput(f"{what} must be text, not {type(text).__name__}.")
    if len(text) > limit:
        message = f"{what} is longer than the limit of {limit:,} characters."
        raise InvalidInput(message, code="too_large")
    if not blank and not text.strip():
        raise InvalidInput(f"{what} is empty.")
    return str(vet(text, what)) if text else ""


def scrub(text: str, limit: int = limits.COMMENT) -> str:
    """Make text that cannot be refused, such as an exception's message, safe to store."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}…{text[-(limit // 2 - 1) :]}"
    return UNSTORABLE.sub("\ufffd", text)


def as_text(value: Any) -> str:
    return value.isoformat() if isinstance(value, date | time) else str(value)


def as_json(value: Any) -> Any:
    """What people and other programs are given for a value that JSON has no type for."""
    return vars(value) if isinstance(value, StoredFile) else as_text(value)


def _tagged(value: Any) -> dict[str, Any]:
    if tag := _REFERENCES.get(type(value)):
        return {tag: vars(value)}
    return {next(tag for kind, tag in _TAGS.items() if isinstance(value, kind)): as_text(value)}


def _untagged(mapping: dict[str, Any]) -> Any:
    if len(mapping) == 1:
        [(key, text)] = mapping.items()
        if key in _READERS:
            return _READERS[key](text)
    return mapping


_plain_encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=as_json)
encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_tagged).encode
decode = json.JSONDecoder(object_hook=_untagged).decode
_sorted_encoder = json.JSONEncoder(sort_keys=True, default=_tagged)


def digest(value: Any) -> str:
    """The same for equal content, whatever the order of its keys."""
    return hashlib.blake2b(_sorted_encoder.encode(value).encode(), digest_size=16).hexdigest()


def same(one: Any, other: Any) -> bool:
    """As ``==``, except that true is not 1, and false is not 0."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def plain(value: Any) -> Any:
    """The same value as pure JSON, with decimals, dates and UUIDs as text."""
    return json.loads(_plain_encoder.encode(value))


def files_in(value: Any) -> Iterator[StoredFile]:
    if isinstance(value, StoredFile):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from files_in(each)
