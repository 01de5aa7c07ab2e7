"""The one way to bound a list, so that a page costs the same however long its table is."""

from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.core.exceptions import EmptyResultSet
from django.db import connections
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.sql.where import WhereNode


class Bounded(NamedTuple):
    rows: list[Any]
    has_more: bool

    def counted(self) -> "Count":
        return Count(len(self.rows), self.has_more)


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


def union_of(parts: Iterable[QuerySet[Any, Any]], using: str) -> RawSQL | list[Any]:
    """For ``__in``. SQLite's ``union()`` and MariaDB's ``IN`` take no slices unless wrapped so."""
    selects: list[str] = []
    params: list[Any] = []
    for number, part in enumerate(parts):
        with suppress(EmptyResultSet):
            sql, values = part.query.get_compiler(using).as_sql()
            selects.append(f"SELECT * FROM ({sql}) part{number}")
            params += values
    if not selects:
        return []
    return RawSQL(f"SELECT * FROM ({' UNION ALL '.join(selects)}) parts", params)


def ignores_limits(using: str) -> bool:
    """Whether the database orders a query's joins as though every row were wanted."""
    return connections[using].vendor == "mysql"


def from_last_join(rows: QuerySet[Any, Any]) -> QuerySet[Any, Any]:
    """Have the table that was joined last read first. The filters must refuse unmatched rows."""
    rows = rows.all()
    if ignores_limits(rows.db):
        *_, alias = rows.query.alias_map
        join: Any = copy(rows.query.alias_map[alias])
        join.join_type = "RIGHT JOIN"
        rows.query.alias_map[alias] = join
    return rows


class RowByRow(WhereNode):
    """Conditions that are tested on each row, in order, and lead the database to no index."""

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        sql, params = super().as_sql(compiler, connection)
        return f"CASE WHEN {sql} THEN TRUE ELSE FALSE END", params
