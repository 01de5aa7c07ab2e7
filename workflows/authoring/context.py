"""What a handler is given, and what it may answer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any
from uuid import UUID

from workflows.graph.durations import Duration


@dataclass(frozen=True)
class Pause:
    """Return this to free the worker until ``event`` comes.

    The step's resume handler is then called with ``ctx.state`` and ``ctx.event``. Without a
    ``key`` the event is addressed to the run. An error event fails the step and a passed
    ``timeout`` ends it ``timed_out``, unless ``retry`` asks to start over while retries last.
    """

    event: str
    _: KW_ONLY
    key: str | int | UUID | None = None
    state: Any = None
    timeout: Duration | None = None
    retry: bool = False


class Fail(Exception):
    """Raise this to fail the step at once, whatever its ``retries``."""


@dataclass(frozen=True)
class ReceivedEvent:
    name: str
    data: Any


class Context(ABC):
    """A handler's one argument. Its data are copies: changing them changes nothing stored."""

    run_id: UUID
    node: str
    """The node's name; for an item of a for_each, as in ``pay[2]``."""
    attempt: int
    """1 for the first try."""
    idempotency_key: str
    """The same on every attempt, and new only once the step is done anew. Pass it to services."""
    outcome: str | None
    """In ``on_end`` and in a compensation: the status that the run is about to have."""

    input: dict[str, Any]
    subject_values: dict[str, Any] | None
    """The run's copy of its subject's listed fields: exactly what was approved."""
    results: Mapping[str, Any]
    """By name, the result of each upstream node that succeeded or was rejected; if waived, None."""
    config: dict[str, Any]
    item: Any
    state: Any
    """When resuming or compensating: what ``Pause`` saved."""
    event: ReceivedEvent | None
    result: Any
    """In a compensation: what the step returned."""
    feedback: str | None
    """After a send-back: the approver's comment."""

    @property
    @abstractmethod
    def subject(self) -> Any:
        """The run's Django object as it was approved; an atomic step holds its row's lock."""

    @property
    @abstractmethod
    def requester(self) -> Any:
        """The user who started the run, or ``None``."""
