"""The builder's keyword arguments, typed so that an editor completes them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from workflows.graph.durations import Duration
from workflows.graph.options import Ending


class NodeRef:
    """A node, for use in ``after`` and ``merge``. ``node["large"]`` is the edge ``node:large``."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __getitem__(self, outcome: str) -> str:
        return f"{self.name}:{outcome}"

    @property
    def success(self) -> str:
        """Taken only if the node really succeeded; a waiver is not enough."""
        return self["success"]

    @property
    def rejected(self) -> str:
        return self["rejected"]

    @property
    def failed(self) -> str:
        return self["failed"]

    @property
    def timed_out(self) -> str:
        return self["timed_out"]


Nodes = NodeRef | str | Sequence[NodeRef | str]
People = str | Sequence[str]
Fields = Mapping[str, Mapping[str, Any]]


class Edges(TypedDict, total=False):
    title: str
    after: Nodes
    merge: Nodes


class NodeOptions(Edges, total=False):
    when: str
    tolerate: Ending | Sequence[Ending]


class Repeatable(NodeOptions, total=False):
    for_each: str
    max_parallel: int


class StepOptions(Repeatable, total=False):
    name: str
    config: Mapping[str, Any]
    retries: int
    retry_delay: Duration
    attempt_timeout: Duration
    atomic: bool
    hold_on_failure: bool
    redo: bool


class ApprovalOptions(Repeatable, total=False):
    description: str
    quorum: int | Literal["all"]
    veto: bool
    allow_requester: bool
    exclude: People
    distinct_from: Nodes
    fields: Fields
    allow_send_back: bool
    timeout: Duration
    remind_every: Duration
    escalate_after: Duration
    escalate_to: People


class EventOptions(NodeOptions, total=False):
    key: str
    timeout: Duration
    redo: bool


class TimerOptions(NodeOptions, total=False):
    delay: Duration
    until: str


class ChildOptions(Repeatable, total=False):
    input: Mapping[str, str]
