"""The page of a run, and the page of one of its nodes."""

from django.core.paginator import Paginator
from django.db.models import Max
from django.http import Http404, HttpRequest, HttpResponse

from workflows import clock
from workflows.admin.operating import pictures, waiting
from workflows.admin.operating.page import OperatorPage
from workflows.admin.runs import actions
from workflows.admin.runs.progress import Progress, Row
from workflows.admin.runs.timeline import timeline
from workflows.approvals.sight import Sight
from workflows.engine.core import due
from workflows.models.nodes import ON_END, UNDO
from workflows.models.runs import Stage
from workflows.reading import display

_MOST_NOTES = 5
_ITEMS_PER_PAGE = 50


def run_page(page: OperatorPage, request: HttpRequest, sight: Sight) -> HttpResponse:
    """With ``?since=STAMP``, only the parts that change, or nothing if none has."""
    run = sight.run
    last_entry = run.history.aggregate(last=Max("id"))["last"]
    # With the minute, so that "just now" does not stay on the screen.
    stamp = f"{run.revision}-{last_entry}-{bool(due.missing_worker(run)):d}-{clock.now():%H%M}"
    if request.GET.get("since") == stamp:
        return HttpResponse(status=204)
    progress = Progress(sight, page.url("run_node", run.pk))
    waits, failures = progress.waits[:_MOST_NOTES], progress.failures()
    words, sent_back = waiting.explain(waits), run.stage == Stage.SENT_BACK
    cancellable = not run.has_ended and run.stage not in (Stage.CANCELLING, Stage.ENDING)
    context = {
        "title": run.title,
        "frame": f"workflows/operating/{'bare' if 'since' in request.GET else 'page'}.html",
        "run": run,
        "stamp": stamp,
        "reason": sight.reason,
        "stalled_children": sight.stalled_children,
        "progress": progress,
        "failures": failures[:_MOST_NOTES],
        "waits": [(wait, words[wait.id], progress.row(wait.node)) for wait in waits],
        "more": len(failures[_MOST_NOTES:]) + len(progress.waits[_MOST_NOTES:]),
        "feedback": actions.feedback_of(sight),
        "values": display.values_of(run),
        "may_cancel": cancellable and sight.is_requester_or("cancel_run"),
        "may_resubmit": sent_back and sight.is_requester_or("resubmit_run"),
        "may_comment": sight.may_comment,
        **timeline(sight, run.history.all(), request.GET.get("history")),
    }
    return page.render(request, "workflows/operating/run.html", context)


def node_page(page: OperatorPage, request: HttpRequest, sight: Sight) -> HttpResponse:
    name, run, graph = request.GET.get("node", ""), sight.run, sight.run.graph
    progress = Progress(sight, page.url("run_node", run.pk))
    row = progress.row(name)
    record, node = row.record, graph.nodes.get(row.record.node)
    items = progress.row(record.node).record.item_names
    if name not in (*graph.nodes, *items, *progress.records, ON_END):
        raise Http404
    is_whole = name == record.node
    items_page = Paginator(items if is_whole else [], _ITEMS_PER_PAGE).get_page(
        request.GET.get("p")
    )
    related = [*items_page, *{name + UNDO} & progress.records.keys()]

    def group(names: list[str]) -> list[tuple[str, list[Row]]]:
        return [("", [progress.row(each) for each in names])] if names else []

    context = {
        "title": row.name,
        "run": run,
        "row": row,
        "kind": pictures.WORDS[node.type if node else "step"],
        "parents": group(graph.parents(record.node) if node else []),
        "waiting_for": row.wait and waiting.explain([row.wait])[row.wait.id],
        "state": [] if record.state is None else display.labelled({"state": record.state}),
        "items_page": items_page,
        "related": group(related),
        **timeline(sight, run.history.filter(node=name), request.GET.get("history")),
    }
    return page.render(request, "workflows/operating/node.html", context)
