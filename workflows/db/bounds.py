"""The one way to bound a list, so that a page costs the same however long its table is."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import QuerySet


class Bounded(NamedTuple):
    rows: list[Any]
    has_more: bool


@dataclass(frozen=True)
class Count:
    number: int
    has_more: bool

    def __bool__(self) -> bool:
        return bool(self.number)

    def __str__(self) -> str:
        return f"{self.number}+" if self.has_more else str(self.number)


def up_to(most: int, rows: QuerySet[Any, Any]) -> Bounded:
    found = list(rows[: most + 1])
    return Bounded(found[:most], len(found) > most)


def count_up_to(most: int, rows: QuerySet[Any, Any]) -> Count:
    """The rows keep their order, so that the database can walk its index."""
    found = rows.values("pk")[: most + 1].count()
    return Count(min(found, most), found > most)
