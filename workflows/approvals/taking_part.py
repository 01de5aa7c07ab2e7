"""The requests in which a person takes part, and so may see.

They are those that ask them, that they voted on, or that are open and delegated to them. A request
that names somebody only to ``exclude`` them does not ask them.
"""

from collections.abc import Collection
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from workflows import clock
from workflows.approvals.rule import bars_on
from workflows.db.bounds import up_to
from workflows.models import Approver, Decision, Run, Wait
from workflows.models.approvals import Role
from workflows.models.waits import WaitQuerySet
from workflows.people import permissions
from workflows.people.persons import Person

MOST_LISTED = 2_000


class Ties:
    def __init__(self, person: Person) -> None:
        self._rows = _rows_for(person) if person.is_active else []  # each has a `wait`

    def waits_in(self, runs: Collection[Run]) -> WaitQuerySet:
        return Wait.objects.filter(self._tested("wait"), run__in=runs)

    def waits(self) -> WaitQuerySet:
        return Wait.objects.filter(self._listed("wait") or self._tested("wait"))

    def to_runs(self) -> Q:
        """A filter for runs."""
        return self._listed("wait__run") or self._tested("wait__run")

    def to_present_round(self) -> Q:
        return self._tested("wait__run", wait__round=OuterRef("round"))

    def _listed(self, column: str) -> Q | None:
        """The ids themselves, if they are few: testing every row would read the whole table."""
        ids: list[Any] = []
        for rows in self._rows:
            found, has_more = up_to(MOST_LISTED - len(ids), rows.values_list(column, flat=True))
            if has_more:
                return None
            ids += found
        return Q(id__in=ids)

    def _tested(self, column: str, **filters: Any) -> Q:
        """A test of each row, which soon fills a page for somebody who takes part in many runs."""
        found = Q(id__in=[])
        for rows in self._rows:
            found |= Q(Exists(rows.filter(**{column: OuterRef("id")}, **filters)))
        return found


def _rows_for(person: Person) -> list[QuerySet[Any]]:
    wait = OuterRef("wait")
    named = Approver.objects.filter(role=Role.APPROVER).order_by("principal")  # by its index
    named = named.exclude(Exists(bars_on(person, wait).filter(role=Role.EXCLUDED)))
    rows: list[QuerySet[Any]] = [
        named.filter(principal__in=person.principals),
        Decision.objects.filter(actor=person.key).order_by(),
    ]
    for other, delegation in permissions.delegators(person, clock.now()):
        theirs = named.filter(principal__in=other.principals, wait__status=Wait.Status.OPEN)
        theirs = theirs.filter(delegation.limit("wait__run__workflow"))
        rows.append(theirs.exclude(Exists(bars_on(other, wait))))
    return rows
