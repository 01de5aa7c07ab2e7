"""The list of runs, and the routes to the pages of one."""

from collections.abc import Callable, Mapping
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.text import Truncator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from workflows.admin import run_actions, run_page
from workflows.admin.base import OperatorPage, View, allow
from workflows.admin.lists import ChoiceFilter, WorkflowFilter, horizon, link, two_lines
from workflows.engine.core.locks import id_of
from workflows.exceptions import NotFound
from workflows.models import Run
from workflows.reading import runs
from workflows.reading.visibility import Sight, Viewer
from workflows.templatetags.workflow_tags import badge, relative

RunPage = Callable[[OperatorPage, HttpRequest, Sight], HttpResponse]


class StatusFilter(ChoiceFilter):
    title = _("status")
    parameter_name = column = "status"


class RunList(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        self.queryset = runs.for_listing(self.queryset)
        super().get_results(request)
        viewer, rows = Viewer(request.user), list(self.result_list)
        places = runs.whereabouts(viewer, rows)
        for row, view in zip(rows, runs.summaries(viewer, rows), strict=True):
            row.view = view
            row.where = view.blocked_by or places.get(view.id)
            if view.sent_back and not view.blocked_by:
                row.where = gettext("Sent back to the requester")


class RunAdmin(OperatorPage):
    """Every staff user has this page, and sees there the runs that they may."""

    list_display = ("name", "state", "started")
    list_display_links = None
    list_filter = (StatusFilter, WorkflowFilter, "created_at")
    lookups = ("status", "workflow", "created_at__gte", "created_at__lt")
    ordering = ("-created_at",)
    search_fields = ("title",)
    search_help_text = _("An id; or a title, requester or subject among the newest 10,000 runs.")

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is None or Sight(Viewer(request.user), obj).sees_run

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return Viewer(request.user).runs()

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return RunList

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Run], search_term: str
    ) -> tuple[QuerySet[Run], bool]:
        if run_id := id_of(search_term.strip()):
            return queryset.filter(pk=run_id), False
        if search_term.strip() and (oldest := horizon(queryset, "created_at")):
            queryset = queryset.filter(created_at__gte=oldest)
        columns = ("requester_name", "requester_username", "subject_name")
        queryset = queryset.filter(Viewer(request.user).searching(search_term, columns))
        return queryset, False

    def routes(self) -> Mapping[str, tuple[str, View]]:
        def about_a_run(view: RunPage) -> View:
            return lambda request, run_id: view(self, request, _find(request, run_id))

        views: dict[str, RunPage] = {
            "node": run_page.node_page,
            "cancel": run_actions.cancel,
            "retry": run_actions.retry,
            "set_result": run_actions.set_result,
            "resubmit": run_actions.resubmit,
            "comment": run_actions.comment,
        }
        return {
            name: (f"<uuid:run_id>/{name.replace('_', '-')}/", about_a_run(view))
            for name, view in views.items()
        }

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        sight = _find(request, object_id)
        allow(request.method != "POST")
        return run_page.run_page(self, request, sight)

    @admin.display(description=_("run"))
    def name(self, row: Any) -> str:
        run = row.view
        origin = " · ".join(filter(None, (run.workflow, run.requester_name)))
        return two_lines(link(self.url("run_change", run.id), run.title), origin)

    @admin.display(description=_("status"))
    def state(self, row: Any) -> str:
        status = badge(row.view.status, row.view.status_label)
        return two_lines(status, Truncator(row.where or "").chars(140))

    @admin.display(description=_("started"))
    def started(self, row: Any) -> str:
        return relative(row.view.created_at)


def _find(request: HttpRequest, run_id: Any) -> Sight:
    try:
        return Viewer(request.user).find_run(run_id)
    except NotFound:
        raise Http404 from None
