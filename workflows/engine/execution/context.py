"""The context that the engine hands to a handler."""

import uuid
from copy import copy, deepcopy
from functools import partial
from typing import Any

from django.contrib.auth import get_user_model
from django.utils.functional import cached_property

from workflows.authoring.context import Context, ReceivedEvent
from workflows.authoring.uploads import HandlerFile
from workflows.engine.core import readings
from workflows.engine.core.scope import Results
from workflows.engine.core.state import RunState
from workflows.engine.execution.subject_guard import SubjectGuard
from workflows.graph.references import copy_with_files
from workflows.graph.schema import Step
from workflows.graph.values import digest
from workflows.models import NodeRecord, PastValues, large_values
from workflows.models.large_values import resolve
from workflows.models.nodes import ON_END, UNDO
from workflows.people import persons


class StepContext(Context):
    def __init__(
        self, state: RunState, record: NodeRecord, step: Step, guard: SubjectGuard | None
    ) -> None:
        run = state.run
        about = state.records[record.name.removesuffix(UNDO)]  # for an undo: the step itself
        self.run_id = run.id
        self.attempt = record.attempts
        self.node = "on_end" if record.name == ON_END else about.name
        self.outcome = run.outcome
        self.feedback = _comment(state, record)
        self._results = partial(
            Results, state.graph, state.snapshot(), record.node, undoing=record.is_undo, copy=_copy
        )
        self._readings: dict[str, str] | None = None
        if readings.are_worth_noting(state, record):
            self._readings = {}
        self._copy_results()
        self._key = f"{record.name}:{record.generation or 0}"
        # As they are stored, so that a large one is loaded only if it is read.
        self._originals = {
            "config": step.config,
            "item": state.item(about),
            "state": vars(about)["state"] if record.is_undo or record.is_resuming else None,
            "result": vars(about)["result"] if record.is_undo else None,
        }
        self._event = vars(record)["event"]
        self._root = state.family.root.run
        self._input = run.input
        is_outdated = record.is_undo and about.values_number not in (None, run.values_number)
        self._past_number = about.values_number if is_outdated else None
        self._requester_id = run.requester_id
        self._requesters: dict[Any, Any] | None = None  # if they have been read together
        self._guard = guard if run.subject_type else None  # a child run has no subject of its own

    def __getattr__(self, name: str) -> Any:
        # Copied on first use, since most handlers read few of these.
        if name.startswith("_") or name not in self._originals:
            raise AttributeError(f"A handler's context has no attribute {name!r}")
        self.__dict__[name] = _copy(resolve([self._originals[name]])[0])
        return self.__dict__[name]

    @cached_property
    def event(self) -> ReceivedEvent | None:  # type: ignore[override]
        [event] = resolve([self._event])
        return ReceivedEvent(**deepcopy(event)) if event else None

    @cached_property
    def idempotency_key(self) -> str:  # type: ignore[override]
        return str(uuid.uuid5(self.run_id, self._key))

    @cached_property
    def requester(self) -> Any:
        if self._requester_id is None:
            return None
        if self._requesters is not None:
            return copy(self._requesters.get(self._requester_id))
        return get_user_model()._base_manager.filter(pk=self._requester_id).first()

    @cached_property
    def subject(self) -> Any:
        self._note_subject()
        return self._guard.instance() if self._guard else None

    @cached_property
    def _past(self) -> PastValues | None:
        """For a compensation: the values that its step was called with, if they have changed."""
        if self._past_number is None:
            return None
        return PastValues.objects.get(run_id=self.run_id, number=self._past_number)

    @cached_property
    def input(self) -> Any:  # type: ignore[override]
        if self._readings is not None:
            self._readings[readings.INPUT] = digest(self._input)
        return _copy(self._past.input if self._past else self._input)

    @cached_property
    def subject_values(self) -> Any:  # type: ignore[override]
        if self._past:
            return deepcopy(self._past.subject_values)
        self._note_subject()
        return deepcopy(self._guard.values) if self._guard else None

    def _note_subject(self) -> None:
        if self._guard and self._readings is not None:
            self._readings[readings.SUBJECT] = self._guard.copy.digest

    def _read_ahead(self) -> None:
        """For an async handler, which could not query for these itself."""
        self.subject, self.requester, self._past  # noqa: B018
        if self._root.large_bytes and large_values.reader.get() is None:
            self.state, self.result, self.event, dict(self.results)

    @property
    def _has_past_values(self) -> bool:
        return self._past_number is not None

    def _forget(self) -> None:
        """Before the same call is repeated: drop all that it may have changed."""
        for name in (*self._originals, "event", "input", "subject", "subject_values", "requester"):
            self.__dict__.pop(name, None)
        self._copy_results()

    def _copy_results(self) -> None:
        self.results = results = self._results()
        results.readings = self._readings


def load_requesters(contexts: list[StepContext]) -> None:
    """For async handlers, which could not query for theirs. One query serves them all."""
    keys = {context._requester_id for context in contexts} - {None}
    users = {user.pk: user for user in persons.users_with("pk", keys)}
    for context in contexts:
        context._requesters = users


def _copy(value: Any) -> Any:
    return copy_with_files(value, HandlerFile)


def _comment(state: RunState, record: NodeRecord) -> str | None:
    """With which this run, or else the nearest outer one, was sent back."""
    for run, each in state.path(record):
        why = run.run.why_returned_to(each.node) or run.run.feedback or {}
        if why.get("comment"):
            return str(why["comment"])
    return None
