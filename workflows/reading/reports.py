"""How the whole installation is doing. Each query follows an index and reads a bounded number of
rows, so that reports cost the same with a million runs."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import timedelta
from heapq import nlargest
from math import ceil

from django.db.models import Q

from workflows import clock
from workflows.db.bounds import up_to
from workflows.models import Run, Wait
from workflows.models.nodes import node_of
from workflows.models.runs import RunQuerySet
from workflows.models.waits import WaitQuerySet

MOST_TIMED = 5_000
_DECIDED = (
    Wait.Status.APPROVED,
    Wait.Status.REJECTED,
    Wait.Status.SENT_BACK,
    Wait.Status.COMPLETED,
)


@dataclass(frozen=True)
class Pace:
    """How long one approval node takes. A request that timed out was not decided."""

    workflow: str
    node: str
    endings: Counter[str]
    median: timedelta | None
    slow: timedelta | None  # nine in ten were decided within this


def paces(period: timedelta) -> tuple[list[Pace], bool]:
    """Of the closed requests that opened in this period, slowest node first; and whether there
    were more than ``MOST_TIMED``, so that only the newest were read."""
    recent = Wait.objects.requests().filter(opened_at__gte=clock.now() - period)
    rows = recent.order_by("-opened_at").values_list(
        "opened_at", "closed_at", "status", "run__workflow", "node"
    )
    # Status by status, because the index gives an order only within one.
    statuses = (*_DECIDED, Wait.Status.TIMED_OUT)
    parts = [up_to(MOST_TIMED, rows.filter(status=status)) for status in statuses]
    found = [row for part in parts for row in part.rows]
    endings: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    times: dict[tuple[str, str], list[timedelta]] = defaultdict(list)
    for opened, closed, status, workflow, node in nlargest(MOST_TIMED, found):
        endings[workflow, node_of(node)][status] += 1
        if closed and status in _DECIDED:
            times[workflow, node_of(node)].append(closed - opened)
    made = [
        Pace(*key, endings[key], _within(times[key], 0.5), _within(times[key], 0.9))
        for key in sorted(endings)
    ]
    made.sort(key=lambda pace: pace.median or timedelta.max, reverse=True)
    return made, len(found) > MOST_TIMED or any(part.has_more for part in parts)


def overdue(age: timedelta) -> WaitQuerySet:
    """The open requests that are older than this or are due, oldest first."""
    now = clock.now()
    late = Q(opened_at__lte=now - age) | Q(deadline__lte=now) | Q(due_at__lte=now)
    return Wait.objects.open().requests().filter(late).order_by("opened_at")


def blocked() -> RunQuerySet:
    return Run.objects.filter(status=Run.Status.BLOCKED).order_by("created_at")


def _within(times: list[timedelta], share: float) -> timedelta | None:
    return sorted(times)[ceil(len(times) * share) - 1] if times else None
