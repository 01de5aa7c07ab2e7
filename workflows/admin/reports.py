"""One page of reports. Each of its tables can be exported whole."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from workflows.admin import lists
from workflows.admin.base import OperatorPage, View, allow
from workflows.db.bounds import count_up_to
from workflows.models import Report, Wait, Worker
from workflows.reading import reports, runs, waits
from workflows.reading.visibility import Viewer
from workflows.spreadsheets import csv_lines

_SHOWN = 20
_ENDINGS = ("approved", "rejected", "sent_back", "timed_out")


class Periods(forms.Form):
    period = forms.TypedChoiceField(label=_("Requests opened in the last"), coerce=int)
    age = forms.TypedChoiceField(label=_("Overdue after"), coerce=int)

    def __init__(self, request: HttpRequest) -> None:
        super().__init__({"period": 30, "age": 3, **request.GET.dict()}, label_suffix="")
        for name, days in {"period": (1, 7, 30, 90, 365), "age": (1, 3, 7, 14, 30)}.items():
            choices = [(each, ngettext("%d day", "%d days", each) % each) for each in days]
            self.fields[name].choices = choices  # type: ignore[attr-defined]
        if not self.is_valid():
            raise Http404

    def __call__(self, name: str) -> timedelta:
        return timedelta(days=self.cleaned_data[name])


class ReportAdmin(OperatorPage):
    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return Report.objects.none()

    def routes(self) -> Mapping[str, tuple[str, View]]:
        return {"export": ("<slug:table>.csv", self.export_view)}

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        allow(self.has_view_permission(request))
        periods, viewer = Periods(request), Viewer(request.user)
        paces, is_sample = reports.paces(periods("period"))
        longest = max((pace.slow for pace in paces if pace.slow), default=timedelta(seconds=1))
        overdue, blocked = reports.overdue(periods("age")), reports.blocked()
        late = waits.own_views(viewer, overdue.prefetch_related("run")[:_SHOWN])
        words = waits.awaited(late)

        def share(length: timedelta | None) -> int:
            return max(1, round(100 * (length / longest))) if length else 0

        context = {
            "title": _("Reports"),
            "periods": [*periods],
            "paces": [
                (each, _endings(each), share(each.median), share(each.slow)) for each in paces
            ],
            "sample": is_sample and reports.MOST_TIMED,
            "overdue": [(wait, words[wait.id]) for wait in late],
            "blocked": runs.summaries(viewer, runs.for_listing(blocked)[:_SHOWN]),
            "workers": list(Worker.objects.alive().order_by("host", "pid")),
            "shown": _SHOWN,
            "counts": {
                "blocked": count_up_to(lists.REACH, blocked.order_by()),
                "overdue": count_up_to(lists.REACH, overdue.order_by()),
                "open": count_up_to(lists.REACH, Wait.objects.open().requests().order_by()),
            },
        }
        return self.render(request, "workflows/operating/reports.html", context)

    def export_view(self, request: HttpRequest, table: str) -> StreamingHttpResponse:
        allow(self.has_view_permission(request))
        lines = csv_lines(*_table(table, Periods(request)))
        response = StreamingHttpResponse(lines, content_type="text/csv; charset=utf-8")
        response["Content-Disposition"] = str(content_disposition_header(True, f"{table}.csv"))
        return response


def _endings(pace: reports.Pace) -> list[tuple[Any, int]]:
    return [
        (Wait.Status(each).label, pace.endings[each]) for each in _ENDINGS if pace.endings[each]
    ]


def _table(name: str, periods: Periods) -> tuple[Iterable[str], Iterable[Iterable[Any]]]:
    """Columns are named for programs, and so are not translated."""
    if name == "time-to-decide":
        header = ("workflow", "node", *_ENDINGS, "median_seconds", "p90_seconds")
        return header, map(_pace_row, reports.paces(periods("period"))[0])
    sources: dict[str, tuple[QuerySet[Any], str]] = {
        "overdue": (
            reports.overdue(periods("age")),
            "run run__workflow run__title node title opened_at deadline approvals quorum",
        ),
        "blocked": (reports.blocked(), "id workflow title requester_name created_at reason"),
        "workers": (Worker.objects.alive(), "host pid seen_at"),
    }
    if name not in sources:
        raise Http404
    rows, columns = sources[name]
    return columns.replace("__", "_").split(), rows.values_list(*columns.split()).iterator()


def _pace_row(pace: reports.Pace) -> list[Any]:
    times = (None if t is None else round(t.total_seconds()) for t in (pace.median, pace.slow))
    return [pace.workflow, pace.node, *(pace.endings[each] for each in _ENDINGS), *times]
