"""Everything that one transaction writes, gathered so that it takes few statements."""

import logging
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import starmap
from typing import Any
from uuid import UUID

from django.db import transaction

from workflows import clock, signals
from workflows.approvals import people
from workflows.approvals.people import Person
from workflows.engine.core import instructions
from workflows.engine.core.instructions import Instruction, Look
from workflows.models import Approver, Event, HistoryEntry, NodeRecord, Notice, Run, Wait, sql
from workflows.models.sql import M, Statement
from workflows.models.waits import address_of
from workflows.notifications import outbox
from workflows.notifications.happenings import Happening

logger = logging.getLogger("workflows.history")

CHANNEL = "workflows"
_RUN_PROGRESS = (
    *("status", "reason", "stage", "outcome", "ended_at", "live_key"),
    *("due_at", "instructions", "needs", "revision"),
)
_WAIT_PROGRESS = (
    *("status", "closed_at", "closed_by", "result", "approvals", "rejections"),
    *("shortfall", "recount_at", "remind_at", "escalate_at", "revision"),
)


class UnitOfWork:
    def __init__(self) -> None:
        self.now = clock.now()
        self.happenings: list[Happening] = []
        self.statements: list[Statement] = []
        self._new: dict[type[Any], list[Any]] = {}
        self._retired: list[UUID] = []
        self._discarded_events: set[tuple[UUID, str, datetime]] = set()
        self._runs: dict[UUID, Run] = {}
        self._waits: dict[UUID, Wait] = {}
        self._last_waits: dict[tuple[UUID, str], Wait] = {}
        self._records: dict[tuple[UUID, str], NodeRecord] = {}
        self._ours: set[tuple[UUID, str]] = set()  # records that no handler can be reporting on

    def add(self, model: type[M], **values: Any) -> M:
        row = sql.table(model).new(**values)
        self._new.setdefault(model, []).append(row)
        return row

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
        self.statements.append(sql.table(Run).update(run, names))

    def instruct(self, run: Run, instruction: Instruction | None = None) -> None:
        """Have a worker plan a locked run, with something for it to do first."""
        root = run.outermost
        if instruction is None and run is not root:
            instruction = Look(run.id)
        self.save(run)
        self.pass_on(root, instructions.write(instruction) if instruction else None)

    def pass_on(self, root: Run, stored: dict[str, Any] | None) -> None:
        """Make a locked root due, with an instruction in its stored form."""
        if stored:
            root.instructions = [*(root.instructions or ()), stored]
        root.due_at = min(root.due_at or self.now, self.now)
        self.save(root)

    def notify(self, root_id: UUID, instruction: Instruction) -> None:
        """As ``instruct``, for a family whose lock we do not hold."""
        stored = instructions.write(instruction)
        self.add(Notice, run_id=root_id, instruction=stored, due_at=self.now)

    def close(self, run: Run, wait: Wait, status: str, by: str | None = None) -> None:
        wait.status, wait.closed_at, wait.closed_by = status, self.now, by
        wait.shortfall = None
        self.save(run, wait)

    def last_wait(self, record: NodeRecord) -> Wait | None:
        """The newest of the record's waits that this transaction has changed, if any."""
        return self._last_waits.get((record.run_id, record.name))

    def retire(self, wait: Wait) -> None:
        """Take a closed request out of the index that inboxes read."""
        self._retired.append(wait.id)

    def discard_events(self, run: Run, names: Iterable[str], *, before: datetime) -> None:
        """Use up the events of these names that were sent to the run and are being kept."""
        self._discarded_events.update((run.id, name, before) for name in names)

    def log(
        self,
        run: Run,
        kind: str,
        node: str | None = None,
        *,
        by: Any = None,
        text: str | None = None,
        data: Any = None,
    ) -> HistoryEntry:
        """Add to the history. ``by`` is a user or a ``Person``."""
        actor = by if by is None or isinstance(by, Person) else people.identify(by)
        return self.add(
            HistoryEntry,
            run_id=run.id,
            at=self.now,
            round=run.round,
            kind=kind,
            node=node,
            actor=actor and actor.key,
            actor_name=actor and actor.name,
            text=text or None,
            data=data,
        )

    def write(self, *, wake: bool = False) -> None:
        """``wake``: tell idle workers, once this commits."""
        statements = list(self._statements())
        if self.happenings:
            statements += outbox.statements(self.happenings, self.now)
        if statements and wake and sql.database().vendor == "postgresql":
            statements.append((f"NOTIFY {CHANNEL}", []))
        if statements:
            sql.execute(statements)

    def commit(self) -> None:
        """Finish a command: write, and announce it when the outermost transaction commits."""
        self.write(wake=True)
        transaction.on_commit(self.announce)

    def announce(self) -> None:
        for entry in self._new.get(HistoryEntry, ()) if logger.isEnabledFor(logging.INFO) else ():
            where = {"run": str(entry.run_id), "node": entry.node}
            logger.info("%s run=%s node=%r", entry.kind, *where.values(), extra=where)
        for each in self.happenings:
            if each.kind == "run_finished":
                signals.run_finished.send_robust(Run, run=each.run)
            elif each.kind == "approval_requested":
                signals.approval_requested.send_robust(Wait, wait=each.wait)
            elif each.kind == "approval_decided":
                signals.approval_decided.send_robust(Wait, wait=each.wait, decision=each.decision)

    def _statements(self) -> Iterator[Statement]:
        for model, rows in self._new.items():
            yield from sql.table(model).save(rows)
        fresh = {wait.id for wait in self._new.get(Wait, ())}
        waits = [wait for key, wait in self._waits.items() if key not in fresh]
        yield from _update(Wait, waits, _WAIT_PROGRESS)
        yield from _update(Run, list(self._runs.values()), _RUN_PROGRESS)
        yield from self._record_statements()
        approvers = sql.table(Approver)
        for first in range(0, len(self._retired), 10_000):
            where, params = approvers.among("wait_id", self._retired[first : first + 10_000])
            current = approvers.columns["current"]
            yield f"UPDATE {approvers.name} SET {current} = FALSE WHERE {where}", params
        yield from starmap(self._discard_statement, self._discarded_events)
        yield from self.statements

    def _discard_statement(self, run_id: UUID, name: str, before: datetime) -> Statement:
        events = sql.table(Event)
        where = "address = %s AND name = %s AND created_at <= %s AND used_at IS NULL"
        now, before = events.param("used_at", self.now), events.param("created_at", before)
        params = [now, address_of(run_id=run_id), name, before]
        return f"UPDATE {events.name} SET used_at = %s WHERE {where}", params

    def _record_statements(self) -> Iterator[Statement]:
        table = sql.table(NodeRecord)
        ours = [row for key, row in self._records.items() if key in self._ours]
        if ours:
            yield from table.save(ours, tuple(table.fields))
        # A running handler may have committed its report since we read the row.
        if len(ours) < len(self._records):
            running = [row for key, row in self._records.items() if key not in self._ours]
            yield from table.save(running, tuple(name for name in table.fields if name != "report"))


def _update(model: type[M], rows: list[M], columns: tuple[str, ...]) -> Iterator[Statement]:
    if len(rows) == 1:
        yield sql.table(model).update(rows[0], columns)
    elif rows:
        yield from sql.table(model).save(rows, columns)
