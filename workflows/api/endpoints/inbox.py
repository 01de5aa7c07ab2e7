from typing import Any

from django.db.models import Q
from rest_framework import serializers

from workflows.api.base import Endpoint, operation
from workflows.api.endpoints.run import BULKY, WaitHead
from workflows.api.paging import Paged, Pager, page_of
from workflows.api.shapes import Id, Moment, Text
from workflows.approvals.inbox import decided_by, inbox
from workflows.models.waits import WaitQuerySet, WaitStatus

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
