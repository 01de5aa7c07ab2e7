"""Reads a page of an inbox at the same cost however many requests are open.

Left to itself, a database either sorts all of a person's requests, or walks everybody's in order
until it has met enough of theirs. So we tell it which requests can be on the page: the first ones
of each principal, which it finds by walking an index of ``Approver``.
"""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from django.db.models import DateTimeField, F, FilteredRelation, Lookup, Q, QuerySet, Value
from django.db.models.expressions import Col
from django.db.models.functions import Cast, Coalesce
from django.db.models.lookups import In
from django.db.models.sql.where import AND

from workflows import clock
from workflows.db.bounds import RowByRow, from_last_join, ignores_limits, union_of
from workflows.models import Approver, Wait
from workflows.models.approvals import ApproverQuerySet
from workflows.models.waits import BY_DUE, WANTED_BY, WaitQuerySet

OLDEST_FIRST = ("opened_at", "id")
NEWEST_FIRST = ("-opened_at", "-id")
DUE_FIRST = ("wanted_at", *OLDEST_FIRST)  # as BY_DUE, for a query set that is `with_wanted_at`
_NEVER = datetime(9000, 1, 1, tzinfo=UTC)

FEW = 200  # so few requests are quicker to sort than to walk
MOST_WALKED = 20  # principals, each of which lengthens the query
_WAITS = Wait._meta.db_table


class Naming(In):
    """The filter for requests that ask one of these principals."""

    def __init__(self, principals: Collection[str]) -> None:
        super().__init__(F("id"), _requests_of(principals).query)
        self.principals = frozenset(principals)


class Inbox(WaitQuerySet):
    """Gives the same rows as a plain query set. A slice in one of the three orders is quicker."""

    def _fetch_all(self) -> None:
        if self._result_cache is None and self._is_a_page():
            naming = next((each for each in self._filters() if isinstance(each, Naming)), None)
            if naming is not None:
                self._result_cache = list(self._page(naming))
                self._prefetch_done = True
        super()._fetch_all()

    def _is_a_page(self) -> bool:
        """Whether this is a slice of single waits, in an order that is indexed."""
        query = self.query
        if query.high_mark is None or query.is_empty() or query.select_for_update:
            return False
        if query.distinct or query.group_by or query.combinator or query.extra:
            return False
        if any(each.contains_over_clause for each in query.annotations.values()):
            return False
        if any(_tests(each, "id") or _tests(each, "run") for each in self._filters()):
            return False  # their own indexes are quicker
        is_indexed = query.order_by in (OLDEST_FIRST, NEWEST_FIRST, BY_DUE, DUE_FIRST)
        return is_indexed and query.standard_ordering and not query.extra_order_by

    def _filters(self) -> list[Any]:
        """The conditions that every row must meet."""
        where = self.query.where
        return where.children if where.connector == AND and not where.negated else []

    def _page(self, naming: Naming) -> QuerySet[Any]:
        """One query, so that a request that is decided meanwhile leaves no gap in the page."""
        others = [each for each in self._filters() if each is not naming]
        candidates = naming.rhs
        if crowded := self._crowded(naming.principals):
            walks = [walk for principal in crowded for walk in self._walks(principal, others)]
            candidates = union_of([*walks, _requests_of(naming.principals - crowded)], self.db)
        conditions: list[Any] = [RowByRow(others), In(naming.lhs, candidates)]
        page = self.all()
        page.query.where.children = conditions
        return page

    def _crowded(self, principals: frozenset[str]) -> set[str]:
        """The principals that are worth a walk. Most have few requests, or none."""
        found: set[str] = set()
        while len(found) < MOST_WALKED:
            rows = Approver.objects.using(self.db).asking(principals - found).order_by("principal")
            reached = list(rows.values_list("principal", flat=True)[FEW : FEW + 1])
            if not reached:
                break
            found.update(reached)
        return found

    def _walks(self, principal: str, filters: list[Any]) -> list[QuerySet[Any]]:
        """The first waits that ask this principal and pass the filters, up to the slice's end."""
        waits: QuerySet[Any] = self.all()
        waits.query.clear_limits()
        # Shown the wait's status or a search, a database may start from everybody's requests.
        # The caller's filters go first, which spares the rows that fail them the rule's subqueries.
        waits.query.where.children = [RowByRow(filters[::-1])]
        if not ignores_limits(self.db):
            waits.query.where.children += filter(_joins, filters)
        waits = waits.alias(asked=FilteredRelation("approvers"))
        asked = ApproverQuerySet.asks([principal], "asked__") & _time_bounds(filters)
        order = ["asked__opened_at", "asked__wait_id"]
        stretches = [asked]
        if self.query.order_by == NEWEST_FIRST:
            order = [f"-{name}" for name in order]
        elif self.query.order_by in (BY_DUE, DUE_FIRST):
            order = ["asked__deadline", *order]
            # Only PostgreSQL's indexes put nulls last.
            stretches = [asked & Q(asked__deadline__isnull=each) for each in (False, True)]
        walks = [from_last_join(waits.filter(each)) for each in stretches]
        return [walk.order_by(*order).values("id")[: self.query.high_mark] for walk in walks]


def with_wanted_at(waits: WaitQuerySet) -> WaitQuerySet:
    """For a cursor, which cannot hold a null."""
    never = Cast(Value(clock.storable(_NEVER)), DateTimeField())
    return waits.annotate(wanted_at=Coalesce(WANTED_BY, never))


def _requests_of(principals: Collection[str]) -> QuerySet[Any]:
    return Approver.objects.asking(principals).values("wait_id")


def _column(condition: Any) -> Col | None:
    """The column, if the condition just compares one with given values."""
    if isinstance(condition, Lookup) and isinstance(condition.lhs, Col):
        return condition.lhs if condition.rhs_is_direct_value() else None
    return None


def _tests(condition: Any, name: str) -> bool:
    column = _column(condition)
    return column is not None and (column.alias, column.target.name) == (_WAITS, name)


def _joins(condition: Any) -> bool:
    """As ``run__workflow`` does, whose index finds a rare workflow sooner than a walk would."""
    column = _column(condition)
    return column is not None and column.alias != _WAITS


def _time_bounds(filters: list[Any]) -> Q:
    """Filters on ``opened_at``, such as a cursor's, also tell a walk where to start."""
    bounds = Q()
    for each in filters:
        if _tests(each, "opened_at") and isinstance(each.rhs, datetime):
            bounds &= Q(**{f"asked__opened_at__{each.lookup_name}": each.rhs})
    return bounds
