from typing import Any

from rest_framework import serializers

from workflows.api.base import Endpoint, operation
from workflows.api.paging import Paged, Pager, page_of
from workflows.api.shapes import Arguments, Choice, Moment, Shape, Text, Value
from workflows.approvals.sight import Sight
from workflows.engine.commands.runs import comment
from workflows.engine.finding import find_run
from workflows.graph import limits
from workflows.models.history import HistoryKind


class HistoryEntry(Shape):
    id = serializers.IntegerField()
    at = Moment()
    round = serializers.IntegerField()
    kind = serializers.ChoiceField(HistoryKind.values)
    node = serializers.CharField(allow_null=True)
    actor = serializers.CharField(source="actor_name", allow_null=True)
    text = serializers.CharField(allow_null=True, help_text="A comment, a reason or an error.")
    data = Value()
    withheld = serializers.BooleanField(required=False, help_text="You may not see its details.")


class HistoryFilter(Paged):
    kind = serializers.ListField(
        child=Choice(HistoryKind.values), source="kind__in", required=False
    )
    node = Text(220, required=False)
    round = serializers.IntegerField(min_value=1, required=False)


class Comment(Arguments):
    text = Text(limits.COMMENT)


class History(Endpoint):
    @operation("list_history", HistoryFilter, page_of(HistoryEntry), refusals=(404,))
    def get(self, **query: Any) -> Any:
        """List all that has happened in a run, oldest first."""
        sight = find_run(self.user, self.kwargs["id"])
        pager = Pager.take(self.request, query, "id")
        return pager.page([sight.run.history.filter(**query)], lambda rows: _show(rows, sight))


class Comments(Endpoint):
    @operation("add_comment", Comment, HistoryEntry, status=201, refusals=(404,))
    def post(self, text: str) -> Any:
        """Comment on a run, as its requester, an approver or a holder of `comment_run`."""
        sight = find_run(self.user, self.kwargs["id"], or_holder_of="comment_run")
        return HistoryEntry(comment(sight.run, text, user=self.user)).data


def _show(entries: list[Any], sight: Sight) -> Any:
    for entry in entries:
        if sight.withhold(entry):
            entry.withheld = True
    return HistoryEntry(entries, many=True).data
