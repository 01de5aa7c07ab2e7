"""Large results are stored apart from their rows, so that a worker loads one only to read it."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, Error, connections, models
from django.db.models.query_utils import DeferredAttribute

from workflows.graph import values
from workflows.models.fields import DataField
from workflows.models.runs import Run

LARGE = 4_096  # characters of JSON
_MARK = "@"  # with which no JSON begins
_BATCH = 50

# Who reads them for a handler, which may be on an event loop, or in a transaction yet to begin.
reader: ContextVar[Executor | None] = ContextVar("large_value_reader", default=None)


class LargeValue(models.Model):
    """It never changes, so a step reads what it was claimed with, whatever is redone meanwhile."""

    id = models.UUIDField(primary_key=True)
    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_constraint=False)
    text = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.id)


@dataclass(frozen=True, slots=True)
class Reference:
    id: UUID


def encode(value: Any) -> str:
    return _MARK + value.id.hex if isinstance(value, Reference) else values.encode(value)


def decode(text: str) -> Any:
    return Reference(UUID(text[1:])) if text[0] == _MARK else values.decode(text)


def resolve(given: Sequence[Any]) -> list[Any]:
    """The same list, with each reference replaced by its value."""
    ids = [each.id for each in given if isinstance(each, Reference)]
    found: dict[UUID, Any] = {}
    for first in range(0, len(ids), _BATCH):
        some, elsewhere = ids[first : first + _BATCH], reader.get()
        found |= elsewhere.submit(_read_apart, some).result() if elsewhere else _read(some)
    return [found[each.id] if isinstance(each, Reference) else each for each in given]


def _read(ids: list[UUID]) -> dict[UUID, Any]:
    rows = LargeValue.objects.using(DEFAULT_DB_ALIAS).filter(id__in=ids)
    return {key: values.decode(text) for key, text in rows.values_list("id", "text")}


def _read_apart(ids: list[UUID]) -> dict[UUID, Any]:
    try:
        return _read(ids)
    except Error:  # this thread's connection may have been idle through a restart
        connections.close_all()
        return _read(ids)


class _LoadedWhenRead(DeferredAttribute):
    def __get__(self, instance: Any, cls: Any = None) -> Any:
        value = super().__get__(instance, cls)
        return resolve([value])[0] if isinstance(value, Reference) else value

    def __set__(self, instance: Any, value: Any) -> None:
        instance.__dict__[self.field.attname] = value


class LargeDataField(DataField):
    """The ORM gives its value. Rows from ``db`` hold a reference, which each read follows."""

    descriptor_class = _LoadedWhenRead

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> Any:
        return None if value is None else resolve([decode(value)])[0]
