"""Requests: the inbox, reading one, and deciding. Also the list of all waits.

The engine's one rule says who may decide. Its refusals name people, so these views first hide
what the caller cannot see.
"""

from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.db.models.lookups import LessThan
from rest_framework import serializers

from workflows.api.arguments import Arguments, Choice, Id, Many, Moment, Text, remark
from workflows.api.base import Endpoint, Refusal, TakesFiles, operation, refusal_of
from workflows.api.paging import Paged, Pager, page_of
from workflows.approvals.inbox_pages import DUE_FIRST, with_wanted_at
from workflows.approvals.requests import Request
from workflows.approvals.rule import inbox
from workflows.engine.commands import decisions, queues
from workflows.engine.commands.approvers import add_approver, reassign
from workflows.engine.core import locks, workers
from workflows.graph import limits
from workflows.models import Wait
from workflows.models.approvals import Verdict
from workflows.models.waits import REQUEST_KINDS, WANTED_BY, WaitQuerySet, WaitStatus, address_of
from workflows.people import directory, permissions
from workflows.reading import requests, shapes, waits
from workflows.reading.shapes import Shape, Values, texts, warning_field

_UNVOTED = {WaitStatus.RECEIVED, WaitStatus.PASSED, WaitStatus.SET, WaitStatus.COMPLETED}
_VOTED = sorted(set(WaitStatus.values) - _UNVOTED)


class WaitsFilter(Paged):
    workflow = Text(source="run__workflow", required=False)
    run = Id(required=False)
    node = Text(220, required=False)
    opened_after = Moment(source="opened_at__gte", required=False)
    opened_before = Moment(source="opened_at__lt", required=False)
    due_before = Moment(required=False, help_text="Or its deadline is.")


class InboxFilter(WaitsFilter):
    search = Text(required=False, help_text="Words in the request's title, or in its run's.")
    kind = Choice(REQUEST_KINDS, required=False)
    order = Choice(["oldest", "due"], default="oldest", help_text="By due date, or else deadline.")
    decided = serializers.BooleanField(
        default=False, help_text="Instead, those that you have voted on, newest first."
    )


class Inbox(Endpoint):
    @operation("list_approvals", InboxFilter, page_of(shapes.ApprovalSummary))
    def get(self, decided: bool, order: str, search: str = "", **query: Any) -> Any:
        """List the requests that you can decide or complete now, oldest first."""
        viewer = self.viewer
        pager = Pager.take(self.request, query, "opened_at", "id", descending=decided)
        found = waits.decided_by(viewer) if decided else inbox(viewer.person)
        found = _filtered(found.filter(waits.searching(viewer, search, ["title"])), query)
        if order == "due" and not decided:
            pager, found = replace(pager, order=DUE_FIRST), with_wanted_at(found)
        parts = _by_status(found) if decided else [found]
        return pager.page(parts, lambda rows: waits.own_views(viewer, rows))


def _filtered(found: WaitQuerySet, query: dict[str, Any]) -> WaitQuerySet:
    if due_before := query.pop("due_before", None):
        found = found.filter(LessThan(WANTED_BY, due_before))
    return waits.for_listing(found.filter(**query))


def _by_status(voted: WaitQuerySet) -> list[WaitQuerySet]:
    """The index starts with the status. The counts rule out most rows without a look for a vote."""
    uncounted = Q(status__in=(WaitStatus.SENT_BACK, WaitStatus.COMPLETED)) | Q(added__isnull=False)
    voted = voted.exclude(~uncounted, approvals=0, rejections=0)
    approvals = [voted.approvals().filter(status=each) for each in _VOTED]
    return [*approvals, voted.filter(kind=Wait.Kind.TASK, status=WaitStatus.COMPLETED)]


class WaitFilter(WaitsFilter):
    status = Choice(WaitStatus.values, default="open")
    kind = Choice(Wait.Kind.values, required=False)
    key = Text(required=False, help_text="The business key that it waits on.")


class Waits(Endpoint):
    @operation("list_waits", WaitFilter, page_of(shapes.Wait))
    def get(self, kind: str = "", **query: Any) -> Any:
        """List every open approval, event and timer, oldest first. Needs `view_run`."""
        permissions.require(self.user, "view_run")
        pager = Pager.take(self.request, query, "opened_at", "id")
        if "key" in query:
            query["address"] = address_of(key=query.pop("key"))
        found = _filtered(Wait.objects.all(), query)
        parts = [found.filter(kind=each) for each in ([kind] if kind else Wait.Kind.values)]
        return pager.page(parts, lambda rows: waits.own_views(self.viewer, rows))


class OneApproval(Endpoint):
    @operation("get_approval", gives=shapes.Approval, refusals=(404,))
    def get(self) -> Any:
        """Read a request, with what you may do about it and why not."""
        return requests.request_view(*self.viewer.find_request(self.kwargs["id"]))


class AboutARequest(Endpoint):
    def act(self, command: Callable[..., Any], **given: Any) -> requests.RequestView:
        _sight, wait = self.viewer.find_in_run(self.kwargs["id"])
        command(wait, user=self.user, **given)
        return requests.request_view(*self.viewer.find_request(wait))


class Decide(AboutARequest, TakesFiles):
    def vote(self, verdict: Verdict, given: dict[str, Any]) -> requests.RequestView:
        return self.act(decisions.vote, verdict=verdict, **given)


class Commented(Arguments):
    comment = remark()


class Reject(Commented):
    data = Values(required=False, help_text="Values for the request's `rejection_fields`.")


class Approve(Commented):
    data = Values(required=False, help_text="Values for the request's `fields`.")
    seen = Text(required=False, help_text="From the request as you read it.")


class Complete(Approve):
    outcome = Text(required=False, help_text="One of the request's `outcomes`.")


class SendBack(Arguments):
    comment = Text(limits.COMMENT, help_text="What should be changed.")
    to = Text(required=False, help_text="One of its `send_back_to`. By default, the requester.")


class ApproveRequest(Decide):
    @operation("approve", Approve, shapes.Approval, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Vote yes. Repeating your own decision changes nothing, and gets the same answer."""
        return self.vote(Verdict.APPROVED, given)


class RejectRequest(Decide):
    @operation("reject", Reject, shapes.Approval, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Vote no."""
        return self.vote(Verdict.REJECTED, given)


class SendRequestBack(Decide):
    @operation("send_back", SendBack, shapes.Approval, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Return the run to its requester, or to an earlier node."""
        return self.vote(Verdict.SENT_BACK, given)


class CompleteTask(Decide):
    @operation("complete", Complete, shapes.Approval, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Complete a task."""
        return self.vote(Verdict.COMPLETED, given)


class Nothing(Arguments):
    pass


class ClaimRequest(AboutARequest):
    @operation("claim", Nothing, shapes.Approval, refusals=(404, 409))
    def post(self) -> Any:
        """Take a request out of everybody else's inbox."""
        return self.act(queues.claim)


class Released(Shape):
    id = serializers.UUIDField()


class ReleaseRequest(Endpoint):
    @operation("release", Nothing, Released, refusals=(404, 409))
    def post(self) -> Any:
        """Give a claimed request back, as its holder or a holder of `reassign_approval`."""
        _sight, wait = self.viewer.find_in_run(self.kwargs["id"], or_holder_of="reassign_approval")
        return queues.release(wait, user=self.user)


class Addition(Commented):
    person = Text(directory.LONGEST_NAME, help_text="A username, or an account's address.")


class AddApprover(AboutARequest):
    @operation("add_approver", Addition, shapes.Approval, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Require somebody's yes as well as the quorum, where the node has `allow_add_approver`."""
        return self.act(add_approver, **given)


class Reassign(Arguments):
    approvers = Many(
        Text(directory.LONGEST_NAME), allow_empty=False, help_text="Such as `ana` or `group:Legal`."
    )
    reason = remark()


class Reassigned(Shape):
    id = serializers.UUIDField()
    approvers = texts()
    warning = warning_field()


class ReassignRequest(Endpoint):
    @operation("reassign", Reassign, Reassigned, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Replace an open request's approvers. Needs `reassign_approval`."""
        sight, wait = self.viewer.find_in_run(self.kwargs["id"], or_holder_of="reassign_approval")
        reassign(wait, user=self.user, **given)
        names = directory.labels(Request.load(sight.run, wait).named).values()
        return SimpleNamespace(id=wait.id, approvers=names, warning=workers.missing_worker())


class Bulk(Commented):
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


class DecideMany(Endpoint):
    @operation("decide_many", Bulk, Outcomes)
    def post(self, decision: str, ids: list[UUID], comment: str = "") -> Any:
        """Approve or reject many requests. One refusal does not affect the other items."""
        command = decisions.approve_many if decision == "approve" else decisions.reject_many
        found = self.viewer.find_requests(ids)
        outcomes = {each.wait_id: each for each in command(found, user=self.user, comment=comment)}
        results = [
            _result(outcomes.get(key) or decisions.Outcome(key, error=locks.no_such_request(key)))
            for key in ids
        ]
        return SimpleNamespace(results=results, warning=workers.missing_worker() if found else None)


def _result(outcome: decisions.Outcome) -> SimpleNamespace:
    return SimpleNamespace(
        id=outcome.wait_id,
        ok=outcome.ok,
        status=outcome.wait and outcome.wait.status,
        error=outcome.error and refusal_of(outcome.error),
    )
