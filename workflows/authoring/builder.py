"""Writes a workflow's document in Python. The one validator checks it, like any other."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, Unpack, overload
from uuid import NAMESPACE_OID, uuid5

from django.apps import apps
from django.db.models import Model
from django.utils.functional import Promise

from workflows.authoring import registry
from workflows.authoring.checking import check
from workflows.authoring.registry import H, Handler
from workflows.exceptions import DefinitionError, Problem
from workflows.graph import limits
from workflows.graph.durations import Duration
from workflows.graph.schema import Ending
from workflows.graph.structure import Graph


class NodeRef:
    """A node, for use in ``after`` and ``merge``. ``node["large"]`` is the edge ``node:large``."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __getitem__(self, outcome: "str | NodeRef") -> str:
        return f"{self.name}:{_data(outcome)}"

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
    keep_going: bool


class StepOptions(Repeatable, total=False):
    name: str
    config: Mapping[str, Any]
    retries: int
    retry_delay: Duration
    attempt_timeout: Duration
    concurrency: int
    atomic: bool
    hold_on_failure: bool
    redo: bool


class RequestOptions(Repeatable, total=False):
    description: str
    exclude: People
    fields: Fields
    timeout: Duration
    due: Duration
    remind_every: Duration
    escalate_after: Duration
    escalate_to: People


class ApprovalOptions(RequestOptions, total=False):
    quorum: int | str
    veto: bool
    allow_requester: bool
    distinct_from: Nodes
    rejection_fields: Fields
    allow_send_back: bool
    send_back_to: Nodes
    allow_add_approver: bool


class TaskOptions(RequestOptions, total=False):
    outcomes: Sequence[str]
    redo: bool


class EventOptions(NodeOptions, total=False):
    key: str
    timeout: Duration
    redo: bool


class TimerOptions(NodeOptions, total=False):
    delay: Duration
    until: str


class ChildOptions(Repeatable, total=False):
    input: Mapping[str, str]
    repeat_until: str
    max_repeats: int


class RaceOptions(TypedDict, total=False):
    title: str
    need: int
    tolerate: Ending | Sequence[Ending]


class StepRef(NodeRef):
    """A step. Calling it calls its handler, so that it can be tested as a plain function."""

    def __init__(self, workflow: "Workflow", name: str, function: Handler) -> None:
        super().__init__(name)
        self._workflow = workflow
        self._function = function

    def __call__(self, ctx: Any) -> Any:
        return self._function(ctx)

    def compensate(self, function: H) -> H:
        """Name the handler that undoes this step when the run does not succeed."""
        return self._workflow._attach(self.name, "compensate", function)

    def resume(self, function: H) -> H:
        """Name the handler that continues this step when its ``Pause`` ends."""
        return self._workflow._attach(self.name, "resume", function)


class Workflow:
    """A workflow defined in code. Put it in an installed app's ``workflows.py``.

    Raises ``DefinitionError`` if the name is taken. The rest is checked by Django's system checks,
    and when a run starts.
    """

    def __init__(
        self,
        name: str,
        *,
        title: str = "",
        description: str = "",
        input: Fields | None = None,
        subject: Mapping[str, type[Model] | str | Sequence[str]] | None = None,
        starters: People = (),
        resubmit_within: Duration | None = None,
    ) -> None:
        # Once Django has started, a test may define a name again.
        if name in registry.workflows and not apps.ready:
            raise DefinitionError([Problem(("name",), f'"{name}" is defined twice. Rename one.')])
        self.name = name
        header = {"name": name, "title": title, "description": description, "input": input}
        more = {"subject": subject, "starters": starters, "resubmit_within": resubmit_within}
        self._header = _data({**header, **more})
        self._nodes: dict[str, dict[str, Any]] = {}
        self._problems: list[Problem] = []
        self._graph: Graph | None = None
        registry.workflows[name] = self

    @overload
    def step(self, function: Handler, /, **options: Unpack[StepOptions]) -> StepRef: ...
    @overload
    def step(self, /, **options: Unpack[StepOptions]) -> Callable[[Handler], StepRef]: ...
    def step(self, function: Handler | None = None, /, **options: Unpack[StepOptions]) -> Any:
        """Make a function a step, named after it unless ``name`` is given."""
        if function is None:
            return lambda function: self.step(function, **options)
        name = options.pop("name", None) or function.__name__
        self._add("step", name, options)
        return StepRef(self, name, self._attach(name, "handler", function))

    def approval(
        self, name: str, *, approvers: People, **options: Unpack[ApprovalOptions]
    ) -> NodeRef:
        """Wait for people to say yes."""
        return self._add("approval", name, {"approvers": approvers, **options})

    def task(self, name: str, *, assignees: People, **options: Unpack[TaskOptions]) -> NodeRef:
        """Wait for a person to do something. ``node["refer"]`` is the edge of an outcome."""
        return self._add("task", name, {"assignees": assignees, **options})

    def race(self, name: str, *, between: Nodes, **options: Unpack[RaceOptions]) -> NodeRef:
        """Go on once the first of these nodes succeeds. ``node["name"]`` is that winner's edge."""
        return self._add("race", name, {"between": between, **options})

    def event(
        self, name: str, *, event: str | Sequence[str], **options: Unpack[EventOptions]
    ) -> NodeRef:
        """Wait for an outside event; of several, the first to come is the outcome."""
        return self._add("event", name, {"event": event, **options})

    def timer(self, name: str, **options: Unpack[TimerOptions]) -> NodeRef:
        """Wait for a ``delay``, or ``until`` a moment."""
        return self._add("timer", name, options)

    def choice(
        self, name: str, *, cases: Mapping[str, str | bool], **options: Unpack[Edges]
    ) -> NodeRef:
        """Pick the first case whose condition is true. ``node["case"]`` is its edge."""
        return self._add("choice", name, {"cases": cases, **options})

    def workflow(
        self, name: str, *, workflow: "str | Workflow", **options: Unpack[ChildOptions]
    ) -> NodeRef:
        """Run another workflow, and end as it does."""
        return self._add("workflow", name, {"workflow": workflow, **options})

    def on_end(self, function: H) -> H:
        """Name the handler that runs last, however the run ends."""
        self._header["on_end"] = self._register(":on_end", function)
        return function

    @property
    def document(self) -> dict[str, Any]:
        return {**self._header, "nodes": self._nodes}

    @property
    def graph(self) -> Graph:
        """The checked definition. Raises ``DefinitionError``."""
        if self._graph is None:
            self._graph = check(self.document, lambda graph: self._problems)
        return self._graph

    def _add(self, kind: str, name: str, options: NodeOptions | Mapping[str, Any]) -> NodeRef:
        if name in self._nodes:
            self._problems.append(Problem(("nodes", name), "two nodes have this name. Rename one."))
        self._nodes[name] = {"type": kind, **_data(options)}
        self._graph = None
        return NodeRef(name)

    def _attach(self, node: str, option: str, function: H) -> H:
        suffix = f".{node}" if option == "handler" else f".{node}:{option}"
        self._nodes[node][option] = self._register(suffix, function)
        return function

    def _register(self, suffix: str, function: Handler) -> str:
        # Named after the node, so that renaming a function does not strand a live run.
        name = self.name + suffix
        if len(name) > limits.NAME:
            name = f"{name[: limits.NAME - 33]}~{uuid5(NAMESPACE_OID, name).hex}"
        registry.handlers[name] = function
        self._graph = None
        return name


def _data(value: Any) -> Any:
    if isinstance(value, NodeRef | Workflow):
        return value.name
    if isinstance(value, type) and issubclass(value, Model):
        return value._meta.label
    if isinstance(value, Mapping):
        return {key: _data(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_data(each) for each in value]
    return str(value) if isinstance(value, Promise) else value
