"""A run's history as one viewer may read it, and which of its approvals no longer count."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from workflows.authoring.fields import label_of
from workflows.graph.statuses import Status
from workflows.models import HistoryEntry, Run, Wait
from workflows.models.history import HistoryKind
from workflows.models.nodes import node_of
from workflows.reading import display
from workflows.reading.visibility import Sight

VOTES = (HistoryKind.APPROVED, HistoryKind.REJECTED, HistoryKind.SENT_BACK, HistoryKind.COMPLETED)

_REMARKS = (
    HistoryKind.COMMENTED,
    HistoryKind.RESUBMITTED,
    HistoryKind.REASSIGNED,
    HistoryKind.APPROVER_ADDED,
)
_MOST_OF_EACH = 50  # votes, and remarks, in a run's activity
# These quote a step's error, or are an operator's note about one.
_TECHNICAL = {
    HistoryKind.BLOCKED,
    HistoryKind.ATTEMPT_FAILED,
    HistoryKind.NODE_FAILED,
    HistoryKind.RETRIED,
    HistoryKind.STEP_IN_DOUBT,
}


@dataclass(frozen=True, kw_only=True)
class EntryView:
    id: int
    at: datetime
    round: int
    kind: str
    node: str | None
    actor: str | None  # their name
    text: str | None
    data: dict[str, Any] | None
    withheld: bool

    @property
    def label(self) -> str:
        return str(HistoryKind(self.kind).label)


@dataclass(frozen=True, kw_only=True)
class Said(EntryView):
    """A vote or a remark. The rest of these are a vote's."""

    request: UUID | None = None
    step: str | None = None
    on_behalf_of: str | None = None
    answers: dict[str, Any] | None = None
    fields: tuple[display.Value, ...] = ()  # the answers, as people read them
    has_lapsed: bool = False
    upshot: str | None = None  # a task's outcome, the node that it went back to, or who was added


def entry_view(sight: Sight, entry: HistoryEntry) -> EntryView:
    withheld = not _may_read(sight, entry)
    data = entry.data and {name: value for name, value in entry.data.items() if name != "keys"}
    return EntryView(
        id=entry.id,
        at=entry.at,
        round=entry.round,
        kind=entry.kind,
        node=entry.node,
        actor=entry.actor_name,
        text=None if withheld else entry.text,
        data=None if withheld else data,
        withheld=withheld,
    )


def activity(sight: Sight) -> list[Said]:
    """What people have decided and said, newest first."""
    newest = sight.run.history.order_by("-id")
    votes = list(newest.filter(kind__in=VOTES)[:_MOST_OF_EACH])
    yeses = {each.data["wait"] for each in votes if each.kind == HistoryKind.APPROVED}
    stale = lapsed(sight.run, yeses)
    said = [_vote(sight, each, stale) for each in votes]
    remarks = newest.filter(kind__in=_REMARKS)[:_MOST_OF_EACH]
    said += [_remark(entry_view(sight, each)) for each in remarks]
    return sorted(said, key=lambda each: -each.id)


def lapsed(run: Run, wait_ids: Collection[UUID]) -> set[UUID]:
    """Those of these requests in which a yes no longer counts."""
    if not wait_ids:
        return set()
    names = set(run.waits.filter(id__in=wait_ids).values_list("node", flat=True))
    records = {
        each.name: each for each in run.nodes.filter(name__in={*names, *map(node_of, names)})
    }

    def stands(wait: Wait) -> bool:
        record, whole = records[wait.node], records[node_of(wait.node)]
        if whole.is_undecided or whole.status in (Status.SKIPPED, Status.WAIVED):
            return False
        if wait.status == Wait.Status.APPROVED:
            return bool(record.status == Status.SUCCESS or record.wait_id == wait.id)
        return wait.status not in (Wait.Status.WITHDRAWN, Wait.Status.SENT_BACK)

    latest: Iterable[Wait] = run.waits.filter(node__in=names).latest_by_node().values()
    return set(wait_ids) - {wait.id for wait in latest if stands(wait)}


def _may_read(sight: Sight, entry: HistoryEntry) -> bool:
    if sight.is_whole:
        return True
    if entry.kind in _TECHNICAL:
        return False
    if entry.kind in VOTES and sight.was_asked(entry.data["wait"]):
        return True
    has_details = bool(entry.text or entry.data)
    if entry.node:
        return sight.sees(entry.node, entry.at if has_details else None)
    is_own = entry.actor == sight.viewer.person.key
    return entry.round <= sight.last_round or is_own or not has_details


def _vote(sight: Sight, entry: HistoryEntry, stale: set[UUID]) -> Said:
    view, node, request = entry_view(sight, entry), node_of(entry.node), entry.data["wait"]
    has_lapsed = entry.kind == HistoryKind.APPROVED and request in stale
    if view.data is None:
        return Said(**vars(view), request=request, step=label_of(node), has_lapsed=has_lapsed)
    outcome, back_to = view.data.get("outcome"), view.data.get("to")
    return Said(
        **vars(view),
        request=request,
        step=sight.values.title_of(node),
        on_behalf_of=view.data["for"],
        answers=view.data["fields"],
        fields=tuple(display.decision_fields(sight.run.graph, node, view.data["fields"])),
        has_lapsed=has_lapsed,
        upshot=sight.values.title_of(back_to) if back_to else outcome and label_of(outcome),
    )


def _remark(view: EntryView) -> Said:
    is_addition = view.kind == HistoryKind.APPROVER_ADDED
    return Said(**vars(view), upshot=view.data["to"] if view.data and is_addition else None)
