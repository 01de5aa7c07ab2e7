"""Choosing which ready steps a worker takes, and marking them as its own."""

import random
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.utils.translation import gettext as _

from workflows import clock, conf
from workflows.authoring import registry
from workflows.engine.execution.context import StepContext
from workflows.engine.planning import attempts, comparing, status
from workflows.engine.planning.state import RunState
from workflows.graph.schema import Approval, Step
from workflows.graph.statuses import Status
from workflows.models import NodeRecord, Worker
from workflows.models.nodes import ON_END

QUICK = 0.02  # seconds; only handlers last seen to take less than this share a claim
_BUDGET = 0.05  # the expected seconds of one shared claim
_MOST = 1000
_tokens = random.SystemRandom()


@dataclass(slots=True)
class Claim:
    run_id: UUID
    name: str
    token: int
    handlers: tuple[str, ...]  # several only for an approval's call: handlers
    names_people: bool
    may_pause: bool
    atomic: bool
    timeout: timedelta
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

    def take(self, state: RunState) -> bool:
        """Claim what fits. Returns whether the run has more that this worker could claim."""
        taken: list[tuple[NodeRecord, tuple[str, ...]]] = []
        lacking, more = [], False
        for record in state.ready.values():
            if not status.may_claim(state, record):
                continue
            handlers = _handlers(state, record)
            if absent := [name for name in handlers if name not in registry.handlers]:
                lacking += absent
                continue
            seconds = self._seconds.get(handlers, QUICK)
            alone = seconds >= QUICK or record.alone or record.deaths
            if self.is_full or (alone and (taken or self.claims)):
                more = True
                break
            self._budget -= _BUDGET if alone else max(seconds, _BUDGET / _MOST)
            taken.append((record, handlers))
        for record, handlers in taken:
            self._claim(state, record, handlers)
        _note_lacking(state, lacking)
        return more

    def finish(self) -> None:
        for record in self._records if len(self._records) > 1 else ():
            record.shared = True

    def _claim(self, state: RunState, record: NodeRecord, handlers: tuple[str, ...]) -> None:
        guarded = state.graph.header.subject is not None and comparing.guards(state, record)
        record.status, record.due_at = Status.RUNNING, state.now
        record.token, record.worker_id = _tokens.getrandbits(62) + 1, self._worker_id
        record.attempts += attempts.is_new_attempt(record)
        record.started_at = record.started_at or state.now
        state.save(record)
        state.look_again(self._lease_ends)
        node, step = state.node(record), attempts.options(state, record)
        self._records.append(record)
        self.claims.append(
            Claim(
                run_id=state.run.id,
                name=record.name,
                token=record.token,
                handlers=handlers,
                names_people=isinstance(node, Approval),
                may_pause=isinstance(node, Step) and not record.is_undo,
                atomic=step.atomic,
                timeout=step.attempt_timeout,
                context=StepContext(state, record, step, guarded=guarded),
            )
        )


def _handlers(state: RunState, record: NodeRecord) -> tuple[str, ...]:
    node = state.node(record)
    if record.name == ON_END:
        return (str(state.graph.header.on_end),)
    if isinstance(node, Approval):
        return tuple(node.calls)
    step = attempts.options(state, record)
    if record.is_undo:
        return (str(step.compensate),)
    return ((record.event is not None and step.resume) or step.handler,)


def _note_lacking(state: RunState, lacking: list[str]) -> None:
    """Leave the run for a worker that has the handler, or block it if there is none."""
    state.run.needs = None
    if lacking:
        offers = Worker.objects.alive().values_list("handlers", flat=True)
        offered = {name for handlers in offers for name in handlers}
        state.run.needs = next((name for name in lacking if name in offered), lacking[0])
        if absent := [name for name in lacking if name not in offered]:
            message = _('No running worker has the handler "%s". Start one whose code has it.')
            state.trouble = message % absent[0]
