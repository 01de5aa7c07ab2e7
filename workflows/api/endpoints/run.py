"""One run: ``describe``, with what the caller may not see taken out."""

from collections.abc import Iterator
from typing import Any

from rest_framework import serializers

from workflows.api.base import Endpoint, operation
from workflows.api.shapes import Moment, Shape, Value, Values, utc
from workflows.approvals.sight import Sight
from workflows.engine import due
from workflows.engine.finding import find_run
from workflows.engine.reading import describe
from workflows.graph.schema import NODE_TYPES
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
