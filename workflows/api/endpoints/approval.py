"""One request: all that a client needs to draw its own decision page."""

from typing import Any, get_args

from django.utils.translation import gettext as _
from rest_framework import serializers

from workflows.api.base import Endpoint, operation
from workflows.api.endpoints.inbox import ApprovalSummary
from workflows.api.endpoints.run import Subject
from workflows.api.shapes import Moment, Shape, Value, Values, warning_field
from workflows.approvals import access, display, earlier, naming, rule, seen
from workflows.approvals.requests import Request
from workflows.approvals.sight import Sight
from workflows.authoring.fields import label_of
from workflows.engine import due
from workflows.engine.commands import runs, subject_checks
from workflows.engine.finding import find_request
from workflows.exceptions import Conflict, NotAllowed, WorkflowError
from workflows.graph import schema
from workflows.models import Wait
from workflows.models.approvals import Verdict


class FormField(Shape):
    name = serializers.CharField()
    type = serializers.ChoiceField(get_args(schema.FieldType))
    label = serializers.CharField()
    help = serializers.CharField(allow_blank=True)
    required = serializers.BooleanField()
    default = Value(help_text="What it will be if you leave it out.")
    min = Value()
    max = Value()
    choices = serializers.ListField(child=serializers.CharField())


class Vote(Shape):
    verdict = serializers.ChoiceField(Verdict.values)
    person = serializers.CharField(help_text="A username.")
    name = serializers.CharField(source="actor_name")
    on_behalf_of = serializers.CharField(allow_null=True)
    at = Moment()
    comment = serializers.CharField(allow_blank=True)
    data = Values()


class Change(Shape):
    source = serializers.ChoiceField(["input", "subject"])
    field = serializers.CharField()
    old = Value()
    new = Value()


class Action(Shape):
    allowed = serializers.BooleanField()
    code = serializers.CharField(allow_null=True)
    detail = serializers.CharField(allow_null=True, help_text="Why not.")


class Actions(Shape):
    approve = Action()
    reject = Action()
    send_back = Action()
    reassign = Action()


class Approval(ApprovalSummary):
    description = serializers.CharField(allow_null=True, allow_blank=True)
    input = Values(allow_null=False, help_text="Once it has closed: as it was then.")
    subject = Subject(allow_null=True)
    seen = serializers.CharField(help_text="Send it when approving, to approve just these values.")
    item = Value(help_text="In a `for_each`: what this request is about.")
    changes = Change(many=True, help_text="Since the last round.")
    redone = serializers.ListField(
        child=serializers.CharField(),
        help_text="If it is asked again within a round: the nodes above it that have a new result.",
    )
    fields = FormField(many=True, help_text="What approving asks for, in `data`.")
    approvers = serializers.ListField(child=serializers.CharField())
    decisions = Vote(many=True)
    actions = Actions(help_text="What you may do now.")
    warning = warning_field()


class OneApproval(Endpoint):
    @operation("get_approval", gives=Approval, refusals=(404,))
    def get(self) -> Any:
        """Read a request, with what you may do about it and why not."""
        sight, wait = find_request(self.user, self.kwargs["id"])
        if not sight.sees(wait.node):
            raise NotAllowed(_("You are not an approver of this request."), code="not_approver")
        return show_request(sight, wait)


def show_request(sight: Sight, wait: Wait) -> dict[str, Any]:
    request, run = Request.load(wait.run, wait), display.as_asked(wait.run, wait)
    subject = {"model": run.subject_type, "id": run.subject_id, "values": run.subject_values}
    return {
        **ApprovalSummary(wait).data,
        "description": wait.description,
        "input": run.input,
        "subject": subject if run.subject_type else None,
        "seen": seen.fingerprint(wait),
        "item": wait.item,
        "changes": display.stored_changes(run, wait),
        "redone": [record.name for record in earlier.redone_before(run, wait)],
        "fields": show_fields(request.node.fields, wait.initial or {}),
        "approvers": [naming.label(principal) for principal in request.named],
        "decisions": [_vote(decision) for decision in request.decisions],
        "actions": {
            name: {
                "allowed": error is None,
                "code": error and error.code,
                "detail": error and str(error),
            }
            for name, error in _refusals(request, sight.user).items()
        },
        "warning": due.missing_worker(run),
    }


def show_fields(fields: dict[str, schema.FormField], initial: dict[str, Any]) -> list[Any]:
    return [
        {
            "name": name,
            **field.model_dump(include={"type", "help", "min", "max", "choices"}),
            "label": label_of(name, field),
            "required": field.required and initial.get(name, field.default) is None,
            "default": initial.get(name, field.default),
        }
        for name, field in fields.items()
    ]


def _vote(decision: Any) -> Any:
    decision.person, voter = decision.usernames
    decision.on_behalf_of = voter if decision.is_delegated else None
    return Vote(decision).data


def _refusals(request: Request, user: Any) -> dict[str, WorkflowError | None]:
    deciding = rule.refusal(request, user) or _stale(request)
    sending_back = deciding or runs.why_no_send_back(request)
    reassigning: WorkflowError | None = None
    try:
        access.require(user, "reassign_approval")
    except NotAllowed as error:
        reassigning = error
    if isinstance(deciding, Conflict) and deciding.code == "closed":
        reassigning = deciding
    return {
        "approve": deciding,
        "reject": deciding,
        "send_back": sending_back,
        "reassign": reassigning,
    }


def _stale(request: Request) -> Conflict | None:
    root = request.run.outermost
    return subject_checks.refusal(root, subject_checks.read(root))
