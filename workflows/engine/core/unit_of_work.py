"""What one transaction does to runs: their rows, their history, and who hears of it."""

import logging
from typing import Any
from uuid import UUID

from django.db import transaction

from workflows import signals
from workflows.db.batch import Batch
from workflows.engine.core import instructions
from workflows.engine.core.instructions import Instruction, Look
from workflows.models import Approver, HistoryEntry, Run, RunMessage, Wait
from workflows.notifications import outbox
from workflows.notifications.happenings import Happening
from workflows.people import persons
from workflows.people.persons import Person

logger = logging.getLogger("workflows.history")


class UnitOfWork(Batch):
    def __init__(self) -> None:
        super().__init__()
        self.happenings: list[Happening] = []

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
        self.add(RunMessage, run_id=root_id, instruction=stored, due_at=self.now)

    def add_approver(self, wait: Wait, principal: str, role: str) -> None:
        times = {"opened_at": wait.opened_at, "deadline": wait.wanted_by}
        self.add(Approver, wait_id=wait.id, principal=principal, role=role, **times)

    def close(self, run: Run, wait: Wait, status: str, by: str | None = None) -> None:
        wait.status = status
        wait.closed_at = self.now
        wait.closed_by = by
        wait.shortfall = None
        self.save(run, wait)

    def release(self, run: Run, wait: Wait, by: Any = None) -> None:
        """End the claim on a request."""
        self.log(run, HistoryEntry.Kind.RELEASED, wait.node, by=by, text=wait.claimed_by_name)
        wait.claimed_by = wait.claimed_by_name = None
        self.save(run, wait)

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
        actor = by if by is None or isinstance(by, Person) else persons.identify(by)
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

    def write(self, *, wake: bool = False, last: bool = False) -> None:
        if self.happenings:
            outbox.add_deliveries(self, self.happenings)
        super().write(wake=wake, last=last)

    def commit(self) -> None:
        """Finish a command: write, and announce it when the outermost transaction commits."""
        self.write(wake=True, last=True)
        transaction.on_commit(self.announce)

    def announce(self) -> None:
        for entry in self.added(HistoryEntry) if logger.isEnabledFor(logging.INFO) else ():
            where = {"run": str(entry.run_id), "node": entry.node}
            logger.info("%s run=%s node=%r", entry.kind, *where.values(), extra=where)
        for each in self.happenings:
            if each.kind == "run_finished":
                signals.run_finished.send_robust(Run, run=each.run)
            elif each.kind == "approval_requested":
                signals.approval_requested.send_robust(Wait, wait=each.wait)
            elif each.kind == "approval_decided":
                signals.approval_decided.send_robust(Wait, wait=each.wait, decision=each.decision)
