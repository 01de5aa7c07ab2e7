"""The list's filters, and its column that says what each run is stuck on."""

from typing import Any

from django.contrib.admin.views.main import ChangeList
from django.db.models import Count, F, Min
from django.http import HttpRequest
from django.utils.translation import gettext, gettext_lazy

from workflows.admin.operating.lists import ColumnFilter
from workflows.models import NodeRecord, Run, Wait
from workflows.models.runs import Stage

_COLUMNS = ("title", "workflow", "status", "stage", "reason", "requester_name", "created_at")


class StatusFilter(ColumnFilter):
    title = gettext_lazy("status")
    parameter_name = column = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return list(Run.Status.choices)


class RunList(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        self.queryset = self.queryset.only(*_COLUMNS)
        super().get_results(request)
        runs = list(self.result_list)
        # Asked by `closed_at`, so that no database prefers the index of all open waits.
        waits = Wait.objects.filter(run__in=runs, closed_at=None).values_list("run")
        endings = NodeRecord.objects.filter(run__in=runs, status=F("run__status"))
        endings = endings.filter(status__in=(Run.Status.FAILED, Run.Status.REJECTED, "timed_out"))
        found = {
            gettext('At "%s"'): endings.values_list("run").annotate(Min("name"), Count("name")),
            gettext('Waiting for "%s"'): waits.annotate(Min("title"), Count("title")),
        }
        places = {
            run: words % name + (f" (+{number - 1})" if number > 1 else "")
            for words, rows in found.items()
            for run, name, number in rows
        }
        for run in runs:
            sent_back = gettext("Sent back to the requester") * (run.stage == Stage.SENT_BACK)
            run.where = run.reason or sent_back or places.get(run.id)
