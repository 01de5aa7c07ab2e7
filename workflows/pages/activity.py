"""What people have said and decided in a run, for the decision page and the requester's page."""

from typing import Any

from workflows.approvals import earlier
from workflows.approvals.sight import Sight
from workflows.authoring.fields import label_of
from workflows.engine.core.scope import variables
from workflows.graph.expressions import PLACEHOLDER, fill
from workflows.models import HistoryEntry, Run, Wait
from workflows.models.history import HistoryKind
from workflows.models.nodes import node_of
from workflows.reading import display

_ENTRIES = 50
_VOTES = (HistoryKind.APPROVED, HistoryKind.REJECTED, HistoryKind.SENT_BACK)
_OTHERS = (HistoryKind.COMMENTED, HistoryKind.RESUBMITTED, HistoryKind.REASSIGNED)


def activity(sight: Sight, besides: Wait | None = None) -> list[dict[str, Any]]:
    """Newest first."""
    entries = sight.run.history.filter(kind__in=_VOTES + _OTHERS).order_by("-id")[:_ENTRIES]
    yeses = {each.id: each.data["wait"] for each in entries if each.kind == HistoryKind.APPROVED}
    lapsed = earlier.lapsed(sight.run, set(yeses.values()))
    return [
        _told(sight, entry) | {"has_lapsed": yeses.get(entry.id) in lapsed}
        for entry in entries
        if not (besides and entry.kind in _VOTES and entry.data["wait"] == besides.id)
    ]


def node_title(run: Run, name: str) -> str:
    title = fill(run.graph.nodes[name].title, variables(run))
    return title if title and not PLACEHOLDER.search(title) else label_of(name)


def _told(sight: Sight, entry: HistoryEntry) -> dict[str, Any]:
    withheld = sight.withhold(entry)
    if entry.kind not in _VOTES:
        return {"entry": entry}
    if withheld:
        return {"entry": entry, "step": label_of(node_of(entry.node))}
    return {
        "entry": entry,
        "step": node_title(sight.run, node_of(entry.node)),
        "for": entry.data["for"],
        "fields": display.decision_fields(sight.run, entry.node, entry.data["fields"]),
    }
