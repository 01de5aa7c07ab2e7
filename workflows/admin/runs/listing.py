"""The list's filters, and its column that says what each run is stuck on."""

from django.contrib.admin.views.main import ChangeList
from django.db.models import Count, F, Min
from django.http import HttpRequest
from django.utils.translation import gettext, gettext_lazy

from workflows.admin.operating.lists import ChoiceFilter
from workflows.approvals.sight import Sight
from workflows.models import NodeRecord, Run, Wait
from workflows.models.runs import Stage

_COLUMNS = (
    "title",
    "workflow",
    "status",
    "stage",
    "reason",
    "requester",
    "requester_name",
    "created_at",
)


class StatusFilter(ChoiceFilter):
    title = gettext_lazy("status")
    parameter_name = column = "status"


class RunList(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        self.queryset = self.queryset.only(*_COLUMNS)
        super().get_results(request)
        runs = list(self.result_list)
        sights = {run: Sight(request.user, run) for run in runs}
        # Asked by `closed_at`, so that no database prefers the index of all open waits.
        waits = Wait.objects.filter(run__in=runs, closed_at=None).values_list("run")
        endings = NodeRecord.objects.filter(run__in=runs, status=F("run__status"))
        endings = endings.filter(status__in=(Run.Status.FAILED, Run.Status.REJECTED, "timed_out"))
        # A title can quote a result, so an approver is given the node's name.
        partly = [run for run in runs if not sights[run].is_whole]
        found = [
            (gettext('At "%s"'), endings.values_list("run"), "name"),
            (gettext('Waiting for "%s"'), waits.exclude(run__in=partly), "title"),
            (gettext('Waiting for "%s"'), waits.filter(run__in=partly), "node"),
        ]
        places = {
            run: words % name + (f" (+{number - 1})" if number > 1 else "")
            for words, rows, column in found
            for run, name, number in rows.annotate(Min(column), Count(column))
        }
        for run in runs:
            sent_back = gettext("Sent back to the requester") * (run.stage == Stage.SENT_BACK)
            run.where = sights[run].reason or sent_back or places.get(run.id)
