"""Steps that wait for a place: under their ``concurrency``, or among a worker's many.

A run whose steps all wait is not due, so it holds up no other. It stands in a line instead, and
is called up when a place is free.
"""

from collections.abc import Collection, Mapping
from datetime import datetime
from uuid import UUID

from django.db.models import OuterRef, Subquery

from workflows import conf
from workflows.engine.core import workers
from workflows.engine.core.family import Family
from workflows.engine.core.state import RunState
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.graph.values import digest
from workflows.models import NodeRecord, Place, StepLimit, Ticket

_MOST_CALLED = 200


def line_of(workflow: str, node: str) -> str:
    return digest([workflow, node])


class Lines:
    """One transaction's dealings with them."""

    def __init__(self, changes: UnitOfWork, finished: Collection[int]) -> None:
        """``finished``: the tokens of calls that are over, though their records still hold them."""
        self._changes, self._finished = changes, finished
        self._taken: dict[str, int | None] = {}  # None if another worker is counting
        self._called: dict[UUID, list[Ticket]] = {}  # by root
        self._leaving: list[Ticket] = []
        self._joining: dict[tuple[str, UUID], Ticket] = {}
        self.empty: set[str] = set()

    @property
    def joined(self) -> set[str]:
        return {line for line, _run in self._joining}

    def call_up(self, lines: Collection[str], lanes: Mapping[str, int]) -> list[UUID]:
        """Lock the roots that have waited longest, as far as there are places for them.

        ``lanes``: the free places in each line that is not a step's own.
        """
        for line in sorted(lines):
            waiting = Ticket.objects.filter(line=line, since__isnull=False).order_by("since")
            first = waiting.first()
            if first is None:
                self.empty.add(line)
            elif free := self._free(first, lanes):
                # The join makes this lock the runs too, and skip those that are locked.
                due = waiting.filter(since__lte=self._changes.now)
                rows = due.values_list("run__revision", "run_id", "since", "limit")
                for _, run_id, since, limit in rows.select_for_update(skip_locked=True)[:free]:
                    called = Ticket(line=line, run_id=run_id, since=since, limit=limit)
                    self._called.setdefault(run_id, []).append(called)
        return list(self._called)

    def wake(self, family: Family, lanes: Mapping[str, int]) -> None:
        """Before a family is planned: if it was called up, find the runs in it that waited."""
        for root in self._called.get(family.root.run.id, ()):
            self._leaving.append(root)
            if not family.root.graph.children:
                continue
            free = self._free(root, lanes)
            children = list(Ticket.objects.filter(line=root.line, root_id=root.run_id)[: free + 1])
            if len(children) > free:
                self._join(root.line, root.run_id, root.limit)
            self._leaving += children[:free]
            for state in family.load([child.run_id for child in children[:free]]):
                family.wake(state)

    def take_place(self, line: str, limit: int) -> bool:
        taken = self._count(line)
        if taken is None or taken >= limit:
            return False
        self._taken[line] = taken + 1
        return True

    def hold_place(self, line: str, record: NodeRecord) -> None:
        """Once the record that took a place has its token."""
        columns = {"token": record.token, "run_id": record.run_id, "name": record.name}
        self._changes.add(Place, line=line, **columns)

    def join(self, line: str, state: RunState, limit: int | None = None) -> None:
        run = state.run
        self._join(line, run.root_id or run.id, limit)
        if run.root_id:
            self._joining[line, run.id] = Ticket(line=line, run_id=run.id, root_id=run.root_id)

    def write(self, served: Collection[UUID]) -> None:
        """``served``: the roots that got a place, and so go to the back."""
        for line in {each.line for each in self._leaving}:
            runs = [each.run_id for each in self._leaving if each.line == line]
            Ticket.objects.filter(line=line, run__in=runs).delete()
        for each in self._leaving:
            again = self._joining.get((each.line, each.run_id))
            if again and each.run_id not in served:
                again.since = each.since
        if self._joining:
            Ticket.objects.bulk_create(self._joining.values(), ignore_conflicts=True)

    def _join(self, line: str, root_id: UUID, limit: int | None) -> None:
        now = self._changes.now
        self._joining[line, root_id] = Ticket(line=line, run_id=root_id, since=now, limit=limit)

    def _free(self, ticket: Ticket, lanes: Mapping[str, int]) -> int:
        if ticket.limit is None:
            return min(lanes.get(ticket.line, 1), _MOST_CALLED)
        taken = self._count(ticket.line)
        return 0 if taken is None else min(max(ticket.limit - taken, 0), _MOST_CALLED)

    def _count(self, line: str) -> int | None:
        if line not in self._taken:
            self._taken[line] = self._live_places(line) if _lock(line) else None
        return self._taken[line]

    def _live_places(self, line: str) -> int:
        same = {name: OuterRef(name) for name in ("run_id", "name", "token")}
        holder = NodeRecord.objects.filter(**same)
        places = Place.objects.filter(line=line)
        rows = places.values_list(
            "token", Subquery(holder.values("worker_id")), Subquery(holder.values("due_at"))
        )
        held = [row for row in rows if row[0] not in self._finished and row[1] is not None]
        if len(held) < len(rows):
            places.exclude(token__in=[token for token, _worker, _at in held]).delete()
        now, lease = self._changes.now, conf.duration("LEASE")
        older = [worker for _token, worker, claimed_at in held if claimed_at + lease <= now]
        gone = {worker for worker in set(older) if not workers.expiry(worker, now)}
        return len(held) - sum(worker in gone for worker in older)


def put_off(root_id: UUID, until: datetime) -> None:
    """For a run that is set aside, which must not stay at the head of its lines."""
    Ticket.objects.filter(run=root_id).update(since=until)


def _lock(line: str) -> bool:
    """Planners wait for no lock. Whoever has this one looks at the line again afterwards."""
    row = StepLimit.objects.filter(line=line)
    if row.select_for_update(skip_locked=True):
        return True
    if row.exists():
        return False
    StepLimit.objects.bulk_create([StepLimit(line=line)], ignore_conflicts=True)
    return bool(row.select_for_update(skip_locked=True))
