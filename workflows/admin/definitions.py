"""The list of workflows, and the page of one."""

from collections.abc import Callable, Mapping
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from workflows.admin import editor, starting
from workflows.admin.base import OperatorPage, View, allow
from workflows.admin.editor import differences, version_of
from workflows.admin.pictures import picture
from workflows.authoring import registry
from workflows.graph import documents
from workflows.models import Definition
from workflows.people import permissions
from workflows.reading import catalogue
from workflows.templatetags.workflow_tags import relative

DefinitionView = Callable[[OperatorPage, HttpRequest, Definition], HttpResponse]


class DefinitionAdmin(OperatorPage):
    """Those who may only start some workflows see just those, and only their forms."""

    list_select_related = ("current",)
    empty_value_display = ""
    search_fields = ("name",)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return catalogue.sees_all(request.user) or bool(_startable(request))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return permissions.holds(request.user, "add_definition")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Definition]:
        return catalogue.visible(request.user)

    def get_list_display(self, request: HttpRequest) -> Any:
        @admin.display(description=_("run"))
        def start(each: Definition) -> str:
            if permissions.holds(request.user, "add_run") or each.name in _startable(request):
                address = self.url("definition_start", each.pk)
                return format_html('<a class="wf-act" href="{}">{}</a>', address, _("Start"))
            return ""

        details = ("version", "source", "published") if catalogue.may_read(request.user) else ()
        return ("name", "description", *details, start)

    def routes(self) -> Mapping[str, tuple[str, View]]:
        def about_one(view: DefinitionView) -> View:
            return lambda request, key: view(self, request, self.find(request, key))

        views: dict[str, DefinitionView] = {
            "edit": editor.edit,
            "try": starting.try_input,
            "start": starting.start_run,
        }
        return {name: (f"<int:key>/{name}/", about_one(view)) for name, view in views.items()}

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return editor.edit(self, request, None)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        definition = self.find(request, object_id)
        allow(request.method != "POST")
        if not catalogue.may_read(request.user):
            return HttpResponseRedirect(self.url("definition_start", definition.pk))
        current = version_of(definition)
        shown = version_of(definition, request.GET.get("version"))
        against = request.GET.get("against") or (
            str(shown.number - 1) if shown.number > 1 else None
        )
        other = version_of(definition, against) if against else None
        context = {
            "title": definition.name,
            "definition": definition,
            "current": current,
            "shown": shown,
            "other": other,
            "versions": definition.versions.defer("document").order_by("-number"),
            "picture": picture(shown.graph),
            "text": documents.dump(shown.graph.document),
            "differences": differences(other.graph, shown.graph) if other else None,
            "in_code": definition.name in registry.workflows,
            "may_start": not permissions.why_no_start(request.user, current.graph),
        }
        return self.render(request, "workflows/operating/definition.html", context)

    @admin.display(description=_("description"))
    def description(self, each: Any) -> str:
        return Truncator(each.current.document["description"]).chars(140)

    @admin.display(description=_("version"))
    def version(self, each: Any) -> int:
        return int(each.current.number)

    @admin.display(description=_("source"))
    def source(self, each: Definition) -> str:
        return "Python" if each.name in registry.workflows else str(_("Document"))

    @admin.display(description=_("published"))
    def published(self, each: Any) -> str:
        return relative(each.current.published_at)


def _startable(request: HttpRequest) -> set[str]:
    """Kept on the request, as the sidebar asks many times."""
    if "_workflows_startable" not in vars(request):
        vars(request)["_workflows_startable"] = catalogue.startable(request.user)
    return set(vars(request)["_workflows_startable"])
