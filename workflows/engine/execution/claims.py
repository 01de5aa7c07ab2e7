"""Choosing which ready steps a worker takes, and marking them as its own."""

import random
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.utils.translation import gettext as _

from workflows import clock, conf
from workflows.authoring import registry
from workflows.engine.core import gate
from workflows.engine.core.family import MOST_CHILDREN, Family
from workflows.engine.core.state import RunState
from workflows.engine.execution.context import StepContext
from workflows.engine.execution.subject_guard import SubjectGuard
from workflows.engine.planning import attempts
from workflows.engine.planning.status import LOOK_AGAIN
from workflows.graph.statuses import Status
from workflows.models import NodeRecord, Worker
from workflows.models.nodes import COMPARISON, ON_END

QUICK = 0.02  # seconds; only handlers last seen to take less than this share a claim
_BUDGET = 0.05  # the expected seconds of one shared claim
_MOST = 1000
_tokens = random.SystemRandom()


@dataclass(slots=True)
class Claim:
    root_id: UUID
    run_id: UUID
    name: str
    token: int
    handlers: tuple[str, ...]  # several only for an approval's call: handlers; none to compare
    pace_key: tuple[str, ...]  # under which its duration is remembered
    names_people: bool
    may_pause: bool
    atomic: bool
    timeout: timedelta
    guard: SubjectGuard | None  # if the family has a subject
    context: StepContext


class Claimer:
    """One transaction's claims: a single slow or unknown step, or many quick ones."""

    def __init__(self, worker_id: UUID, seconds: dict[tuple[str, ...], float], room: bool) -> None:
        self.claims: list[Claim] = []
        self._worker_id, self._seconds = worker_id, seconds
        self._budget = _BUDGET if room else 0
        self._records: list[NodeRecord] = []
        # In whole seconds, so that a busy run's row seldom changes in an indexed column.
        ends = clock.now() + conf.duration("LEASE") + timedelta(seconds=1)
        self._lease_ends = ends.replace(microsecond=0)

    @property
    def is_full(self) -> bool:
        return self._budget <= 0

    def take(self, family: Family) -> set[RunState]:
        """Claim what fits. Returns the runs that have more which this worker could claim."""
        before = len(self.claims)
        with_more = {state for state in family.planned if self._take(state)}
        if len(family.planned) > 1:
            # Behind slow steps, reading many child runs to claim one would be wasted work.
            served = max(len(self.claims) - before, 1)
            family.appetite = min(served if with_more else family.appetite * 8, MOST_CHILDREN)
        return with_more

    def finish(self) -> None:
        for record in self._records if len(self._records) > 1 else ():
            record.shared = True

    def _take(self, state: RunState) -> bool:
        taken: list[tuple[NodeRecord, tuple[str, ...]]] = []
        lacking, more = [], False
        for record in state.ready.values():
            if not gate.may_call(state, record):
                continue
            handlers = _handlers(state, record)
            if absent := [name for name in handlers if name not in registry.handlers]:
                lacking += absent
                continue
            seconds = self._seconds.get(_pace_key(state, handlers), QUICK)
            alone = seconds >= QUICK or record.alone or record.deaths
            if self.is_full or (alone and (taken or self.claims)):
                more = True
                break
            self._budget -= _BUDGET if alone else max(seconds, _BUDGET / _MOST)
            taken.append((record, handlers))
        for record, handlers in taken:
            self._claim(state, record, handlers)
        if lacking:
            _note_lacking(state, lacking)
        return more

    def _claim(self, state: RunState, record: NodeRecord, handlers: tuple[str, ...]) -> None:
        state.changes.save(state.run, record)  # while it is still ours, so its report is cleared
        record.status = Status.RUNNING
        record.due_at = state.now
        record.token = _tokens.getrandbits(62) + 1
        record.worker_id = self._worker_id
        if attempts.is_new_attempt(record):
            record.attempts += 1
        record.started_at = record.started_at or state.now
        if not record.has_paused:
            record.values_number = state.run.values_number
        state.save(record)
        state.look_again(self._lease_ends)
        node, step = state.node(record), attempts.options(state, record)
        guard = SubjectGuard.for_call(state, record)
        self._records.append(record)
        self.claims.append(
            Claim(
                root_id=state.run.root_id or state.run.id,
                run_id=state.run.id,
                name=record.name,
                token=record.token,
                handlers=handlers,
                pace_key=_pace_key(state, handlers),
                names_people=node.asks_people,
                may_pause=node.has_effects and not record.is_undo,
                atomic=step.atomic,
                timeout=step.attempt_timeout,
                guard=guard,
                context=StepContext(state, record, step, guard),
            )
        )


def wake_for_local_handlers(family: Family) -> None:
    """If a family was set aside for a handler that this worker has, find the run that needs it."""
    root = family.root
    if root.run.needs in registry.handlers:
        root.run.needs = None
        for state in family.live(root):
            family.wake(state)


def _handlers(state: RunState, record: NodeRecord) -> tuple[str, ...]:
    if record.name == COMPARISON:
        return ()
    if record.name == ON_END:
        return (str(state.graph.header.on_end),)
    if record.node in state.graph.approvals:
        return tuple(state.graph.approvals[record.node].calls)
    step = attempts.options(state, record)
    if record.is_undo:
        return (str(step.compensate),)
    return ((record.event is not None and step.resume) or step.handler,)


def _pace_key(state: RunState, handlers: tuple[str, ...]) -> tuple[str, ...]:
    return handlers or (COMPARISON, state.run.workflow)


def _note_lacking(state: RunState, lacking: list[str]) -> None:
    """Leave the run for a worker that has the handler, or block it if there is none."""
    offers = Worker.objects.alive().values_list("handlers", flat=True)
    offered = {name for handlers in offers for name in handlers}
    state.look_again(state.now + LOOK_AGAIN)
    state.family.root.run.needs = next((name for name in lacking if name in offered), lacking[0])
    if absent := [name for name in lacking if name not in offered]:
        message = _('No running worker has the handler "%s". Start one whose code has it.')
        state.trouble = message % absent[0]
