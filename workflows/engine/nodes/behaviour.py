"""The questions that a kind of node answers, and the actions that it can answer with."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from django.utils.translation import gettext as _

from workflows.engine.core.scope import Scope
from workflows.graph.schema import Node
from workflows.graph.statuses import Status
from workflows.graph.structure import Graph
from workflows.models import NodeRecord, Wait
from workflows.people.naming import Bars
from workflows.people.principals import Principal

N = TypeVar("N", bound=Node)


@dataclass(frozen=True)
class CallHandler:
    event: dict[str, Any] | None = None  # the one that a paused step resumes with


@dataclass(frozen=True, kw_only=True)
class AskPeople:
    approvers: list[Principal]
    excluded: list[Principal]
    namesakes: Bars  # who has each excluded name now, for the run to remember
    escalate_to: list[Principal]
    description: str | None
    initial: dict[str, Any] | None
    quorum: int | Literal["all"]
    deadline: datetime | None
    due_at: datetime | None
    remind_at: datetime | None
    escalate_at: datetime | None


@dataclass(frozen=True)
class AwaitEvent:
    names: list[str]
    address: str
    deadline: datetime | None
    start_over: bool | None = None  # Pause(retry=True)


@dataclass(frozen=True, kw_only=True)
class AwaitTime:
    until: datetime
    awaited: str  # the same for as long as an earlier wait would still do


@dataclass(frozen=True)
class StartChild:
    graph: Graph
    input: dict[str, Any]


@dataclass(frozen=True)
class ForEach:
    items: list[Any]


@dataclass(frozen=True)
class Repeat:
    """Take one turn after another."""


@dataclass(frozen=True)
class Finish:
    status: Status
    result: Any = None
    outcome: str | None = None
    error: str | None = None


Action = CallHandler | AskPeople | AwaitEvent | AwaitTime | StartChild | ForEach | Repeat | Finish


class Behaviour(ABC, Generic[N]):
    """It reads, and never writes: planning carries out what it answers."""

    @abstractmethod
    def begin(self, node: N, scope: Scope) -> Action:
        """Raises ``ExpressionError`` or ``WorkflowError``, which fail the node."""

    def stands(self, record: NodeRecord, action: Any) -> bool:
        """Whether earlier work still counts, now that its basis has changed and ``begin`` has
        given this action."""
        return False

    def wait_closed(self, node: N, wait: Wait) -> CallHandler | Finish:
        """What follows from a wait that was answered, or whose time came."""
        if wait.status == Wait.Status.TIMED_OUT:
            return Finish(Status.TIMED_OUT, error=_("The deadline passed."))
        if wait.status == Wait.Status.SET:
            return self.set_by_hand(node, wait.result["data"])
        if wait.status == Wait.Status.RECEIVED and wait.result["error"] is not None:
            return Finish(Status.FAILED, error=wait.result["error"])
        return self.answered(node, wait)

    def answered(self, node: N, wait: Wait) -> CallHandler | Finish:
        return Finish(Status.SUCCESS, wait.result)

    def why_no_result(self, node: N) -> str | None:
        """Why an operator cannot give this node's result."""
        return _("Only a step or an event can be given a result by hand.")

    def set_by_hand(self, node: N, result: Any) -> Finish:
        return Finish(Status.SUCCESS, result, outcome=next(iter(node.outcome_names), None))
