"""Runs as one viewer may see them: a summary for a list, or the whole with its nodes."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Count, F, Min, Q
from django.utils.translation import gettext as _

from workflows import clock
from workflows.authoring import subjects
from workflows.db.tables import table
from workflows.engine.core import workers
from workflows.engine.core.scope import result_of
from workflows.graph.edges import counts_against
from workflows.graph.statuses import BAD_ENDINGS, BROKEN, LIVE, Status
from workflows.graph.structure import Graph
from workflows.models import DefinitionVersion, NodeRecord, Run, Wait
from workflows.models.history import HistoryKind
from workflows.models.nodes import COMPARISON, ON_END, UNDO, node_of
from workflows.models.runs import RunQuerySet, Stage
from workflows.reading import actions, display, history
from workflows.reading.display import Change, Snapshot
from workflows.reading.visibility import Sight, Viewer
from workflows.reading.waits import BULKY, WaitView, wait_view

_MOST_CHILDREN = 5


@dataclass(frozen=True, kw_only=True)
class RunSummary:
    id: UUID
    workflow: str
    version: int
    title: str
    round: int
    status: str
    blocked_by: str | None
    warning: str | None  # that it is due, and no worker is running
    sent_back: bool
    resubmit_by: datetime | None
    is_renewing: bool  # a new round is about to begin
    requester: str | None
    requester_name: str | None
    parent: UUID | None
    created_at: datetime
    ended_at: datetime | None

    @property
    def reason(self) -> str | None:
        return self.blocked_by or self.warning

    @property
    def status_label(self) -> str:
        return str(Run.Status(self.status).label)


@dataclass(frozen=True, kw_only=True, slots=True)
class NodeView:
    """A node, an item of one, a compensation, or ``on_end``."""

    name: str
    type: str
    dependencies: list[str]
    status: str
    wave: int | None
    attempts: int
    started_at: datetime | None
    ended_at: datetime | None
    due_at: datetime | None

    withheld: bool
    result: Any
    outcome: str | None
    error: str | None
    traceback: str | None
    state: Any  # what it saved when it paused

    run: UUID | None  # its child
    wait: UUID | None
    items: list["NodeView"] | None
    compensation: "NodeView | None"
    is_in_doubt: bool
    is_outdated: bool  # it cannot be called again, but what it read has changed
    actions: actions.NodeActions | None

    @property
    def took(self) -> timedelta | None:
        return self.ended_at - self.started_at if self.started_at and self.ended_at else None

    def parts(self) -> Iterator["NodeView"]:
        """Itself, its items, and the compensations of either."""
        yield self
        for each in (*(self.items or ()), self.compensation):
            yield from each.parts() if each else ()


@dataclass(frozen=True, kw_only=True)
class RunWait(WaitView):
    state: Any  # what a step that paused has saved

    @property
    def event(self) -> str | list[str] | None:
        return self.events[0] if self.events and len(self.events) == 1 else self.events


@dataclass(frozen=True, kw_only=True)
class RunView(RunSummary):
    graph: Graph
    values: Snapshot
    nodes: dict[str, NodeView]
    on_end: NodeView | None
    waits: list[RunWait]
    actions: actions.RunActions | None  # none for the application itself

    @property
    def waves(self) -> list[list[str]]:
        by_wave = defaultdict(list)
        for node in self.nodes.values():
            if node.wave:
                by_wave[node.wave].append(node.name)
        return [by_wave[wave] for wave in sorted(by_wave)]

    def parts(self) -> dict[str, NodeView]:
        """Every node, item and compensation, and ``on_end``, by the name of its record."""
        tops = filter(None, (*self.nodes.values(), self.on_end))
        return {part.name: part for node in tops for part in node.parts()}

    def failures(self) -> list[NodeView]:
        """What went wrong and is not tolerated. An ended for_each speaks for its items."""

        def matters(part: NodeView) -> bool:
            if (part.is_in_doubt or part.is_outdated) and self.blocked_by:
                return True
            if part.status not in BROKEN or ":" in part.name:
                return part.status in BROKEN
            whole = self.nodes[node_of(part.name)]
            is_spoken_for = whole is not part and whole.status not in LIVE
            return not is_spoken_for and counts_against(self.graph, whole.name, part.status)

        return list(filter(matters, self.parts().values()))


@dataclass(frozen=True, kw_only=True)
class Feedback:
    by: str
    comment: str | None


def for_listing(runs: RunQuerySet) -> RunQuerySet:
    return runs.select_related("version").defer(*BULKY, "version__document")


def summaries(viewer: Viewer, runs: Collection[Run]) -> list[RunSummary]:
    """For runs that the viewer may see, read with ``for_listing``."""
    now = clock.now()
    waiting = [run for run in runs if run.due_at and run.due_at <= now]
    warning = workers.missing_worker(waiting[0]) if waiting else None
    # Only a later round can have a title that they have not seen.
    later = {sight.run: sight for sight in viewer.sights([run for run in runs if run.round > 1])}
    return [
        _summary(later.get(run) or Sight(viewer, run), warning if run in waiting else None)
        for run in runs
    ]


def summary(sight: Sight) -> RunSummary:
    return _summary(sight, workers.missing_worker(sight.run))


def run_view(sight: Sight) -> RunView:
    run, nodes = sight.run, _Nodes(sight)
    waits = table(Wait).having("run_id", [run.id])
    return RunView(
        **vars(summary(sight)),
        graph=run.graph,
        values=sight.values,
        nodes={name: nodes.view(name) for name in run.graph.nodes},
        on_end=nodes.view(ON_END) if run.graph.header.on_end else None,
        waits=[
            RunWait(**vars(wait_view(sight, wait)), state=nodes.state_in(wait))
            for wait in sorted(waits, key=lambda wait: (wait.opened_at, wait.node))
        ],
        actions=None if sight.viewer.user is None else actions.on_run(sight),
    )


def feedback(sight: Sight) -> Feedback | None:
    """While the run waits to be resubmitted: who sent it back, and why."""
    if not sight.run.sent_back:
        return None
    entry = sight.run.history.filter(kind=HistoryKind.SENT_BACK).latest("id")
    return Feedback(by=entry.actor_name or "", comment=history.entry_view(sight, entry).text)


def stalled_children(sight: Sight) -> list[RunSummary]:
    """The first few child runs that are blocked or sent back; of a root, at any depth."""
    run = sight.run
    if run.has_ended or not (run.graph.children and sight.is_whole):
        return []
    family = Run.objects.filter(root_id=run.root_id or run.id)
    children = family.filter(parent=run) if run.root_id else family
    stalled = children.filter(Q(status=Run.Status.BLOCKED) | Q(stage=Stage.SENT_BACK))
    return summaries(sight.viewer, for_listing(stalled).order_by("created_at")[:_MOST_CHILDREN])


def unsubmitted_edits(sight: Sight) -> list[Change]:
    """What has been changed on the subject itself, and will go into the next round."""
    run, declared = sight.run, sight.run.graph.header.subject
    if declared is None or not sight.is_whole:
        return []
    now = subjects.current(declared, run.subject_id, sight.values.subject)
    return display.changes_between(sight.values, replace(sight.values, subject=now))


def whereabouts(viewer: Viewer, runs: Collection[Run]) -> dict[UUID, str]:
    """For a list: the node at which each run waits, or went wrong."""
    # Asked by `closed_at`, so that no database prefers the index of all open waits.
    waits = Wait.objects.filter(run__in=runs, closed_at=None).values_list("run")
    endings = NodeRecord.objects.filter(run__in=runs, status=F("run__status"))
    endings = endings.filter(status__in=BAD_ENDINGS)
    # A title can quote a result, so an approver is given the node's name.
    partly = [run for run in runs if not Sight(viewer, run).is_whole]
    found = [
        (_('At "%s"'), endings.values_list("run"), "name"),
        (_('Waiting for "%s"'), waits.exclude(run__in=partly), "title"),
        (_('Waiting for "%s"'), waits.filter(run__in=partly), "node"),
    ]
    return {
        run: words % name + (f" (+{number - 1})" if number > 1 else "")
        for words, rows, column in found
        for run, name, number in rows.annotate(Min(column), Count(column))
    }


def _summary(sight: Sight, warning: str | None) -> RunSummary:
    run = sight.run
    return RunSummary(
        id=run.id,
        workflow=run.workflow,
        version=_version_number(run),
        title=sight.title,
        round=run.round,
        status=run.status,
        blocked_by=sight.reason,
        warning=warning,
        sent_back=run.sent_back,
        resubmit_by=None if "next_round" in run.get_deferred_fields() else run.resubmit_by,
        is_renewing=run.stage in (Stage.RENEWING, Stage.UNDOING),
        requester=run.requester_username,
        requester_name=run.requester_name,
        parent=run.parent_id,
        created_at=run.created_at,
        ended_at=run.ended_at,
    )


def _version_number(run: Run) -> int:
    if Run.version.is_cached(run):
        return run.version.number
    return DefinitionVersion.objects.values_list("number", flat=True).get(pk=run.version_id)


class _Nodes:
    def __init__(self, sight: Sight) -> None:
        self._sight, self._repairs = sight, actions.Repairs(sight)
        records = table(NodeRecord).having("run_id", [sight.run.id])
        self._records = {record.name: record for record in records if record.name != COMPARISON}

    def view(self, name: str) -> NodeView:
        sight, graph = self._sight, self._sight.run.graph
        record = self._records.get(name) or table(NodeRecord).new(name=name, status=Status.QUEUED)
        node, undo = graph.nodes.get(record.node), self._records.get(name + UNDO)
        is_seen = sight.sees_result(record)
        return NodeView(
            name=name,
            type=node.type if node else "step",
            dependencies=graph.parents(record.node) if node else [],
            status=record.status,
            wave=record.wave,
            attempts=record.attempts,
            started_at=record.started_at,
            ended_at=record.ended_at,
            due_at=record.due_at,
            withheld=not is_seen,
            result=result_of(record, self._records, record.status) if is_seen else None,
            outcome=record.outcome if record.status == Status.SUCCESS else None,
            error=record.error if sight.is_whole else None,
            traceback=record.traceback if sight.viewer.is_operator else None,
            state=record.state if sight.is_whole else None,
            run=record.child_id,
            wait=record.wait_id,
            items=list(map(self.view, record.item_names)) if record.is_whole else None,
            compensation=self.view(undo.name) if undo and not undo.is_undecided else None,
            is_in_doubt=bool(record.in_doubt),
            is_outdated=self._repairs.is_outdated(record),
            actions=self._repairs.on(record),
        )

    def state_in(self, wait: Wait) -> Any:
        record = self._records.get(wait.node)
        return (
            record.state if self._sight.is_whole and record and record.wait_id == wait.id else None
        )
