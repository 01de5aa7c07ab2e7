"""Cursors that name a row's place, so that a page costs the same however deep it is.

DRF's own cursors count an offset among rows with equal times. Requests open thousands at a time
and leave an inbox while it is read, so those would skip some and repeat others.
"""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from types import SimpleNamespace
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet
from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.utils.urls import replace_query_param

from workflows import clock
from workflows.api.arguments import Arguments, Text
from workflows.exceptions import InvalidInput
from workflows.graph.values import as_text, vet_text
from workflows.reading.shapes import Shape


class Paged(Arguments):
    cursor = Text(2000, required=False, help_text="From `next` or `previous`.")
    page_size = serializers.IntegerField(min_value=1, max_value=200, default=50)


def page_of(item: type[Shape]) -> type[Shape]:
    links = {name: serializers.CharField(allow_null=True) for name in ("next", "previous")}
    return type(f"{item.__name__}Page", (Shape,), {**links, "results": item(many=True)})


@dataclass
class Pager:
    request: Request
    order: tuple[str, ...]  # fields that tell any two rows apart, an indexed one first
    size: int
    cursor: str | None
    descending: bool = False

    @classmethod
    def take(
        cls, request: Request, query: dict[str, Any], *order: str, descending: bool = False
    ) -> "Pager":
        """Removes its own two parameters from ``query``, which leaves the filters."""
        return cls(request, order, query.pop("page_size"), query.pop("cursor", None), descending)

    def page(
        self, parts: Sequence[QuerySet[Any]], show: Callable[[list[Any]], Any]
    ) -> SimpleNamespace:
        """A page of the union of ``parts``. Each is read by its own index, which no database
        manages for the same conditions joined by OR."""
        backwards, place = self._read(parts[0])
        falling = backwards != self.descending
        order = [f"-{name}" if falling else name for name in self.order]
        beyond = self._beyond(place, "lt" if falling else "gt")
        found = {
            row.pk: row
            for part in parts
            for row in part.filter(beyond).order_by(*order)[: self.size + 1]
        }
        rows = list(found.values())
        if len(parts) > 1:  # merged by the database, as MariaDB has its own order for UUIDs
            merged = parts[0].model._base_manager.filter(pk__in=list(found)).order_by(*order)
            rows = [found[key] for key in merged.values_list("pk", flat=True)]
        more, rows = len(rows) > self.size, rows[: self.size]
        onward = self._link(backwards, self._place(rows[-1])) if more else None
        back = self._link(not backwards, self._place(rows[0]) if rows else []) if place else None
        return SimpleNamespace(
            next=back if backwards else onward,
            previous=onward if backwards else back,
            results=show(rows[::-1] if backwards else rows),
        )

    def _beyond(self, place: list[Any], way: str) -> Q:
        found = Q()
        for name, value in reversed(list(zip(self.order, place, strict=False))):
            past = Q(**{f"{name}__{way}": value})
            found = Q(**{f"{name}__{way}e": value}) & (past | found) if found else past
        return found

    def _place(self, row: Model) -> list[str]:
        return [as_text(getattr(row, name)) for name in self.order]

    def _link(self, backwards: bool, place: list[str]) -> str:
        text = json.dumps([backwards, *place], ensure_ascii=False)
        cursor = urlsafe_b64encode(text.encode()).decode().rstrip("=")
        return replace_query_param(self.request.build_absolute_uri(), "cursor", cursor)

    def _read(self, rows: QuerySet[Any]) -> tuple[bool, list[Any]]:
        if self.cursor is None:
            return False, []
        try:
            backwards, *texts = json.loads(urlsafe_b64decode(f"{self.cursor}=="))
            place = [
                _field(rows, name).to_python(vet_text(text, name))
                for name, text in zip(self.order if texts else (), texts, strict=True)
            ]
            return bool(backwards), [_storable(value) for value in place]
        except (ValueError, TypeError, RecursionError, ValidationError, InvalidInput):
            message = _('This is not a cursor of this list. Follow "next" or "previous".')
            raise InvalidInput(message, fields={"cursor": [message]}) from None


def _field(rows: QuerySet[Any], name: str) -> Any:
    worked_out = rows.query.annotations.get(name)
    return worked_out.output_field if worked_out else rows.model._meta.get_field(name)


def _storable(value: Any) -> Any:
    if not isinstance(value, datetime):
        return value
    if value.year in (datetime.min.year, datetime.max.year):  # a change of zone would overflow
        raise ValueError(value)
    return clock.storable(value)
