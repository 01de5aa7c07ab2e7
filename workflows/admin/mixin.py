"""Workflows on a host's own admin pages."""

from collections.abc import Mapping
from typing import Any

from django.apps import apps
from django.contrib import admin, messages
from django.core import checks
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from workflows.admin.base import ModelAdmin, extend
from workflows.approvals.rule import inbox
from workflows.authoring import registry
from workflows.engine.commands.start import bounded, start
from workflows.engine.core.versions import current_graph
from workflows.exceptions import DefinitionError, NotAllowed, WorkflowError
from workflows.people.permissions import why_no_start
from workflows.reading import runs
from workflows.reading.public import runs_for
from workflows.reading.visibility import Viewer
from workflows.templatetags.workflow_tags import run_badge

_RUNS = 10
_REFUSALS = 20


class WorkflowAdminMixin(ModelAdmin):
    """Adds a status column, a "submit for approval" action and a panel of the object's runs.

    Each shows only the runs that the viewer may see.
    """

    workflow: str | None = None
    """The workflow to start. By default, the one Python workflow with this model as subject."""

    class Media:
        css = {"all": ["workflows/workflows.css"]}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.actions is not None:
            self.actions = [*dict.fromkeys([*self.actions, "submit_for_approval"])]

    def get_workflow_input(self, request: HttpRequest, obj: Any) -> Mapping[str, Any] | None:
        """The input of the run that the action starts."""
        return None

    def check(self, **kwargs: Any) -> list[checks.CheckMessage]:
        found = super().check(**kwargs)
        if not self._workflow_name():
            message = f"Set `workflow` to the name of the workflow for {self.opts.label}."
            found.append(checks.Error(message, obj=type(self), id="workflows.E050"))
        return found

    def get_list_display(self, request: HttpRequest) -> Any:
        return [*dict.fromkeys([*super().get_list_display(request), "workflow_status"])]

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        objects = {str(each.pk): each for each in changelist.result_list}
        kind = (self.opts.concrete_model or self.model)._meta.label_lower
        found = Viewer(request.user).runs().filter(subject_type=kind, subject_id__in=objects)
        found = found.filter(workflow=self._workflow_name()).only("status", "stage", "subject_id")
        for run in found.order_by("created_at"):
            objects[run.subject_id or ""].latest_run = run
        return changelist

    @admin.display(description=gettext_lazy("approval"))
    def workflow_status(self, obj: Model) -> str | None:
        run = getattr(obj, "latest_run", None)
        return run_badge(run) if run else None

    def has_submit_permission(self, request: HttpRequest) -> bool:
        try:
            graph = current_graph(self._workflow_name())
        except WorkflowError:  # not published yet
            return False
        return self.has_change_permission(request) and not why_no_start(request.user, graph)

    @admin.action(description=gettext_lazy("Submit for approval"), permissions=["submit"])
    def submit_for_approval(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        try:
            objects = bounded(queryset.iterator(100))
        except WorkflowError as error:
            self.message_user(request, str(error), messages.ERROR)
            return
        graph, refusals = current_graph(self._workflow_name()), []
        for obj in objects:
            try:
                if not self.has_change_permission(request, obj):
                    raise NotAllowed(_("You may not change it."))
                if refusal := why_no_start(request.user, graph, obj):
                    raise refusal
                input = self.get_workflow_input(request, obj)
                start(graph.name, input, user=request.user, subject=obj)
            except WorkflowError as error:
                names = {"object": obj, "reason": error}
                refusals.append(_("“%(object)s” was not submitted. %(reason)s") % names)
        if count := len(objects) - len(refusals):
            done = ngettext(
                "%d was submitted for approval.", "%d were submitted for approval.", count
            )
            self.message_user(request, done % count, messages.SUCCESS)
        if more := len(refusals[_REFUSALS:]):
            refusals[_REFUSALS:] = [_("Others that were not submitted: %d.") % more]
        for message in refusals:
            self.message_user(request, message, messages.ERROR)

    def render_change_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = super().render_change_form(request, *args, **kwargs)
        obj = kwargs.get("obj")
        if obj is None:
            return response
        viewer = Viewer(request.user)
        found = list(runs.for_listing(runs_for(obj) & viewer.runs())[:_RUNS])
        mine = {wait.run_id: wait for wait in inbox(viewer.person).filter(run__in=found).reverse()}
        views = runs.summaries(viewer, found)
        context = {"workflows_runs": [(run, mine.get(run.id)) for run in views]}
        return extend(response, "workflows/admin/subject_form.html", context)

    def _workflow_name(self) -> str:
        if self.workflow:
            return self.workflow
        names = [name for name in registry.workflows if self._is_subject_of(name)]
        return names[0] if len(names) == 1 else ""

    def _is_subject_of(self, name: str) -> bool:
        try:
            subject = registry.workflows[name].graph.header.subject
        except DefinitionError:  # a system check of its own reports this
            return False
        return bool(subject and issubclass(self.model, apps.get_model(subject.model)))
