"""The handlers of the random workflows. They only note what they did, and judge nothing,
because the engine would take an exception here for an ordinary failure of the step."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from itertools import count
from uuid import UUID

import workflows
from tests.site.models import Entry
from tests.validity.graphs import LARGE, SMALL
from workflows import Fail, Pause

# A step's edit can cause the step to be redone, so without a limit a run might never rest.
_EDITS_PER_STEP = 2


class Killed(KeyboardInterrupt):
    """The engine lets this through, and the step's transaction is rolled back."""


class Answer(Enum):
    RETURNED = auto()
    PAUSED = auto()
    RAISED = auto()
    DIED = auto()


@dataclass(kw_only=True)
class Call:
    role: str  # "step", "undo" or "on_end"
    number: int
    run_id: UUID
    name: str
    key: str
    items: tuple  # its own item, and those of the outer runs
    resumes: bool
    outcome: str | None
    acts_outside: bool  # it has an effect that no rollback takes back
    answer: Answer = Answer.RETURNED
    result: int | None = None
    pause: Pause | None = None
    edits: bool = False
    # The ledger fills these in afterwards.
    path: tuple = ()
    is_atomic: bool = True
    committed: bool = False

    def has_its_row(self):
        return Entry.objects.filter(note=str(self.number)).exists()


class Handlers:
    def __init__(self, rng):
        self.rng = rng
        self.calls = []
        self.dies = False  # in the middle of the next call
        self.cooperates = False  # no more failures or edits
        self._numbers = count(1)
        self._edits = Counter()
        self._edited = set()
        workflows.handler("validity.step")(self.step)
        workflows.handler("validity.undo")(self.undo)
        workflows.handler("validity.on_end")(self.on_end)

    def step(self, ctx):
        config = ctx.config
        edits = "adds" in config and not ctx.event and not self.cooperates
        edits = edits and self._edits[ctx.node] < _EDITS_PER_STEP
        # The engine may end the call when the subject is read, so that comes before any effect.
        subject = ctx.subject if edits else None
        if config.get("reads"):
            dict(ctx.results)
        call = self._begin("step", ctx, failure_rate=0.5 if config.get("flaky") else 0.04)
        if subject:
            self._edits[ctx.node] += 1
            self._edited.add(ctx.node)
            _add(call, subject, config["adds"])
        self._act(call)
        if config.get("pauses") and not ctx.event:
            call.answer = Answer.PAUSED
            call.pause = self._pause(call)
            return call.pause
        call.result = self.rng.choice([SMALL, LARGE]) if config.get("varies") else SMALL
        return call.result

    def undo(self, ctx):
        reverts = ctx.config.get("reverts") and ctx.node in self._edited
        subject = ctx.subject if reverts else None
        call = self._begin("undo", ctx, failure_rate=0.1)
        if subject:
            self._edited.remove(ctx.node)
            _add(call, subject, -ctx.config["adds"])
        self._act(call)

    def on_end(self, ctx):
        self._act(self._begin("on_end", ctx, failure_rate=0.12))

    def _begin(self, role, ctx, failure_rate):
        call = Call(
            role=role,
            number=next(self._numbers),
            run_id=ctx.run_id,
            name=ctx.node,
            key=ctx.idempotency_key,
            items=(ctx.input["line"], ctx.item),
            resumes=role == "step" and ctx.event is not None,
            outcome=ctx.outcome,
            acts_outside=ctx.config.get("outside", False),
        )
        self.calls.append(call)
        if not self.cooperates and not self.dies and self.rng.random() < failure_rate:
            call.answer = Answer.RAISED
            raise self.rng.choice([Fail, RuntimeError])("it broke")
        return call

    def _act(self, call):
        Entry.objects.create(run=call.run_id, node=call.name, note=str(call.number))
        if self.dies:
            call.answer = Answer.DIED
            raise Killed

    def _pause(self, call):
        return Pause(
            f"reply-{call.number}",
            key=self.rng.choice([None, "bank"]),
            timeout=self.rng.choice([None, "3h", "3h"]),
            retry=self.rng.random() < 0.3,
        )


def _add(call, subject, difference):
    call.edits = True
    subject.amount += difference
    subject.save()
