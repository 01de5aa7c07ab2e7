"""Runs: listing, starting, reading, and acting on one."""

import hashlib
from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.contrib.auth import get_permission_codename
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from rest_framework import serializers

from workflows import clock
from workflows.api.base import Endpoint, operation
from workflows.api.paging import Paged, Pager, page_of
from workflows.api.shapes import (
    Arguments,
    Choice,
    Flag,
    Key,
    Moment,
    Shape,
    Text,
    Value,
    Values,
    remark,
    utc,
    warning_field,
)
from workflows.approvals import access, people
from workflows.approvals.sight import Sight
from workflows.authoring import subjects
from workflows.engine.commands import repairs, runs
from workflows.engine.commands.runs import comment
from workflows.engine.commands.start import start
from workflows.engine.core import due
from workflows.engine.core.versions import current_graph
from workflows.engine.finding import find_run
from workflows.engine.reading import describe
from workflows.exceptions import NotAllowed, NotFound
from workflows.graph import limits
from workflows.graph.schema import NODE_TYPES
from workflows.graph.structure import Graph
from workflows.graph.values import vet_text
from workflows.models.history import HistoryKind
from workflows.models.nodes import NODE_STATUSES, ON_END, UNDO
from workflows.models.runs import RunStatus
from workflows.models.waits import WaitKind, WaitStatus

# The columns of a run that can each hold a megabyte, which lists leave unread.
BULKY = ("input", "feedback", "next_round", "subject_values", "subject_keys", "instructions")


class Attempts(Shape):
    status = serializers.ChoiceField(list(NODE_STATUSES))
    result = Value()
    error = serializers.CharField(allow_null=True)
    attempts = serializers.IntegerField()
    traceback = serializers.CharField(required=False, help_text="For operators only.")
    withheld = serializers.BooleanField(required=False, help_text="You may not see its result.")


class Progress(Attempts):
    outcome = serializers.CharField(required=False, help_text="The case picked, or the event.")
    run = serializers.UUIDField(required=False, help_text="The child run.")
    compensation = Attempts(required=False)


class Node(Progress):
    type = serializers.ChoiceField(list(NODE_TYPES))
    dependencies = serializers.ListField(child=serializers.CharField())
    items = Progress(many=True, required=False, help_text="One for each item of a `for_each`.")


class WaitHead(Shape):
    id = serializers.UUIDField()
    node = serializers.CharField()
    status = serializers.ChoiceField(WaitStatus.values)
    round = serializers.IntegerField()
    deadline = Moment(allow_null=True)


class RunWait(WaitHead):
    kind = serializers.ChoiceField(WaitKind.values)
    title = serializers.CharField(required=False)
    quorum = serializers.IntegerField(required=False, allow_null=True)
    approvals = serializers.IntegerField(required=False)
    event = Value(required=False, help_text="The event's name, or a list of names.")
    key = serializers.CharField(required=False, allow_null=True)
    state = Value(required=False, help_text="What a paused step saved.")


class Subject(Shape):
    model = serializers.CharField()
    id = serializers.CharField()
    values = Values(help_text="The copy that approvers and expressions see.")


class RunHead(Shape):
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


class Run(RunHead):
    sent_back = serializers.BooleanField(help_text="It waits to be resubmitted.")
    input = Values(allow_null=False)
    subject = Subject(allow_null=True)
    waves = serializers.ListField(child=serializers.ListField(child=serializers.CharField()))
    nodes = serializers.DictField(child=Node())
    on_end = Attempts(allow_null=True)
    waits = RunWait(many=True)


class OneRun(Endpoint):
    @operation("get_run", gives=Run, refusals=(404,))
    def get(self) -> Any:
        """Read a run.

        An approver who is neither its requester nor an operator sees the results that led up to
        their request, and only the statuses of the other nodes.
        """
        return show_run(find_run(self.user, self.kwargs["id"]))


def show_run(sight: Sight) -> dict[str, Any]:
    run = describe(sight.run)
    for owner in (run, *run["waits"]):
        times = (name for name in ("created_at", "ended_at", "deadline") if owner.get(name))
        owner.update({name: utc(owner[name]) for name in times})
    if sight.is_operator:
        records = dict(_records(run))
        for name, text in sight.run.nodes.exclude(traceback=None).values_list("name", "traceback"):
            records.get(name, {})["traceback"] = text
    elif not sight.is_whole:
        _withhold(run, sight)
    return run


def _withhold(run: dict[str, Any], sight: Sight) -> None:
    run["reason"] = sight.reason or due.missing_worker(sight.run)
    for name, record in _records(run):
        record["error"] = None
        if not sight.sees(name):
            record.update(result=None, withheld=True)
    for wait in run["waits"]:
        for name in ("key", "state") if sight.sees(wait["node"]) else ("key", "state", "title"):
            wait.pop(name, None)


def _records(run: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each node, item and compensation, by the name of its record."""
    todo = [*run["nodes"].items(), (ON_END, run["on_end"])]
    while todo:
        name, record = todo.pop()
        if record:
            yield name, record
            todo += [(f"{name}[{i}]", item) for i, item in enumerate(record.get("items", ()))]
            todo.append((name + UNDO, record.get("compensation")))


class RunSummary(RunHead):
    version = serializers.IntegerField(source="version.number")
    requester = serializers.CharField(source="requester_username", allow_null=True)
    parent = serializers.UUIDField(source="parent_id", allow_null=True)


class RunFilter(Paged):
    status = serializers.ListField(
        child=Choice(RunStatus.values), required=False, help_text="Any of these."
    )
    workflow = Text(required=False)
    requester = Text(required=False, help_text="A username.")
    subject_model = Text(source="subject_type", required=False, help_text="As app_label.model.")
    subject_id = Text(255, required=False)
    created_after = Moment(source="created_at__gte", required=False)
    created_before = Moment(source="created_at__lt", required=False)


class Start(Arguments):
    workflow = Text()
    input = Values(required=False)
    subject = Key(255, required=False, allow_null=True, help_text="The object's primary key.")


class Runs(Endpoint):
    @operation("list_runs", RunFilter, page_of(RunSummary))
    def get(self, status: tuple[str, ...] = (), **query: Any) -> Any:
        """List the runs that you may see, newest first."""
        pager = Pager.take(self.request, query, "created_at", "id", descending=True)
        if "requester" in query:
            found = people.named_by(f"username:{query.pop('requester')}")
            query["requester__in"] = [person.key.removeprefix("user:") for person in found]
        if "subject_type" in query:
            query["subject_type"] = query["subject_type"].lower()
        runs = access.visible_runs(self.user).filter(**query)
        runs = runs.select_related("version").defer(*BULKY, "version__document")
        return pager.page([runs.filter(status=each) for each in set(status)] or [runs], self._show)

    def _show(self, runs: list[Any]) -> Any:
        now = clock.now()
        waiting = {run for run in runs if run.due_at and run.due_at <= now}
        no_worker = due.missing_worker(next(iter(waiting))) if waiting else None
        for run in runs:
            run.reason = Sight(self.user, run).reason or (no_worker if run in waiting else None)
        return RunSummary(runs, many=True).data

    @operation("start_run", Start, Run, status=201, refusals=(404, 409))
    def post(self, workflow: str, input: Any = None, subject: str | None = None) -> Any:
        """Start a run.

        Needs `add_run` or a place in the workflow's `starters`, and permission to change the
        subject. Repeating a request with the same `Idempotency-Key` gives the same run.
        """
        declared = self._startable(workflow).header.subject
        if declared and subject is not None:
            self._require_change(declared, subject)
        run = start(workflow, input, user=self.user, subject=subject, idempotency_key=self._key())
        self.headers["Location"] = self.request.build_absolute_uri(f"{run.id}/")
        return show_run(Sight(self.user, run))

    def _startable(self, name: str) -> Graph:
        try:
            if access.may_start(self.user, graph := current_graph(name)):
                return graph
        except NotFound:  # its message names other workflows
            if access.holds(self.user, "add_run"):
                raise
        message = _(
            'You may not start "%s". You need the permission workflows.add_run, '
            "or a place among the workflow's starters."
        )
        raise NotAllowed(message % name)

    def _require_change(self, subject: Any, key: str) -> None:
        meta = apps.get_model(subject.model)._meta
        permission = f"{meta.app_label}.{get_permission_codename('change', meta)}"
        has_perm = getattr(self.user, "has_perm", lambda *args: False)
        if has_perm(permission):
            return
        try:
            instance = subjects.load(subject, key)
        except (ValueError, ValidationError):
            instance = None
        if instance is None or not has_perm(permission, instance):
            message = _("You need the permission %s to start a run about this object.")
            raise NotAllowed(message % permission)

    def _key(self) -> str | None:
        """Scoped to the caller, so that nobody can use up, or probe for, another's key."""
        if (key := self.request.headers.get("Idempotency-Key")) is None:
            return None
        scoped = f"{people.key_of(self.user)}\0{vet_text(key, _('The idempotency key'))}"
        return f"rest:{hashlib.sha256(scoped.encode()).hexdigest()}"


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
        return pager.page(
            [sight.run.history.filter(**query)], lambda rows: _show_entries(rows, sight)
        )


class Comments(Endpoint):
    @operation("add_comment", Comment, HistoryEntry, status=201, refusals=(404,))
    def post(self, text: str) -> Any:
        """Comment on a run, as its requester, an approver or a holder of `comment_run`."""
        sight = find_run(self.user, self.kwargs["id"], or_holder_of="comment_run")
        return HistoryEntry(comment(sight.run, text, user=self.user)).data


def _show_entries(entries: list[Any], sight: Sight) -> Any:
    for entry in entries:
        if sight.withhold(entry):
            entry.withheld = True
    return HistoryEntry(entries, many=True).data


class Receipt(Shape):
    id = serializers.UUIDField()
    status = serializers.ChoiceField(RunStatus.values, help_text="Until a worker follows up.")
    detail = serializers.CharField()
    warning = warning_field()


class Cancel(Arguments):
    reason = remark()


class Resubmit(Arguments):
    input = Values(required=False, help_text="Replaces the run's input.")


class Retry(Arguments):
    node = Text(220)
    reason = remark()


class SetResult(Retry):
    result = Value()
    happened = Flag(required=False, help_text="False if a step whose call was lost had no effect.")


class RunAction(Endpoint):
    def run(self, permission: str) -> Any:
        return find_run(self.user, self.kwargs["id"], or_holder_of=permission).run

    def receipt(self, run: Any, detail: str) -> dict[str, Any]:
        warning = due.missing_worker(run)
        return {"id": run.id, "status": run.status, "detail": detail, "warning": warning}


class CancelRun(RunAction):
    @operation("cancel_run", Cancel, Receipt, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Cancel a run, as its requester or a holder of `cancel_run`."""
        run = runs.cancel(self.run("cancel_run"), user=self.user, **given)
        return self.receipt(run, _("The run's waits are closed, and no further step will start."))


class ResubmitRun(RunAction):
    @operation("resubmit_run", Resubmit, Receipt, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Resubmit a run that was sent back, as its requester or a holder of `resubmit_run`."""
        run = runs.resubmit(self.run("resubmit_run"), user=self.user, **given)
        return self.receipt(run, _("A new round will begin."))


class RetryNode(RunAction):
    @operation("retry_node", Retry, Receipt, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Retry a failed or timed-out node. Needs `retry_run`."""
        run = repairs.retry(self.run("retry_run"), user=self.user, **given)
        return self.receipt(run, _("The node will be tried again."))


class SetNodeResult(RunAction):
    @operation("set_result", SetResult, Receipt, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """End a failed or paused step or event by hand. Needs `set_result`."""
        run = repairs.set_result(self.run("set_result"), user=self.user, **given)
        return self.receipt(run, _("The node will end with this result."))
