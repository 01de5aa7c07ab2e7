"""Lists that cost the same however long the table is."""

from datetime import datetime
from typing import Any, cast

from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.functional import cached_property
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from workflows.db.bounds import Count, count_up_to
from workflows.models import Definition
from workflows.people import permissions

REACH = 10_000  # the most rows that a list counts, pages through or searches
_PAGES_AHEAD = 9


def horizon(rows: QuerySet[Any], column: str) -> datetime | None:
    """The time of the last of these ordered rows that is within reach, if they go that far."""
    return next(iter(rows.values_list(column, flat=True)[REACH - 1 : REACH]), None)


def two_lines(first: str, second: str) -> str:
    """One cell, because the admin's sidebar and filters leave room for few columns."""
    return format_html('{}<div class="wf-quiet">{}</div>', first, second)


def link(address: str, text: str) -> str:
    return format_html('<a href="{}">{}</a>', address, Truncator(text).chars(100))


class BoundedPaginator(Paginator):  # type: ignore[type-arg]
    """Counts only a few pages past the one that is shown."""

    shown = 1

    @cached_property
    def _counted(self) -> Count:
        most = min((self.shown + _PAGES_AHEAD) * int(self.per_page), REACH)
        return count_up_to(most, cast(QuerySet[Any], self.object_list).order_by())

    @cached_property
    def count(self) -> int:
        return self._counted.number

    @property
    def is_cut_short(self) -> bool:
        return self._counted.has_more


class ColumnFilter(admin.SimpleListFilter):
    """One of some known values. Django's own filter would read the table to list them."""

    column = ""

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() is None:
            return queryset
        known = self.value() in dict(self.lookup_choices)
        return queryset.filter(**{self.column: self.value()}) if known else queryset.none()


class ChoiceFilter(ColumnFilter):
    """For a column that has ``choices``."""

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return list(model_admin.opts.get_field(self.column).flatchoices)


class WorkflowFilter(ColumnFilter):
    title = _("workflow")
    parameter_name = column = "workflow"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        if not permissions.holds(request.user, "view_run"):
            return []
        return list(Definition.objects.values_list("name", "name"))
