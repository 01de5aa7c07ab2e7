"""Choosing which ready steps a worker takes, and marking them as its own."""

import math
import random
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from inspect import iscoroutinefunction
from uuid import UUID

from django.utils.translation import gettext as _

from workflows import clock, conf
from workflows.authoring import registry
from workflows.engine.core import gate
from workflows.engine.core.family import MOST_CHILDREN, Family
from workflows.engine.core.state import RunState
from workflows.engine.execution.context import StepContext, load_requesters
from workflows.engine.execution.lines import Lines, line_of
from workflows.engine.execution.subject_guard import SubjectGuard
from workflows.engine.planning import attempts
from workflows.engine.planning.status import LOOK_AGAIN
from workflows.graph import limits
from workflows.graph.statuses import Status
from workflows.models import NodeRecord, Worker
from workflows.models.nodes import COMPARISON, ON_END

QUICK = 0.02  # seconds; only handlers last seen to take less than this share a claim
EDITS = math.inf  # in place of the seconds of a handler that edits its subject
_BUDGET = 0.05  # the expected seconds of one shared claim
_MOST = 1000
_tokens = random.SystemRandom()


class Lane(StrEnum):
    """Where in a worker a handler runs. The value is the name of the line for its places."""

    MAIN = "main"  # one after another, on the thread that plans
    LOOP = "loop"
    THREADS = "threads"


@dataclass(kw_only=True)
class Room:
    """What a worker can take on, beside the steps that it is running."""

    is_open: bool = True
    places: dict[str, int] = field(default_factory=dict)  # free, in each other lane that it has
    running: Collection["Claim"] = ()
    largest_crowd: float = math.inf  # that the suspects among them allow

    @property
    def is_crowded(self) -> bool:
        return len(self.running) >= self.largest_crowd


@dataclass(slots=True, eq=False)
class Claim:
    root_id: UUID
    run_id: UUID
    name: str
    token: int
    handlers: tuple[str, ...]  # several only for an approval's call: handlers; none to compare
    pace_key: tuple[str, ...]  # under which its duration is remembered
    lane: Lane
    largest_crowd: float
    names_people: bool
    may_pause: bool
    atomic: bool
    timeout: timedelta
    guard: SubjectGuard | None  # if the family has a subject
    context: StepContext


@dataclass(slots=True)
class _Choice:
    record: NodeRecord
    handlers: tuple[str, ...]
    lane: Lane
    line: str | None = None  # in which it has taken a place


class Claimer:
    """One transaction's claims. The main lane gets one slow or unknown step, or many quick ones."""

    def __init__(
        self, worker_id: UUID, seconds: dict[tuple[str, ...], float], room: Room, lines: Lines
    ) -> None:
        self.claims: list[Claim] = []
        self.needs_smaller_crowd = False  # for a suspect that is next in turn
        self._worker_id, self._seconds, self._room, self._lines = worker_id, seconds, room, lines
        self._budget = _BUDGET
        self._crowd = len(room.running)
        self._records: list[NodeRecord] = []
        self._lanes: dict[tuple[str, ...], Lane] = {}
        # In whole seconds, so that a busy run's row seldom changes in an indexed column.
        ends = clock.now() + conf.duration("LEASE") + timedelta(seconds=1)
        self._lease_ends = ends.replace(microsecond=0)

    @property
    def is_full(self) -> bool:
        return self._budget <= 0 or self._is_closed

    @property
    def _is_closed(self) -> bool:
        room = self._room
        return not room.is_open or self.needs_smaller_crowd or self._crowd >= room.largest_crowd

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
        for record, claim in zip(self._records, self.claims, strict=True):
            # Nothing is claimed while the main lane is busy. In the others, more may come.
            may_be_joined = claim.lane != Lane.MAIN and claim.largest_crowd > 1
            record.crowd = self._crowd if self._crowd > 1 or may_be_joined else None
        if on_loop := [claim.context for claim in self.claims if claim.lane == Lane.LOOP]:
            load_requesters(on_loop)

    def _take(self, state: RunState) -> bool:
        chosen: list[_Choice] = []
        lacking, more = [], False
        waiting: set[str] = set()  # the nodes whose other items need not be looked at
        for record in state.ready.values():
            if record.node in waiting or not gate.may_call(state, record):
                continue
            handlers = _handlers(state, record)
            if absent := [name for name in handlers if name not in registry.handlers]:
                lacking += absent
                continue
            choice = _Choice(record, handlers, self._lane(handlers))
            if self._must_be_left(state, choice):
                more = True
                break
            if self._has_to_wait(state, choice, chosen):
                waiting.add(record.node)
                continue
            self._make_room(state, choice)
            chosen.append(choice)
        for choice in chosen:
            self._claim(state, choice)
        if lacking:
            _note_lacking(state, lacking)
        return more

    def _lane(self, handlers: tuple[str, ...]) -> Lane:
        if handlers not in self._lanes:
            is_async = len(handlers) == 1 and iscoroutinefunction(registry.handlers[handlers[0]])
            lane = Lane.LOOP if is_async else Lane.THREADS
            self._lanes[handlers] = lane if lane in self._room.places else Lane.MAIN
        return self._lanes[handlers]

    def _must_be_left(self, state: RunState, choice: _Choice) -> bool:
        """Whether it is for another worker, or for our next turn."""
        if self._is_closed:
            return True
        if self._crowd >= (choice.record.largest_crowd or math.inf):
            self.needs_smaller_crowd = True
            return True
        if choice.lane != Lane.MAIN:
            return False
        return self._budget <= 0 or (self._budget < _BUDGET and self._goes_alone(state, choice))

    def _has_to_wait(self, state: RunState, choice: _Choice, chosen: list[_Choice]) -> bool:
        """If so, this sees to it that the run gets another look."""
        record = choice.record
        if record.is_of_a_node and (state.family.root.run.large_bytes or 0) > limits.RUN_BYTES:
            message = _("This run's results are over the limit of %d MB. Cancel it.")
            state.trouble = message % (limits.RUN_BYTES >> 20)
            return True
        if choice.lane != Lane.MAIN:
            if not self._room.places[choice.lane]:
                self._lines.join(choice.lane, state)
                return True
            if self._needs_a_held_subject(state, choice, chosen):
                return True  # until that one reports, which has this same run planned
        if limit := attempts.options(state, record).concurrency:
            choice.line = line_of(state.run.workflow, record.node)
            if not self._lines.take_place(choice.line, limit):
                self._lines.join(choice.line, state, limit)
                return True
        return False

    def _needs_a_held_subject(
        self, state: RunState, choice: _Choice, chosen: list[_Choice]
    ) -> bool:
        """Steps that lock one subject take turns anyway, and each would keep a connection."""
        root, key = state.family.root.run, _pace_key(state, choice.handlers)
        is_atomic = choice.lane == Lane.THREADS and attempts.options(state, choice.record).atomic
        if not (is_atomic and root.subject_type):
            return False
        if not (gate.is_gated(state, choice.record) or self._seconds.get(key) == EDITS):
            return False
        ours = (*self._room.running, *self.claims)
        return any(each.handlers == choice.handlers for each in chosen) or any(
            each.run_id == state.run.id and each.pace_key == key for each in ours
        )

    def _goes_alone(self, state: RunState, choice: _Choice) -> bool:
        seconds = self._seconds.get(_pace_key(state, choice.handlers), QUICK)
        return bool(seconds >= QUICK or choice.record.largest_crowd or choice.record.deaths)

    def _make_room(self, state: RunState, choice: _Choice) -> None:
        room = self._room
        self._crowd += 1
        room.largest_crowd = min(room.largest_crowd, choice.record.largest_crowd or math.inf)
        if choice.lane != Lane.MAIN:
            room.places[choice.lane] -= 1
        elif self._goes_alone(state, choice):
            self._budget = 0
        else:
            self._budget -= max(self._seconds[_pace_key(state, choice.handlers)], _BUDGET / _MOST)

    def _claim(self, state: RunState, choice: _Choice) -> None:
        record = choice.record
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
        if choice.line:
            self._lines.hold_place(choice.line, record)
        node, step = state.node(record), attempts.options(state, record)
        guard = SubjectGuard.for_call(state, record)
        self._records.append(record)
        self.claims.append(
            Claim(
                root_id=state.run.root_id or state.run.id,
                run_id=state.run.id,
                name=record.name,
                token=record.token,
                handlers=choice.handlers,
                pace_key=_pace_key(state, choice.handlers),
                lane=choice.lane,
                largest_crowd=record.largest_crowd or math.inf,
                names_people=node.asks_people,
                may_pause=node.calls_handler and not record.is_undo,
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
    if record.node in state.graph.asking:
        return tuple(state.graph.asking[record.node].calls)
    step = attempts.options(state, record)
    if record.is_undo:
        return (str(step.compensate),)
    return ((record.is_resuming and step.resume) or step.handler,)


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
