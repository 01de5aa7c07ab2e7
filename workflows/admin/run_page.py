"""The page of a run, and the page of one of its nodes."""

from collections import Counter
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django.core.paginator import Paginator
from django.db.models import Max, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.functional import cached_property
from django.utils.translation import gettext as _

from workflows import clock
from workflows.admin import pictures
from workflows.admin.base import OperatorPage
from workflows.engine.core import workers
from workflows.graph.drawing import Mark
from workflows.graph.statuses import BROKEN, Status
from workflows.models import HistoryEntry
from workflows.models.approvals import Verdict
from workflows.models.nodes import UNDO, node_of
from workflows.reading import display, history, runs, waits
from workflows.reading.runs import NodeView, RunView, RunWait
from workflows.reading.visibility import Sight

_MOST_NOTES = 5
_PER_PAGE = 50
_TONES = {
    "good": "approved completed node_success run_success unblocked",
    "bad": "blocked rejected attempt_failed step_in_doubt node_failed node_rejected node_timed_out "
    "run_failed run_rejected run_timed_out",
    "warn": "requested assigned reminded escalated sent_back node_paused",
}
_TONE_OF = {kind: tone for tone, kinds in _TONES.items() for kind in kinds.split()}


def run_page(page: OperatorPage, request: HttpRequest, sight: Sight) -> HttpResponse:
    """With ``?since=STAMP``, only the parts that change, or nothing if none has."""
    stored = sight.run
    last_entry = stored.history.aggregate(last=Max("id"))["last"]
    is_unattended = bool(workers.missing_worker(stored))
    # With the minute, so that "just now" does not stay on the screen.
    stamp = f"{stored.revision}-{last_entry}-{is_unattended:d}-{clock.now():%H%M}"
    if request.GET.get("since") == stamp:
        return HttpResponse(status=204)
    run = runs.run_view(sight)
    progress = Progress(run, page.url("run_node", run.id))
    noted, failures = list(progress.open.values())[:_MOST_NOTES], run.failures()
    words = waits.awaited(noted)
    context = {
        "title": run.title,
        "frame": f"workflows/operating/{'bare' if 'since' in request.GET else 'page'}.html",
        "run": run,
        "definition_id": stored.version.definition_id,
        "stamp": stamp,
        "stalled_children": runs.stalled_children(sight),
        "progress": progress,
        "failures": [Row(progress, node) for node in failures[:_MOST_NOTES]],
        "waits": [(wait, words[wait.id], progress.row(wait.node)) for wait in noted],
        "more": len(failures[_MOST_NOTES:]) + len(progress.open) - len(noted),
        "feedback": feedback_of(sight),
        "values": run.values.labelled,
        **_timeline(request, sight, stored.history.all()),
    }
    return page.render(request, "workflows/operating/run.html", context)


def node_page(page: OperatorPage, request: HttpRequest, sight: Sight) -> HttpResponse:
    run = runs.run_view(sight)
    progress = Progress(run, page.url("run_node", run.id))
    row = progress.row(request.GET.get("node", ""))
    node = row.node
    items_page = Paginator(node.items or [], _PER_PAGE).get_page(request.GET.get("p"))

    def group(nodes: list[NodeView]) -> list[tuple[str, list[Row]]]:
        return [("", [Row(progress, each) for each in nodes])] if nodes else []

    context = {
        "title": row.name,
        "run": run,
        "row": row,
        "kind": pictures.WORDS[node.type],
        "parents": group([run.nodes[name] for name in node.dependencies]),
        "waiting_for": row.wait and waits.awaited([row.wait])[row.wait.id],
        "state": [] if node.state is None else display.labelled({"state": node.state}),
        "items_page": items_page,
        "related": group([*items_page, *filter(None, [node.compensation])]),
        **_timeline(request, sight, sight.run.history.filter(node=node.name)),
    }
    return page.render(request, "workflows/operating/node.html", context)


def feedback_of(sight: Sight) -> list[display.Value]:
    given = runs.feedback(sight)
    said = {_("Sent back by"): given.by, _("Comment"): given.comment} if given else {}
    return [display.value_of(label, text) for label, text in said.items() if text]


class Progress:
    """A run's nodes, as a picture and as rows."""

    def __init__(self, run: RunView, node_page: str) -> None:
        self.run, self.node_page, self.parts = run, node_page, run.parts()
        shown = [wait for wait in run.waits if wait.is_open and not wait.withheld]
        shown.sort(key=lambda wait: not wait.shortfall)
        self.open = {wait.id: wait for wait in shown}
        self.short = {node_of(wait.node) for wait in shown if wait.shortfall}

    def row(self, name: str) -> "Row":
        if name not in self.parts:
            raise Http404
        return Row(self, self.parts[name])

    def picture(self) -> str:
        rows = map(self.row, self.run.nodes)
        marks = {row.name: Mark(status=row.status, count=row.count, link=row.link) for row in rows}
        return pictures.picture(self.run.graph, marks)

    def waves(self) -> list[tuple[str, list["Row"]]]:
        run = self.run
        groups = [
            *((_("Wave %s") % run.nodes[names[0]].wave, names) for names in run.waves),
            (_("Not started"), [name for name, node in run.nodes.items() if not node.wave]),
            (_("Compensation"), [name for name in self.parts if name.endswith(UNDO)]),
            (_("At the end"), [run.on_end.name] if run.on_end else []),
        ]
        return [(heading, list(map(self.row, names))) for heading, names in groups if names]


@dataclass
class Row:
    progress: Progress
    node: NodeView

    @property
    def name(self) -> str:
        return self.node.name.removeprefix(":")

    @property
    def query(self) -> str:
        return "?" + urlencode({"node": self.node.name})

    @property
    def link(self) -> str:
        return self.progress.node_page + self.query

    @property
    def status(self) -> str:
        return "blocked" if self.node.name in self.progress.short else self.node.status

    @property
    def label(self) -> str:
        return str(pictures.WORDS[self.status])

    @property
    def is_broken(self) -> bool:
        return self.node.status in BROKEN

    @property
    def wait(self) -> RunWait | None:
        return self.progress.open.get(self.node.wait) if self.node.wait else None

    @cached_property
    def tally(self) -> Counter[str]:
        return Counter(item.status for item in self.node.items or ())

    @property
    def count(self) -> str:
        items = self.node.items
        return "" if items is None else f"{self.tally[Status.SUCCESS]}/{len(items)}"

    @cached_property
    def values(self) -> list[display.Value]:
        node, result = self.node, self.node.result
        if result is None or node.items is not None:
            return []
        if node.type == "approval":
            filled = display.decision_fields(self.progress.run.graph, node.name, result["data"])
            return [*map(_vote, result["decisions"]), *filled]
        if node.type == "task":
            filled = display.decision_fields(self.progress.run.graph, node.name, result["data"])
            return [_vote({**result, "verdict": Verdict.COMPLETED}), *filled]
        value = display.value_of(_("Result"), result)
        return list(value.parts) or [value]

    @property
    def summary(self) -> str:
        if self.tally:
            return ", ".join(f"{pictures.WORDS[each]}: {n}" for each, n in self.tally.items())
        return display.Value("", parts=tuple(self.values)).summary


def _vote(decision: dict[str, Any]) -> display.Value:
    who = " — ".join(filter(None, (decision["person"], decision["comment"])))
    return display.Value(str(Verdict(decision["verdict"]).label), who)


def _timeline(
    request: HttpRequest, sight: Sight, entries: QuerySet[HistoryEntry]
) -> dict[str, Any]:
    page = Paginator(entries.order_by("-id"), _PER_PAGE).get_page(request.GET.get("history"))
    lines = [_line(sight, history.entry_view(sight, entry)) for entry in page]
    return {"history_page": page, "timeline": lines}


def _line(sight: Sight, entry: history.EntryView) -> dict[str, Any]:
    data = entry.data or {}
    labels = {
        "for": _("On behalf of"),
        "from": _("From"),
        "to": _("To"),
        "outcome": _("Outcome"),
        "result": _("Result"),
        "happened": _("Did it happen?"),
        "source": _("Source"),
    }
    details = [
        display.value_of(label, data[key])
        for key, label in labels.items()
        if data.get(key) not in (None, "")
    ]
    if entry.node and data.get("fields"):
        details += display.decision_fields(sight.run.graph, entry.node, data["fields"])
    return {
        "entry": entry,
        "tone": _TONE_OF.get(entry.kind, "queued"),
        "details": details,
        "changes": display.changes_in(sight.values, data["changes"]) if "changes" in data else [],
    }
