"""Deciding. The engine's one rule says who may; these views only hide what the caller cannot see,
since its refusals name people."""

from typing import Any
from uuid import UUID

from rest_framework import serializers

from workflows.api.base import Endpoint, operation
from workflows.api.endpoints.approval import Approval, show_request
from workflows.api.errors import Refusal, body_of
from workflows.api.shapes import (
    Arguments,
    Choice,
    Id,
    Many,
    Shape,
    Text,
    Values,
    remark,
    warning_field,
)
from workflows.approvals import naming
from workflows.approvals.requests import Request
from workflows.engine import due
from workflows.engine.commands import decide
from workflows.engine.commands.people import reassign
from workflows.engine.core import locks
from workflows.engine.finding import find_request, find_requests
from workflows.graph import limits
from workflows.models import Wait
from workflows.models.approvals import Verdict
from workflows.models.waits import WaitStatus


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
        decide.vote(wait, verdict, user=self.user, **given)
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
        command = decide.approve_many if decision == "approve" else decide.reject_many
        found = find_requests(self.user, ids)
        outcomes = {each.wait_id: each for each in command(found, user=self.user, comment=comment)}
        results = [
            _show(outcomes.get(key) or decide.Outcome(key, error=locks.no_such_request(key)))
            for key in ids
        ]
        return {"results": results, "warning": due.missing_worker() if found else None}


def _show(outcome: decide.Outcome) -> dict[str, Any]:
    if outcome.error:
        return {"id": outcome.wait_id, "ok": False, "error": body_of(outcome.error)}
    return {"id": outcome.wait_id, "ok": True, "status": outcome.wait and outcome.wait.status}
