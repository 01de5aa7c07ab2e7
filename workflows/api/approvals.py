"""Requests: the inbox, reading one, and deciding. Also the list of all waits."""

from typing import Any, get_args
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext as _
from rest_framework import serializers

from workflows.api.base import Endpoint, operation
from workflows.api.errors import Refusal, body_of
from workflows.api.paging import Paged, Pager, page_of
from workflows.api.runs import BULKY, Subject, WaitHead
from workflows.api.shapes import (
    Arguments,
    Choice,
    Id,
    Many,
    Moment,
    Shape,
    Text,
    Value,
    Values,
    remark,
    warning_field,
)
from workflows.approvals import access, earlier, naming, rule, seen
from workflows.approvals.inbox import decided_by, inbox
from workflows.approvals.requests import Request
from workflows.approvals.sight import Sight
from workflows.authoring.fields import label_of
from workflows.engine.commands import decisions, runs, subject_checks
from workflows.engine.commands.approvers import reassign
from workflows.engine.core import due, locks
from workflows.engine.finding import find_request, find_requests
from workflows.exceptions import Conflict, NotAllowed, WorkflowError
from workflows.graph import limits, schema
from workflows.models import Wait, waits
from workflows.models.approvals import Verdict
from workflows.models.waits import WaitQuerySet, WaitStatus
from workflows.reading import display

_VOTED = sorted(set(WaitStatus.values) - {WaitStatus.RECEIVED, WaitStatus.PASSED, WaitStatus.SET})


class WaitSummary(WaitHead):
    run = serializers.UUIDField(source="run_id")
    workflow = serializers.CharField(source="run.workflow")
    title = serializers.CharField()
    requester = serializers.CharField(source="run.requester_username", allow_null=True)
    opened_at = Moment()
    closed_at = Moment(allow_null=True)
    closed_by = serializers.CharField(allow_null=True)


class ApprovalSummary(WaitSummary):
    run_title = serializers.CharField(source="run.title")
    quorum = serializers.IntegerField(allow_null=True)
    approvals = serializers.IntegerField()
    rejections = serializers.IntegerField()


class WaitsFilter(Paged):
    workflow = Text(source="run__workflow", required=False)
    run = Id(required=False)
    node = Text(220, required=False)
    opened_after = Moment(source="opened_at__gte", required=False)
    opened_before = Moment(source="opened_at__lt", required=False)
    due_before = Moment(source="deadline__lt", required=False)


class InboxFilter(WaitsFilter):
    search = Text(required=False, help_text="Part of the request's title, or of its run's.")
    decided = serializers.BooleanField(
        default=False, help_text="Instead, those that you have voted on, newest first."
    )


def for_listing(waits: WaitQuerySet) -> WaitQuerySet:
    """With their runs, and without the columns that can each hold a megabyte."""
    bulky = ("result", "description", "item", "initial", *(f"run__{name}" for name in BULKY))
    return waits.select_related("run").defer(*bulky)


def _by_status(voted: WaitQuerySet) -> list[WaitQuerySet]:
    """The index starts with the status. The counts rule out most rows without a look for a vote."""
    voted = voted.approvals().exclude(~Q(status=WaitStatus.SENT_BACK), approvals=0, rejections=0)
    return [voted.filter(status=each) for each in _VOTED]


class Inbox(Endpoint):
    @operation("list_approvals", InboxFilter, page_of(ApprovalSummary))
    def get(self, decided: bool, search: str = "", **query: Any) -> Any:
        """List the requests that you can decide now, oldest first."""
        pager = Pager.take(self.request, query, "opened_at", "id", descending=decided)
        waits = for_listing((decided_by if decided else inbox)(self.user).filter(**query))
        if search:
            waits = waits.filter(Q(title__icontains=search) | Q(run__title__icontains=search))
        parts = _by_status(waits) if decided else [waits]
        return pager.page(parts, lambda rows: ApprovalSummary(rows, many=True).data)


class AnyWait(WaitSummary):
    kind = serializers.ChoiceField(waits.WaitKind.values)
    events = serializers.ListField(
        child=serializers.CharField(), allow_null=True, help_text="The names that end it."
    )
    key = serializers.CharField(allow_null=True)
    shortfall = serializers.CharField(allow_null=True, help_text="Why too few people can approve.")


class WaitFilter(WaitsFilter):
    status = Choice(waits.WaitStatus.values, default="open")
    kind = Choice(waits.WaitKind.values, required=False)
    key = Text(required=False, help_text="The business key that it waits on.")


class Waits(Endpoint):
    @operation("list_waits", WaitFilter, page_of(AnyWait))
    def get(self, kind: str = "", **query: Any) -> Any:
        """List every open approval, event and timer, oldest first. Needs `view_run`."""
        access.require(self.user, "view_run")
        pager = Pager.take(self.request, query, "opened_at", "id")
        if "key" in query:
            query["address"] = waits.address_of(key=query.pop("key"))
        found = for_listing(waits.Wait.objects.filter(**query))
        parts = [found.filter(kind=each) for each in ([kind] if kind else waits.WaitKind.values)]
        return pager.page(parts, lambda rows: AnyWait(rows, many=True).data)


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


class Reject(Arguments):
    comment = remark()


class Approve(Reject):
    data = Values(required=False, help_text="Values for the request's `fields`.")
    seen = Text(required=False, help_text="From the request as you read it.")


class SendBack(Arguments):
    comment = Text(limits.COMMENT, help_text="What the requester should change.")


class Reassign(Arguments):
    approvers = Many(Text(240), allow_empty=False, help_text="Such as `user:ana` or `group:Legal`.")
    reason = remark()


class Reassigned(Shape):
    id = serializers.UUIDField()
    approvers = serializers.ListField(child=serializers.CharField())
    warning = warning_field()


class Bulk(Reject):
    decision = Choice(["approve", "reject"])
    ids = Many(Id())


class Outcome(Shape):
    id = serializers.UUIDField()
    ok = serializers.BooleanField()
    status = serializers.ChoiceField(WaitStatus.values, required=False)
    error = Refusal(required=False)


class Outcomes(Shape):
    results = Outcome(many=True)
    warning = warning_field()


class Decide(Endpoint):
    def vote(self, verdict: Verdict, given: dict[str, Any]) -> dict[str, Any]:
        sight, wait = find_request(self.user, self.kwargs["id"])
        decisions.vote(wait, verdict, user=self.user, **given)
        return show_request(sight, Wait.objects.select_related("run").get(id=wait.id))


class ApproveRequest(Decide):
    @operation("approve", Approve, Approval, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Vote yes. Repeating your own decision changes nothing, and gets the same answer."""
        return self.vote(Verdict.APPROVED, given)


class RejectRequest(Decide):
    @operation("reject", Reject, Approval, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Vote no."""
        return self.vote(Verdict.REJECTED, given)


class SendRequestBack(Decide):
    @operation("send_back", SendBack, Approval, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Return the run to its requester, where the node has `allow_send_back`."""
        return self.vote(Verdict.SENT_BACK, given)


class ReassignRequest(Endpoint):
    @operation("reassign", Reassign, Reassigned, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Replace an open request's approvers. Needs `reassign_approval`."""
        _sight, wait = find_request(self.user, self.kwargs["id"], or_holder_of="reassign_approval")
        reassign(wait, user=self.user, **given)
        labels = [naming.label(principal) for principal in Request.load(wait.run, wait).named]
        return {"id": wait.id, "approvers": labels, "warning": due.missing_worker()}


class DecideMany(Endpoint):
    @operation("decide_many", Bulk, Outcomes)
    def post(self, decision: str, ids: list[UUID], comment: str = "") -> Any:
        """Approve or reject many requests. One refusal does not affect the other items."""
        command = decisions.approve_many if decision == "approve" else decisions.reject_many
        found = find_requests(self.user, ids)
        outcomes = {each.wait_id: each for each in command(found, user=self.user, comment=comment)}
        results = [
            _show(outcomes.get(key) or decisions.Outcome(key, error=locks.no_such_request(key)))
            for key in ids
        ]
        return {"results": results, "warning": due.missing_worker() if found else None}


def _show(outcome: decisions.Outcome) -> dict[str, Any]:
    if outcome.error:
        return {"id": outcome.wait_id, "ok": False, "error": body_of(outcome.error)}
    return {"id": outcome.wait_id, "ok": True, "status": outcome.wait and outcome.wait.status}
