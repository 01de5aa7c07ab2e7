"""The kinds of value that a definition's options take."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
)

from workflows.graph import durations, limits

PEOPLE_KINDS = ("user", "group", "perm", "from", "call", "email")


def _one_or_many(item: Any) -> BeforeValidator:
    def as_list(value: Any) -> Any:
        return value if isinstance(value, list) else [value]

    return BeforeValidator(as_list, json_schema_input_type=item | list[item])


def _as_expression(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _positive(duration: timedelta) -> timedelta:
    if not duration:
        raise ValueError("must be longer than 0 seconds.")
    return duration


def _person(text: str) -> str:
    kind, _, value = text.partition(":")
    value = value.strip()
    if kind not in PEOPLE_KINDS or not value:
        kinds = ", ".join(f"{kind}:" for kind in PEOPLE_KINDS)
        raise ValueError(f'"{text}" names nobody. Start it with one of {kinds}, as in "user:ana".')
    if kind == "perm" and "." not in value:
        raise ValueError(f'write "{text}" as "perm:app_label.codename".')
    if kind == "email" and ("@" not in value or len(value.split()) > 1):
        raise ValueError(f'"{value}" is not a mail address.')
    if kind != "from" and len(value) > limits.NAME:
        raise ValueError(f"is longer than the limit of {limits.NAME} characters.")
    return f"{kind}:{value}"


def _quorum(value: Any) -> Any:
    if value != "all" and not (type(value) is int and 1 <= value <= limits.ITEMS):
        raise ValueError(f'expected "all" or a whole number from 1, but got {value!r}.')
    return value


Name = Annotated[str, Field(min_length=1, max_length=limits.NAME)]
Count = Annotated[int, Field(ge=1)]
Ending = Literal["failed", "rejected", "timed_out"]
Quorum = Annotated[
    int | Literal["all"], PlainValidator(_quorum, json_schema_input_type=Count | Literal["all"])
]
Expression = Annotated[
    str,
    Field(min_length=1, max_length=limits.EXPRESSION),
    BeforeValidator(_as_expression, json_schema_input_type=str | bool),
]
Length = Annotated[
    timedelta,
    BeforeValidator(durations.parse),
    PlainSerializer(durations.show),
    WithJsonSchema({"type": ["string", "number"], "pattern": durations.PATTERN, "minimum": 0}),
]
Interval = Annotated[Length, AfterValidator(_positive)]
Texts = Annotated[list[str], _one_or_many(str)]
Names = Annotated[list[Name], _one_or_many(Name)]
Endings = Annotated[list[Ending], _one_or_many(Ending)]
People = Annotated[list[Annotated[str, AfterValidator(_person)]], _one_or_many(str)]
