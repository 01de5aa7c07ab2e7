"""The shape of a definition, and of its options' values. Other rules are in ``validation``."""

import re
from datetime import timedelta
from enum import Enum, auto
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
)
from pydantic.json_schema import GenerateJsonSchema

from workflows.graph import durations, limits
from workflows.graph.durations import Computed, Span
from workflows.people.principals import Kind, Principal

FieldType = Literal[
    "text", "integer", "decimal", "boolean", "date", "datetime", "email", "url", "choice", "json",
    "file", "user",
]  # fmt: skip

_SIZE = r"^([0-9]+(?:\.[0-9]+)?) ?([kKmMgG]?)[bB]$"


def _one_or_many(item: Any) -> BeforeValidator:
    def as_list(value: Any) -> Any:
        return value if isinstance(value, list) else [value]

    return BeforeValidator(as_list, json_schema_input_type=item | list[item])


def _as_expression(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _positive(duration: Any) -> Any:
    if not duration:
        raise ValueError("must be longer than 0 seconds.")
    return duration


def _person(text: str) -> str:
    principal = Principal.written(text)
    if principal.kind != Kind.EXPRESSION and len(principal.value) > limits.NAME:
        raise ValueError(f"is longer than the limit of {limits.NAME} characters.")
    return Principal.tidy(text)


def check_quorum(value: Any) -> int | Literal["all"]:
    if value == "all":
        return "all"
    if not (type(value) is int and 1 <= value <= limits.ITEMS):
        raise ValueError(f'expected "all" or a whole number from 1, but got {value!r:.80}.')
    return value


def _quorum(value: Any) -> Any:
    return durations.computed(value) or check_quorum(value)


def _show_quorum(quorum: Any) -> Any:
    return durations.show(quorum) if isinstance(quorum, Computed) else quorum


def _span_or_expression(value: Any) -> Any:
    return durations.computed(value) or durations.parse_span(value)


def _bytes(value: Any) -> int:
    if isinstance(value, str) and (match := re.match(_SIZE, value.strip())):
        value = int(float(match[1]) * 1024 ** " kmg".index(match[2].lower() or " "))
    if not (type(value) is int and 1 <= value <= limits.FILE_BYTES):
        raise ValueError(f'expected a size up to 1 GB, such as "5 MB", but got {value!r:.80}.')
    return value


def _extension(text: str) -> str:
    return text.strip().removeprefix(".").lower()


def _text_or_number(*patterns: str) -> WithJsonSchema:
    return WithJsonSchema(
        {"type": ["string", "number"], "pattern": "|".join(patterns), "minimum": 0}
    )


Name = Annotated[str, Field(min_length=1, max_length=limits.NAME)]
Count = Annotated[int, Field(ge=1)]
Ending = Literal["failed", "rejected", "timed_out"]
Quorum = Annotated[
    int | Literal["all"] | Computed,
    PlainValidator(
        _quorum,
        json_schema_input_type=Count | Literal["all"] | Annotated[str, Field(pattern="^from:")],
    ),
    PlainSerializer(_show_quorum),
]
Expression = Annotated[
    str,
    Field(min_length=1, max_length=limits.EXPRESSION),
    BeforeValidator(_as_expression, json_schema_input_type=str | bool),
]
PlainInterval = Annotated[
    timedelta,
    BeforeValidator(durations.parse),
    AfterValidator(_positive),
    PlainSerializer(durations.show),
    _text_or_number(durations.PATTERN),
]
Length = Annotated[
    Span,
    PlainValidator(durations.parse_span),
    PlainSerializer(durations.show),
    _text_or_number(durations.PATTERN, durations.WORKING_PATTERN),
]
Interval = Annotated[Length, AfterValidator(_positive)]
Delay = Annotated[
    Span | Computed,
    PlainValidator(_span_or_expression),
    PlainSerializer(durations.show),
    _text_or_number(durations.PATTERN, durations.WORKING_PATTERN, "^from:"),
]
Allowance = Annotated[Delay, AfterValidator(_positive)]
Size = Annotated[int, BeforeValidator(_bytes), _text_or_number(_SIZE)]
Extensions = Annotated[list[Annotated[Name, AfterValidator(_extension)]], _one_or_many(Name)]
Texts = Annotated[list[str], _one_or_many(str)]
Names = Annotated[list[Name], _one_or_many(Name)]
Endings = Annotated[list[Ending], _one_or_many(Ending)]
People = Annotated[list[Annotated[str, AfterValidator(_person)]], _one_or_many(str)]


class Change(Enum):
    """What can make a node's finished work count no longer."""

    NEW_ROUND = auto()  # somebody edited the subject, or resubmitted the run
    UPSTREAM_ANEW = auto()  # a node upstream starts anew, or ends in another way
    UPSTREAM_CALL = auto()  # a step upstream is called again


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, use_attribute_docstrings=True
    )


class FormField(Options):
    """One value that a person or a program supplies."""

    type: FieldType = "text"
    label: str = ""
    help: str = ""
    required: bool = True
    default: Any = None
    initial: Expression | None = None
    """Prefills a decision's or a task's field, so that a person can edit a proposal."""
    min: Any = None
    """The least value; for text, the least length."""
    max: Any = None
    """The greatest value; for text, the greatest length."""
    choices: Texts = []
    multiline: bool = False
    multiple: bool = False
    """For choices and files: the value is a list."""
    max_size: Size = 10 * 1024 * 1024
    """Of each file."""
    extensions: Extensions = []
    """Those that a file may have. By default, any."""
    among: People = []
    """The people from whom a user is picked."""


class Subject(Options):
    """The Django object that a run is about."""

    model: Name
    """As app_label.ModelName."""
    fields: Annotated[Names, Field(min_length=1)]
    """The fields or properties that an approval is bound to."""


class Node(Options):
    endings: ClassVar[tuple[str, ...]] = ("failed",)
    asks_people: ClassVar[bool] = False
    calls_handler: ClassVar[bool] = False
    decides: ClassVar[bool] = False  # whether the nodes below may run
    has_effects: ClassVar[bool] = False  # outside the run, so that doing it twice matters

    type: str = ""
    title: str = ""
    after: Texts = []
    """Edges that must all be taken: "node", or "node:outcome"."""
    merge: Texts = []
    """Edges of which at least one must be taken."""
    when: Expression | None = None
    """If false, the node is waived and its dependents go on."""
    tolerate: Endings = []
    """Bad endings that are ordinary branches."""

    @property
    def outcome_names(self) -> list[str]:
        """The words, besides statuses, that may follow the colon of an edge from this node."""
        return []

    @property
    def compensation(self) -> str | None:
        return None

    @property
    def is_final(self) -> bool:
        """Whether starting it is a point of no return."""
        return False

    @property
    def is_loop(self) -> bool:
        return False

    @property
    def keeps_going(self) -> bool:
        return False

    def is_redone_after(self, change: Change) -> bool:
        return False


class Repeatable(Node):
    for_each: Expression | None = None
    """A list; the node runs once for each item."""
    max_parallel: Count | None = None
    keep_going: bool = False
    """Whether the other items go on after one has ended badly."""

    @property
    def keeps_going(self) -> bool:
        return self.keep_going


class Step(Repeatable):
    """Runs a handler."""

    endings = ("failed", "timed_out")
    calls_handler = True
    has_effects = True

    type: Literal["step"] = "step"
    handler: Name
    config: dict[str, Any] = {}
    resume: Name | None = None
    """Called when the event that the step paused for comes. By default, the handler."""
    compensate: Name | None = None
    """Undoes the step when the run does not succeed."""
    retries: Annotated[int, Field(ge=0, le=1000)] = 0
    retry_delay: Length = timedelta(seconds=1)
    attempt_timeout: PlainInterval = timedelta(minutes=10)
    concurrency: Count | None = None
    """How many of this step may run at once, in all runs and versions of the workflow."""
    atomic: bool = True
    """Whether ORM writes commit together with the result."""
    hold_on_failure: bool = False
    """Block the run for an operator instead of skipping the dependents."""
    redo: bool | None = None
    """Whether a new round runs this step again. If absent, no round starts once it has."""

    @property
    def compensation(self) -> str | None:
        return self.compensate

    @property
    def is_final(self) -> bool:
        return self.redo is None

    def is_redone_after(self, change: Change) -> bool:
        return self.redo is True


class _AsksPeople(Repeatable):
    """It declares no options, since their order is part of a version's digest."""

    asks_people = True
    asked_option: ClassVar[str]  # the one that names who is asked

    @cached_property
    def people(self) -> dict[str, list[Principal]]:
        options = (self.asked_option, "exclude", "escalate_to")
        return {name: [*map(Principal.written, getattr(self, name))] for name in options}

    @cached_property
    def calls(self) -> list[str]:
        """The handlers that must run before the request can open."""
        named = (each for people in self.people.values() for each in people)
        return [each.value for each in named if each.kind == Kind.HANDLER]


class Approval(_AsksPeople):
    """Waits for people to say yes."""

    endings = ("rejected", "failed", "timed_out")
    decides = True
    asked_option = "approvers"

    type: Literal["approval"]
    approvers: Annotated[People, Field(min_length=1)]
    description: str = ""
    quorum: Quorum = 1
    veto: bool = True
    """Whether one rejection ends the request."""
    allow_requester: bool = False
    exclude: People = []
    distinct_from: Names = []
    """Upstream approvals and tasks, or this for_each itself, whose people may not decide this."""
    fields: dict[Name, FormField] = {}
    rejection_fields: dict[Name, FormField] = {}
    allow_send_back: bool = False
    send_back_to: Names = []
    """Upstream approvals, and tasks or steps with `redo: true`, to which it can be returned."""
    allow_add_approver: bool = False
    timeout: Allowance | None = None
    due: Allowance | None = None
    """How long until it is overdue. That decides nothing."""
    remind_every: Interval | None = None
    escalate_after: Interval | None = None
    escalate_to: People = []

    @property
    def forms(self) -> dict[str, dict[str, FormField]]:
        return {"fields": self.fields, "rejection_fields": self.rejection_fields}

    def is_redone_after(self, change: Change) -> bool:
        return change == Change.NEW_ROUND


class Task(_AsksPeople):
    """A step that a person does."""

    endings = ("failed", "timed_out")
    has_effects = True
    asked_option = "assignees"

    # What its request has in place of an approval's options.
    quorum: ClassVar[int] = 1
    veto: ClassVar[bool] = True
    allow_requester: ClassVar[bool] = True
    distinct_from: ClassVar[list[str]] = []
    rejection_fields: ClassVar[dict[str, FormField]] = {}
    allow_send_back: ClassVar[bool] = False
    send_back_to: ClassVar[list[str]] = []
    allow_add_approver: ClassVar[bool] = False

    type: Literal["task"]
    assignees: Annotated[People, Field(min_length=1)]
    description: str = ""
    exclude: People = []
    fields: dict[Name, FormField] = {}
    outcomes: Names = []
    """The ways in which it can be completed. Each is a button, and may have its own edge."""
    timeout: Allowance | None = None
    due: Allowance | None = None
    """How long until it is overdue. That decides nothing."""
    remind_every: Interval | None = None
    escalate_after: Interval | None = None
    escalate_to: People = []
    redo: bool | None = None
    """Whether a new round asks for it again. If absent, no round starts once it is completed."""

    @property
    def forms(self) -> dict[str, dict[str, FormField]]:
        return {"fields": self.fields}

    @property
    def outcome_names(self) -> list[str]:
        return self.outcomes

    @property
    def is_final(self) -> bool:
        return self.redo is None

    def is_redone_after(self, change: Change) -> bool:
        return self.redo is True


Asking = Approval | Task  # the nodes that open requests


class Event(Node):
    """Waits for an outside event."""

    endings = ("failed", "timed_out")

    type: Literal["event"]
    event: Annotated[Names, Field(min_length=1)]
    key: Expression | None = None
    """The business key that the event is addressed to. By default, the run."""
    timeout: Allowance | None = None
    redo: bool = True
    """Without a key: whether it is awaited again when a step upstream is called again."""

    @property
    def outcome_names(self) -> list[str]:
        return self.event

    def is_redone_after(self, change: Change) -> bool:
        return change == Change.UPSTREAM_CALL and self.redo and not self.key


class Timer(Node):
    """Waits for a length of time, or until a moment."""

    type: Literal["timer"]
    delay: Delay | None = None
    until: Expression | None = None


class Choice(Node):
    """Picks the first case whose condition is true."""

    decides = True

    type: Literal["choice"]
    cases: Annotated[dict[Name, Expression], Field(min_length=1)]

    @property
    def outcome_names(self) -> list[str]:
        return list(self.cases)


class Child(Repeatable):
    """Runs another workflow, and ends as it does."""

    endings = ("rejected", "failed", "timed_out")
    decides = True  # it may hold an approval

    type: Literal["workflow"]
    workflow: Name
    input: dict[Name, Expression] = {}
    repeat_until: Expression | None = None
    """It runs again and again, until this is true of the latest `result`."""
    max_repeats: Annotated[int, Field(ge=1, le=limits.ITEMS)] = 100
    """How many turns a loop may take before it fails."""

    @property
    def is_loop(self) -> bool:
        return self.repeat_until is not None


class Race(Node):
    """Succeeds when the first of several nodes does, and withdraws the others."""

    endings = ("rejected", "failed", "timed_out")

    type: Literal["race"]
    between: Annotated[Names, Field(min_length=1, max_length=limits.CONTENDERS)]
    need: Count = 1
    """How many of them must succeed."""

    @property
    def outcome_names(self) -> list[str]:
        return self.between


NODE_TYPES: dict[str, type[Node]] = {
    "step": Step,
    "approval": Approval,
    "task": Task,
    "event": Event,
    "timer": Timer,
    "choice": Choice,
    "workflow": Child,
    "race": Race,
}


class Header(Options):
    """Everything in a definition but its nodes."""

    name: Name
    title: str = ""
    description: str = ""
    input: dict[Name, FormField] | None = None
    """The fields of a run's input. If absent, any JSON object."""
    subject: Subject | None = None
    starters: People = []
    """Who may start a run over REST or in the admin without the add_run permission."""
    on_end: Name | None = None
    """A handler that runs last, however the run ends."""
    resubmit_within: Interval | None = None
    """How long a run may stay sent back before it ends as timed out."""


class Document(Header):
    """A django-approval-graph workflow."""

    nodes: dict[Name, Step | Approval | Task | Event | Timer | Choice | Child | Race]


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def encode_default(self, default: Any) -> Any:
        if isinstance(default, timedelta):
            return durations.show(default)
        return super().encode_default(default)


def json_schema() -> dict[str, Any]:
    schema = Document.model_json_schema(schema_generator=_Generator)
    schema["properties"]["$schema"] = {"type": "string"}
    schema["properties"]["nodes"] = {
        "type": "object",
        "minProperties": 1,
        "maxProperties": limits.NODES,
        "propertyNames": {"pattern": r"^[^:\[\]]+$", "maxLength": limits.NAME},
        "additionalProperties": {
            "type": "object",
            "properties": {"type": {"enum": list(NODE_TYPES), "default": "step"}},
            # Chosen by `type`, so that an editor offers, and complains of, one kind's options.
            "allOf": [
                {"if": _is(kind), "then": {"$ref": f"#/$defs/{model.__name__}"}}
                for kind, model in NODE_TYPES.items()
            ],
        },
    }
    return {"$schema": _Generator.schema_dialect, **schema, "title": "Workflow"}


def _is(kind: str) -> dict[str, Any]:
    return {"properties": {"type": {"const": kind}}, "required": [] if kind == "step" else ["type"]}
