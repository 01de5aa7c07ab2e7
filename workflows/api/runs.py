"""Runs: listing, starting, reading, and acting on one."""

import hashlib
from types import SimpleNamespace
from typing import Any

from django.utils.translation import gettext as _
from rest_framework import serializers

from workflows.api.arguments import Arguments, Choice, Flag, Key, Moment, Text, remark
from workflows.api.base import Endpoint, TakesFiles, operation
from workflows.api.paging import Paged, Pager, page_of
from workflows.engine.commands import repairs
from workflows.engine.commands.runs import cancel, comment, resubmit
from workflows.engine.commands.start import start
from workflows.engine.core import workers
from workflows.engine.core.versions import current_graph
from workflows.exceptions import NotFound
from workflows.graph import limits
from workflows.graph.structure import Graph
from workflows.graph.values import vet_text
from workflows.models import Run
from workflows.models.history import HistoryKind
from workflows.people import permissions, persons
from workflows.people.directory import find_account
from workflows.reading import history, runs, shapes
from workflows.reading.shapes import Shape, Value, Values, warning_field
from workflows.reading.visibility import Sight


class RunFilter(Paged):
    status = serializers.ListField(
        child=Choice(Run.Status.values), required=False, help_text="Any of these."
    )
    workflow = Text(required=False)
    version = serializers.IntegerField(
        source="version__number", min_value=1, required=False, help_text="Of the workflow."
    )
    requester = Text(required=False, help_text="A username.")
    subject_model = Text(source="subject_type", required=False, help_text="As app_label.model.")
    subject_id = Text(255, required=False)
    created_after = Moment(source="created_at__gte", required=False)
    created_before = Moment(source="created_at__lt", required=False)


class Start(Arguments):
    workflow = Text()
    input = Values(required=False)
    subject = Key(255, required=False, allow_null=True, help_text="The object's primary key.")


class Runs(TakesFiles):
    @operation("list_runs", RunFilter, page_of(shapes.RunSummary))
    def get(self, status: tuple[str, ...] = (), **query: Any) -> Any:
        """List the runs that you may see, newest first."""
        pager = Pager.take(self.request, query, "created_at", "id", descending=True)
        if "requester" in query:
            requester = find_account(query.pop("requester"))
            query["requester__in"] = [requester] if requester else []
        if "subject_type" in query:
            query["subject_type"] = query["subject_type"].lower()
        found = runs.for_listing(self.viewer.runs().filter(**query))
        parts = [found.filter(status=each) for each in set(status)] or [found]
        return pager.page(parts, lambda rows: runs.summaries(self.viewer, rows))

    @operation("start_run", Start, shapes.Run, status=201, refusals=(404, 409))
    def post(self, workflow: str, input: Any = None, subject: str | None = None) -> Any:
        """Start a run.

        Needs `add_run` or a place in the workflow's `starters`, and permission to change the
        subject. Repeating a request with the same `Idempotency-Key` gives the same run.
        """
        if refusal := permissions.why_no_start(self.user, self._graph(workflow), subject):
            raise refusal
        run = start(workflow, input, user=self.user, subject=subject, idempotency_key=self._key())
        self.headers["Location"] = self.request.build_absolute_uri(f"{run.id}/")
        return runs.run_view(self.viewer.find_run(run))

    def _graph(self, name: str) -> Graph:
        try:
            return current_graph(name)
        except NotFound:  # its message names other workflows
            if permissions.holds(self.user, "add_run"):
                raise
        raise permissions.no_start(name)

    def _key(self) -> str | None:
        """Scoped to the caller, so that nobody can use up, or probe for, another's key."""
        if (key := self.request.headers.get("Idempotency-Key")) is None:
            return None
        scoped = f"{persons.key_of(self.user)}\0{vet_text(key, _('The idempotency key'))}"
        return f"rest:{hashlib.sha256(scoped.encode()).hexdigest()}"


class AboutARun(Endpoint):
    def sight(self, or_holder_of: str | None = None) -> Sight:
        return self.viewer.find_run(self.kwargs["id"], or_holder_of=or_holder_of)


class OneRun(AboutARun):
    @operation("get_run", gives=shapes.Run, refusals=(404,))
    def get(self) -> Any:
        """Read a run.

        An approver who is neither its requester nor an operator sees the results that led up to
        their request, and only the statuses of the other nodes.
        """
        return runs.run_view(self.sight())


class HistoryFilter(Paged):
    kind = serializers.ListField(
        child=Choice(HistoryKind.values), source="kind__in", required=False
    )
    node = Text(220, required=False)
    round = serializers.IntegerField(min_value=1, required=False)


class History(AboutARun):
    @operation("list_history", HistoryFilter, page_of(shapes.HistoryEntry), refusals=(404,))
    def get(self, **query: Any) -> Any:
        """List all that has happened in a run, oldest first."""
        sight, pager = self.sight(), Pager.take(self.request, query, "id")
        entries = sight.run.history.filter(**query)
        return pager.page([entries], lambda rows: [history.entry_view(sight, row) for row in rows])


class Comment(Arguments):
    text = Text(limits.COMMENT)


class Comments(AboutARun):
    @operation("add_comment", Comment, shapes.HistoryEntry, status=201, refusals=(404,))
    def post(self, text: str) -> Any:
        """Comment on a run, as its requester, an approver or a holder of `comment_run`."""
        sight = self.sight("comment_run")
        return history.entry_view(sight, comment(sight.run, text, user=self.user))


class Receipt(Shape):
    id = serializers.UUIDField()
    status = serializers.ChoiceField(Run.Status.values, help_text="Until a worker follows up.")
    detail = serializers.CharField()
    warning = warning_field()


def _receipt(run: Run, detail: str) -> SimpleNamespace:
    """All that an action answers, as the right to act is not the right to read."""
    warning = workers.missing_worker(run)
    return SimpleNamespace(id=run.id, status=run.status, detail=detail, warning=warning)


class Cancel(Arguments):
    reason = remark()


class CancelRun(AboutARun):
    @operation("cancel_run", Cancel, Receipt, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Cancel a run, as its requester or a holder of `cancel_run`."""
        run = cancel(self.sight("cancel_run").run, user=self.user, **given)
        return _receipt(run, _("The run's waits are closed, and no further step will start."))


class Resubmit(Arguments):
    input = Values(required=False, help_text="Replaces the run's input.")


class ResubmitRun(AboutARun, TakesFiles):
    @operation("resubmit_run", Resubmit, Receipt, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Resubmit a run that was sent back, as its requester or a holder of `resubmit_run`."""
        run = resubmit(self.sight("resubmit_run").run, user=self.user, **given)
        return _receipt(run, _("A new round will begin."))


class Retry(Arguments):
    node = Text(220)
    reason = remark()


class RetryNode(AboutARun):
    @operation("retry_node", Retry, Receipt, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Retry a failed or timed-out node. Needs `retry_run`."""
        run = repairs.retry(self.sight("retry_run").run, user=self.user, **given)
        return _receipt(run, _("The node will be tried again."))


class SetResult(Retry):
    result = Value()
    happened = Flag(required=False, help_text="False if a step whose call was lost had no effect.")


class SetNodeResult(AboutARun):
    @operation("set_result", SetResult, Receipt, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """End a failed or paused step or event by hand. Needs `set_result`."""
        run = repairs.set_result(self.sight("set_result").run, user=self.user, **given)
        return _receipt(run, _("The node will end with this result."))
