"""What all our admin pages share."""

from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin


class ReadOnlyAdmin(ModelAdmin):
    """Nobody adds, edits or deletes a row here: every action is a command to the engine."""

    change_list_template = "workflows/admin/change_list.html"
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    @property
    def urls(self) -> list[URLPattern]:
        # On SQLite, a request's transaction that has already read cannot wait for the write lock.
        patterns = self.get_urls()
        for pattern in patterns:
            pattern.callback = transaction.non_atomic_requests(pattern.callback)
        return patterns

    def url(self, name: str, *args: Any) -> str:
        """A page on this admin's site, such as ``url("run_change", run.pk)``."""
        return reverse(f"admin:workflows_{name}", args=args, current_app=self.admin_site.name)

    def render(
        self, request: HttpRequest, template: str, context: dict[str, Any], status: int = 200
    ) -> TemplateResponse:
        """For a template that extends ``workflows/admin/base.html``."""
        request.current_app = self.admin_site.name
        context = {**self.admin_site.each_context(request), "opts": self.opts, **context}
        return TemplateResponse(request, template, context, status=status)


class PersonalAdmin(ReadOnlyAdmin):
    """One page of a person's own things, which every member of staff may open."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.admin_site.has_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is None and self.admin_site.has_permission(request)

    def get_queryset(self, request: HttpRequest) -> Any:
        # None of the stock views, which read this, is in use. A host's widget still might.
        return super().get_queryset(request).none()

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.changelist_view)
        return [path("", view, name=f"workflows_{self.opts.model_name}_changelist")]


def extend(response: HttpResponse, template: str, context: dict[str, Any]) -> HttpResponse:
    """Add to a host's page, with a template that extends ``workflows_parent``."""
    if isinstance(response, TemplateResponse) and not response.is_rendered:
        parent = response.resolve_template(response.template_name)
        response.context_data = {**(response.context_data or {}), **context}
        response.context_data["workflows_parent"] = parent
        response.template_name = template
    return response
