"""The views as JSON. These serializers both make the answers and document them in OpenAPI."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from operator import attrgetter
from typing import Any, get_args

from django.utils import timezone
from django.utils.functional import cached_property
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from workflows.graph import schema
from workflows.models.approvals import Verdict
from workflows.models.history import HistoryKind
from workflows.models.nodes import NODE_STATUSES
from workflows.models.runs import RunStatus
from workflows.models.waits import REQUEST_KINDS, WaitKind, WaitStatus


class Shape(serializers.Serializer[Any]):
    """What a caller is given. A field that is not required is left out when it does not apply."""

    def to_representation(self, instance: Any) -> dict[str, Any]:
        shown = {}
        for name, read, field in self._readers:
            value = read(instance)
            if field.required or field.allow_null or not (value is None or value is False):
                shown[name] = None if value is None else field.to_representation(value)
        return shown

    @cached_property
    def _readers(self) -> list[tuple[str, Callable[[Any], Any], Any]]:
        return [(name, attrgetter(str(field.source)), field) for name, field in self.fields.items()]


def render(shape: type[Shape], view: Any) -> dict[str, Any]:
    return _made(shape).to_representation(view)


@cache
def _made(shape: type[Shape]) -> Shape:
    """Making a serializer copies all its fields, which takes longer than using it."""
    return shape()


@extend_schema_field({})
class Value(serializers.Field[Any, Any, Any, Any]):
    """Any JSON, passed on as it is: the engine vets whatever it stores."""

    def __init__(self, *, allow_null: bool = True, **options: Any) -> None:
        super().__init__(allow_null=allow_null, **options)

    def to_internal_value(self, data: Any) -> Any:
        return data

    def to_representation(self, value: Any) -> Any:
        return value


@extend_schema_field({"type": "object", "additionalProperties": {}})
class Values(Value):
    """An object of named values."""


@extend_schema_field({"type": "string", "format": "date-time"})
class Moment(serializers.Field[Any, Any, Any, Any]):
    """RFC 3339, with an offset even where the host has ``USE_TZ = False``."""

    def to_representation(self, value: datetime) -> str:
        if timezone.is_naive(value):
            value = timezone.make_aware(value, timezone.get_default_timezone())
        return value.astimezone(UTC).isoformat()


def texts(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), **options)


def warning_field() -> serializers.CharField:
    return serializers.CharField(allow_null=True, help_text="Says so if no worker is running.")


class Action(Shape):
    allowed = serializers.BooleanField()
    code = serializers.CharField(allow_null=True)
    detail = serializers.CharField(allow_null=True, help_text="Why not.")


class Repairs(Shape):
    retry = Action()
    set_result = Action()


class Attempts(Shape):
    status = serializers.ChoiceField(list(NODE_STATUSES))
    result = Value()
    error = serializers.CharField(allow_null=True)
    attempts = serializers.IntegerField()
    traceback = serializers.CharField(required=False, help_text="For operators only.")
    withheld = serializers.BooleanField(required=False, help_text="You may not see its result.")
    actions = Repairs(required=False, help_text="If it has gone wrong, or waits for an event.")


class Progress(Attempts):
    outcome = serializers.CharField(required=False, help_text="The case picked, or the event.")
    run = serializers.UUIDField(required=False, help_text="The child run.")
    compensation = Attempts(required=False)


class Node(Progress):
    type = serializers.ChoiceField(list(schema.NODE_TYPES))
    dependencies = texts()
    items = Progress(many=True, required=False, help_text="One for each item of a `for_each`.")


class WaitHead(Shape):
    id = serializers.UUIDField()
    node = serializers.CharField()
    status = serializers.ChoiceField(WaitStatus.values)
    round = serializers.IntegerField()
    deadline = Moment(allow_null=True)
    due_at = Moment(required=False, help_text="If its node has `due`.")
    overdue = serializers.BooleanField(source="is_overdue", required=False)
    claimed_by = serializers.CharField(required=False, help_text="Their name.")


class RunWait(WaitHead):
    kind = serializers.ChoiceField(WaitKind.values)
    title = serializers.CharField(required=False)
    quorum = serializers.IntegerField(required=False, allow_null=True)
    approvals = serializers.IntegerField(required=False)
    event = Value(required=False, help_text="The event's name, or a list of names.")
    key = serializers.CharField(required=False, allow_null=True)
    state = Value(required=False, help_text="What a paused step saved.")

    def to_representation(self, instance: Any) -> dict[str, Any]:
        left_out = ["title"] if instance.withheld else []
        if not instance.is_request:
            left_out += ["title", "quorum", "approvals"]
        if instance.kind != WaitKind.EVENT:
            left_out += ["event", "key", "state"]
        shown = super().to_representation(instance)
        return {name: value for name, value in shown.items() if name not in left_out}


class Subject(Shape):
    model = serializers.CharField(source="subject_type")
    id = serializers.CharField(source="subject_id")
    values = Values(
        source="subject.values", help_text="The copy that approvers and expressions see."
    )

    def to_representation(self, instance: Any) -> Any:
        return super().to_representation(instance) if instance.subject_type else None


class RunSummary(Shape):
    id = serializers.UUIDField()
    workflow = serializers.CharField()
    version = serializers.IntegerField()
    title = serializers.CharField()
    round = serializers.IntegerField()
    status = serializers.ChoiceField(RunStatus.values)
    reason = serializers.CharField(
        allow_null=True, help_text="Why it is blocked, or that it waits for an absent worker."
    )
    requester = serializers.CharField(allow_null=True)
    parent = serializers.UUIDField(allow_null=True)
    created_at = Moment()
    ended_at = Moment(allow_null=True)


class RunActions(Shape):
    cancel = Action()
    resubmit = Action()
    comment = Action()


class Run(RunSummary):
    sent_back = serializers.BooleanField(help_text="It waits to be resubmitted.")
    resubmit_by = Moment(required=False, help_text="After this, it ends as timed out.")
    input = Values(source="values.input", allow_null=False)
    subject = Subject(source="values", allow_null=True)
    waves = serializers.ListField(child=texts())
    nodes = serializers.DictField(child=Node())
    on_end = Attempts(allow_null=True)
    waits = RunWait(many=True)
    actions = RunActions(required=False, help_text="What you may do now.")


class HistoryEntry(Shape):
    id = serializers.IntegerField()
    at = Moment()
    round = serializers.IntegerField()
    kind = serializers.ChoiceField(HistoryKind.values)
    node = serializers.CharField(allow_null=True)
    actor = serializers.CharField(allow_null=True)
    text = serializers.CharField(allow_null=True, help_text="A comment, a reason or an error.")
    data = Value()
    withheld = serializers.BooleanField(required=False, help_text="You may not see its details.")


class WaitSummary(WaitHead):
    run = serializers.UUIDField()
    workflow = serializers.CharField()
    title = serializers.CharField()
    requester = serializers.CharField(allow_null=True)
    opened_at = Moment()
    closed_at = Moment(allow_null=True)
    closed_by = serializers.CharField(allow_null=True)


class Wait(WaitSummary):
    kind = serializers.ChoiceField(WaitKind.values)
    events = texts(allow_null=True, help_text="The names that end it.")
    key = serializers.CharField(allow_null=True)
    shortfall = serializers.CharField(allow_null=True, help_text="Why too few people can approve.")


class ApprovalSummary(WaitSummary):
    kind = serializers.ChoiceField(REQUEST_KINDS)
    run_title = serializers.CharField()
    quorum = serializers.IntegerField(allow_null=True)
    approvals = serializers.IntegerField()
    rejections = serializers.IntegerField()


class FormField(Shape):
    name = serializers.CharField()
    type = serializers.ChoiceField(get_args(schema.FieldType))
    label = serializers.CharField()
    help = serializers.CharField(allow_blank=True)
    required = serializers.BooleanField()
    default = Value(help_text="What it will be if you leave it out.")
    min = Value()
    max = Value()
    choices = texts()
    multiline = serializers.BooleanField(required=False)
    multiple = serializers.BooleanField(required=False, help_text="Its value is a list.")
    max_size = serializers.IntegerField(required=False, help_text="Of a file, in bytes.")
    extensions = texts(required=False, help_text="That a file may have.")


class Vote(Shape):
    verdict = serializers.ChoiceField(Verdict.values)
    person = serializers.CharField(help_text="A username.")
    name = serializers.CharField()
    on_behalf_of = serializers.CharField(allow_null=True)
    at = Moment()
    comment = serializers.CharField(allow_blank=True)
    data = Values()


class EarlierVote(Shape):
    request = serializers.UUIDField()
    node = serializers.CharField()
    round = serializers.IntegerField()
    verdict = serializers.ChoiceField(Verdict.values, source="kind")
    name = serializers.CharField(source="actor")
    on_behalf_of = serializers.CharField(allow_null=True, help_text="Their name.")
    at = Moment()
    comment = serializers.CharField(source="text", allow_null=True)
    data = Values(source="answers")
    has_lapsed = serializers.BooleanField(help_text="It was a yes that no longer counts.")


class Change(Shape):
    source = serializers.ChoiceField(["input", "subject"])
    field = serializers.CharField()
    old = Value(source="old_value")
    new = Value(source="new_value")


class Actions(Shape):
    approve = Action()
    reject = Action()
    send_back = Action()
    complete = Action()
    claim = Action()
    release = Action()
    add_approver = Action()
    reassign = Action()
    comment = Action()


class Returned(Shape):
    by = serializers.CharField()
    comment = serializers.CharField()


class Approval(ApprovalSummary):
    description = serializers.CharField(
        source="question.description", allow_null=True, allow_blank=True
    )
    input = Values(
        source="question.values.input",
        allow_null=False,
        help_text="Once it has closed: as it was then.",
    )
    subject = Subject(source="question.values", allow_null=True)
    seen = serializers.CharField(
        source="question.seen", help_text="Send it when approving, to approve just these values."
    )
    item = Value(source="question.item", help_text="In a `for_each`: what this request is about.")
    changes = Change(source="news.changes", many=True, help_text="Since you last decided.")
    redone = texts(
        source="news.redone",
        help_text="If it is asked again within a round: the nodes above it that have a new result.",
    )
    fields = FormField(
        source="question.fields", many=True, help_text="What approving or completing asks for."
    )
    rejection_fields = FormField(
        source="question.rejection_fields", many=True, help_text="What rejecting asks for."
    )
    outcomes = texts(source="question.outcomes", help_text="Of a task.")
    send_back_to = texts(source="question.node.send_back_to", help_text="Its nodes to return to.")
    returned = Returned(
        source="news.returned", allow_null=True, help_text="Why a later approver sent it back."
    )
    added = texts(help_text="The names of those whose yes is needed as well as the quorum.")
    approvers = texts(help_text="The people and groups that it names.")
    deciders = texts(help_text="The names of those who can still decide.")
    decisions = Vote(many=True)
    earlier = EarlierVote(many=True, help_text="The votes on the run's other requests.")
    actions = Actions(help_text="What you may do now.")
    warning = warning_field()
