from collections.abc import Callable, Mapping
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from workflows.admin.operating.lists import WorkflowFilter, horizon, link, matching, two_lines
from workflows.admin.operating.page import OperatorPage, View, allow
from workflows.admin.runs import actions, details
from workflows.admin.runs.listing import RunList, StatusFilter
from workflows.approvals import access
from workflows.approvals.sight import Sight
from workflows.engine.core.locks import id_of
from workflows.models import Run
from workflows.templatetags.workflow_tags import badge, relative

RunView = Callable[[OperatorPage, HttpRequest, Sight], HttpResponse]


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
        return obj is None or access.may_view(request.user, obj)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return access.visible_runs(request.user)

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return RunList

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Run], search_term: str
    ) -> tuple[QuerySet[Run], bool]:
        if run_id := id_of(search_term.strip()):
            return queryset.filter(pk=run_id), False
        if search_term.strip() and (oldest := horizon(queryset, "created_at")):
            queryset = queryset.filter(created_at__gte=oldest)
        columns = ("title", "requester_name", "requester_username", "subject_name")
        queryset = queryset.filter(matching(search_term, columns))
        return queryset, False

    def routes(self) -> Mapping[str, tuple[str, View]]:
        def about_a_run(view: RunView) -> View:
            return lambda request, run_id: view(
                self, request, Sight(request.user, self.find(request, run_id))
            )

        views: dict[str, RunView] = {
            "node": details.node_page,
            "cancel": actions.cancel,
            "retry": actions.retry,
            "set_result": actions.set_result,
            "resubmit": actions.resubmit,
            "comment": actions.comment,
        }
        return {
            name: (f"<uuid:run_id>/{name.replace('_', '-')}/", about_a_run(view))
            for name, view in views.items()
        }

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        run = self.find(request, object_id)
        allow(request.method != "POST")
        return details.run_page(self, request, Sight(request.user, run))

    @admin.display(description=_("run"))
    def name(self, run: Run) -> str:
        origin = " · ".join(filter(None, (run.workflow, run.requester_name)))
        return two_lines(link(self.url("run_change", run.pk), run.title), origin)

    @admin.display(description=_("status"))
    def state(self, run: Any) -> str:
        status = badge(run.status, run.get_status_display())
        return two_lines(status, Truncator(run.where or "").chars(140))

    @admin.display(description=_("started"))
    def started(self, run: Run) -> str:
        return relative(run.created_at)
