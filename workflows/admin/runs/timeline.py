"""A run's history in words, newest first."""

from dataclasses import dataclass
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from workflows.approvals.sight import Sight
from workflows.models import HistoryEntry
from workflows.reading import display

_PER_PAGE = 50
_TONES = {
    "good": "approved node_success run_success unblocked",
    "bad": "blocked rejected attempt_failed step_in_doubt node_failed node_rejected node_timed_out "
    "run_failed run_rejected run_timed_out",
    "warn": "requested reminded escalated sent_back node_paused",
}
_TONE_OF = {kind: tone for tone, kinds in _TONES.items() for kind in kinds.split()}


@dataclass(frozen=True)
class Line:
    entry: HistoryEntry
    tone: str
    values: list[display.Value]
    changes: list[display.Change]


def timeline(sight: Sight, entries: QuerySet[HistoryEntry], number: str | None) -> dict[str, Any]:
    page: Page[HistoryEntry] = Paginator(entries.order_by("-id"), _PER_PAGE).get_page(number)
    return {"history_page": page, "timeline": [_line(sight, entry) for entry in page]}


def _line(sight: Sight, entry: HistoryEntry) -> Line:
    sight.withhold(entry)
    run, data = sight.run, entry.data or {}
    labels = {
        "for": _("On behalf of"),
        "from": _("From"),
        "to": _("To"),
        "result": _("Result"),
        "happened": _("Did it happen?"),
        "source": _("Source"),
    }
    values = [
        display.value_of(label, data[key])
        for key, label in labels.items()
        if data.get(key) not in (None, "")
    ]
    if entry.node and data.get("fields"):
        values += display.decision_fields(run, entry.node, data["fields"])
    changes = display.changes_of(run, data.get("changes", ()))
    return Line(entry, _TONE_OF.get(entry.kind, "queued"), values, changes)
