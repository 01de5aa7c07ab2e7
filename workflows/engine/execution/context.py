"""The context that the engine hands to a handler."""

import uuid
from copy import deepcopy
from functools import cached_property, partial
from typing import Any

from django.contrib.auth import get_user_model

from workflows.authoring import subjects
from workflows.authoring.context import Context, ReceivedEvent
from workflows.engine.planning import comparing
from workflows.engine.planning.state import RunState
from workflows.engine.scope import Results
from workflows.graph.schema import Step
from workflows.models import NodeRecord
from workflows.models.nodes import ON_END, UNDO
from workflows.models.runs import Stage


class SubjectChanged(BaseException):
    """Ends a call before it can act on values that nobody approved. Not for handlers to catch."""


class StepContext(Context):
    def __init__(self, state: RunState, record: NodeRecord, step: Step, *, guarded: bool) -> None:
        run = state.run
        about = state.records[record.name.removesuffix(UNDO)]  # for an undo: the step itself
        self.run_id, self.attempt = run.id, record.attempts
        self.node = "on_end" if record.name == ON_END else about.name
        self.outcome = run.outcome if run.stage == Stage.ENDING else None
        self.feedback = (run.feedback or {}).get("comment")
        self._results = partial(Results, state.graph, state.records, record.node)
        self.results = self._results()
        self._key = f"{record.name}:{record.generation or 0}"
        self._originals = {
            "input": run.input,
            "config": step.config,
            "item": state.item(about),
            "state": about.state if record.is_undo or record.event is not None else None,
            "event": record.event and ReceivedEvent(**record.event),
            "result": about.result if record.is_undo else None,
        }
        self._requester_id, self._subject_id = run.requester_id, run.subject_id
        self._declared, self._approved = state.graph.header.subject, run.subject_values
        self._guarded = guarded
        self._root = comparing.guarding_root(state, record)
        decided = not record.node or record.node in state.graph.below_approval
        self._compares_first = decided or self._root is not None
        self._locks = False

    def __getattr__(self, name: str) -> Any:
        # Copied on first use, since most handlers read few of these.
        if name.startswith("_") or name not in self._originals:
            raise AttributeError(f"A handler's context has no attribute {name!r}")
        self.__dict__[name] = deepcopy(self._originals[name])
        return self.__dict__[name]

    @cached_property
    def idempotency_key(self) -> str:  # type: ignore[override]
        return str(uuid.uuid5(self.run_id, self._key))

    @cached_property
    def requester(self) -> Any:
        if self._requester_id is None:
            return None
        return get_user_model()._base_manager.filter(pk=self._requester_id).first()

    @cached_property
    def subject(self) -> Any:
        if self._declared is None:
            return None
        instance = subjects.load(self._declared, self._subject_id, lock=self._locks)
        if self._guarded and subjects.values_of(self._declared, instance) != self._approved:
            raise SubjectChanged
        return instance

    def _prepare(self, *, atomic: bool, is_async: bool) -> None:
        self._locks = atomic
        if self._root and (declared := self._root.graph.header.subject):
            instance = subjects.load(declared, self._root.subject_id, lock=atomic)
            if subjects.values_of(declared, instance) != self._root.subject_values:
                raise SubjectChanged
        # An async handler could not query for these itself.
        if is_async or (self._guarded and self._compares_first):
            self.subject  # noqa: B018
        if is_async:
            self.requester  # noqa: B018

    def _forget(self) -> None:
        """Before the same call is repeated: drop all that it may have changed."""
        for name in (*self._originals, "subject", "requester"):
            self.__dict__.pop(name, None)
        self.results = self._results()

    def _own_doing(self) -> dict[str, subjects.Values]:
        """The subject's new values, if this call changed them while it held the lock."""
        if self._declared and self._guarded and self._locks and "subject" in self.__dict__:
            values = subjects.current(self._declared, self._subject_id)
            if values != self._approved:
                return {"subject": values}
        return {}
