from typing import Any

from rest_framework import serializers

from workflows.api.base import Endpoint, operation
from workflows.api.endpoints.inbox import WaitsFilter, WaitSummary, for_listing
from workflows.api.paging import Pager, page_of
from workflows.api.shapes import Choice, Text
from workflows.approvals import access
from workflows.models import waits


class Wait(WaitSummary):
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
    @operation("list_waits", WaitFilter, page_of(Wait))
    def get(self, kind: str = "", **query: Any) -> Any:
        """List every open approval, event and timer, oldest first. Needs `view_run`."""
        access.require(self.user, "view_run")
        pager = Pager.take(self.request, query, "opened_at", "id")
        if "key" in query:
            query["address"] = waits.address_of(key=query.pop("key"))
        found = for_listing(waits.Wait.objects.filter(**query))
        parts = [found.filter(kind=each) for each in ([kind] if kind else waits.WaitKind.values)]
        return pager.page(parts, lambda rows: Wait(rows, many=True).data)
