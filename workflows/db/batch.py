"""The rows that one transaction writes, gathered so that they take few statements."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import starmap
from typing import Any
from uuid import UUID, uuid4

from workflows import clock
from workflows.db.statements import Statement, execute, waking_workers
from workflows.db.tables import M, table
from workflows.models import Approver, Event, LargeValue, NodeRecord, Run, Wait, large_values
from workflows.models.large_values import LARGE, Reference
from workflows.models.waits import address_of

_RUN_PROGRESS = (
    *("status", "reason", "stage", "outcome", "ended_at", "live_key"),
    *("due_at", "instructions", "needs", "revision"),
)
_WAIT_PROGRESS = (
    *("status", "closed_at", "closed_by", "result", "approvals", "rejections"),
    *("shortfall", "recount_at", "remind_at", "escalate_at", "revision"),
    *("quorum", "claimed_by", "claimed_by_name", "added"),
)
_MOST_RETIRED = 10_000  # in one statement


class Batch:
    def __init__(self) -> None:
        self.now = clock.now()
        self._new: dict[type[Any], list[Any]] = {}
        self._runs: dict[UUID, Run] = {}
        self._other_columns: dict[UUID, dict[str, None]] = defaultdict(dict)
        self._waits: dict[UUID, Wait] = {}
        self._last_waits: dict[tuple[UUID, str], Wait] = {}
        self._records: dict[tuple[UUID, str], NodeRecord] = {}
        self._ours: set[tuple[UUID, str]] = set()  # records that no handler can be reporting on
        self._retired: list[UUID] = []
        self._discarded_events: set[tuple[UUID, str, datetime]] = set()

    def add(self, model: type[M], **values: Any) -> M:
        row = table(model).new(**values)
        self._new.setdefault(model, []).append(row)
        return row

    def added(self, model: type[M]) -> list[M]:
        return self._new.get(model, [])

    def save(self, run: Run, *rows: Wait | NodeRecord) -> None:
        """Write a locked run's progress, and these rows of its, under one new revision."""
        if run.id not in self._runs:
            self._runs[run.id] = run
            run.revision += 1
        for row in rows:
            row.revision = run.revision
            if isinstance(row, Wait):
                self._waits[row.id] = self._last_waits[run.id, row.node] = row
            else:
                self._records[run.id, row.name] = row
                if row.token is None:
                    self._ours.add((run.id, row.name))

    def save_columns(self, run: Run, *names: str) -> None:
        """Also write columns of a locked run that seldom change."""
        self.save(run)
        self._other_columns[run.id].update(dict.fromkeys(names))

    def last_wait(self, record: NodeRecord) -> Wait | None:
        """The newest of the record's waits that this transaction has changed, if any."""
        return self._last_waits.get((record.run_id, record.name))

    def retire(self, wait: Wait) -> None:
        """Take a closed request out of the index that inboxes read."""
        self._retired.append(wait.id)

    def discard_events(self, run: Run, names: Iterable[str], *, before: datetime) -> None:
        """Use up the events of these names that were sent to the run and are being kept."""
        self._discarded_events.update((run.id, name, before) for name in names)

    def write(self, *, wake: bool = False, last: bool = False) -> None:
        """``wake``: tell idle workers, once this commits. ``last``: as for ``execute``."""
        if statements := list(self._statements()):
            execute([*statements, *waking_workers()] if wake else statements, last=last)

    def _store_apart(self, rows: Iterable[NodeRecord | Wait], columns: tuple[str, ...]) -> None:
        """Leave only a reference to each large value in these rows, and so in memory."""
        for row in rows:
            for name in columns:
                value = row.__dict__[name]
                if value is None or isinstance(value, int | float | Reference):
                    continue
                if len(text := large_values.encode(value)) > LARGE:
                    stored = self.add(LargeValue, id=uuid4(), run_id=row.run_id, text=text)
                    setattr(row, name, Reference(stored.id))
                    if isinstance(row, NodeRecord):  # a wait's value counts once its node has it
                        root = self._runs[row.run_id].outermost
                        root.large_bytes = (root.large_bytes or 0) + len(text.encode())
                        self.save_columns(root, "large_bytes")

    def _statements(self) -> Iterator[Statement]:
        self._store_apart(self._records.values(), ("result", "state", "event"))
        self._store_apart((each for each in self._waits.values() if each.events), ("result",))
        for model, rows in self._new.items():
            yield from table(model).save(rows)
        fresh = {wait.id for wait in self.added(Wait)}
        waits = [wait for key, wait in self._waits.items() if key not in fresh]
        yield from _update(Wait, waits, _WAIT_PROGRESS)
        yield from _update(Run, list(self._runs.values()), _RUN_PROGRESS)
        for key, names in self._other_columns.items():
            yield table(Run).update(self._runs[key], list(names))
        yield from self._record_statements()
        for first in range(0, len(self._retired), _MOST_RETIRED):
            yield _retire(self._retired[first : first + _MOST_RETIRED])
        yield from starmap(self._discard_statement, self._discarded_events)

    def _discard_statement(self, run_id: UUID, name: str, before: datetime) -> Statement:
        events = table(Event)
        where = "address = %s AND name = %s AND created_at <= %s AND used_at IS NULL"
        now, before = events.param("used_at", self.now), events.param("created_at", before)
        params = [now, address_of(run_id=run_id), name, before]
        return f"UPDATE {events.name} SET used_at = %s WHERE {where}", params

    def _record_statements(self) -> Iterator[Statement]:
        records = table(NodeRecord)
        ours = [row for key, row in self._records.items() if key in self._ours]
        if ours:
            yield from records.save(ours, tuple(records.fields))
        # A running handler may have committed its report since we read the row.
        if len(ours) < len(self._records):
            running = [row for key, row in self._records.items() if key not in self._ours]
            columns = tuple(name for name in records.fields if name != "report")
            yield from records.save(running, columns)


def _update(model: type[M], rows: list[M], columns: tuple[str, ...]) -> Iterator[Statement]:
    if len(rows) == 1:
        yield table(model).update(rows[0], columns)
    elif rows:
        yield from table(model).save(rows, columns)


def _retire(wait_ids: list[UUID]) -> Statement:
    approvers = table(Approver)
    where, params = approvers.among("wait_id", wait_ids)
    current = approvers.columns["current"]
    where += " AND role = 'approver'"  # an inbox looks up no other
    return f"UPDATE {approvers.name} SET {current} = FALSE WHERE {where}", params
