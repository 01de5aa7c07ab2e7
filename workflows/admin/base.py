"""What all our admin pages share."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.admin.views.main import PAGE_VAR
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.forms import Form
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse

from workflows.admin.lists import BoundedPaginator
from workflows.exceptions import NotAllowed, WorkflowError
from workflows.people import permissions
from workflows.reading.actions import Offer

View = Callable[..., Any]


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


def allow(allowed: object) -> None:
    if not allowed:
        raise PermissionDenied


class OperatorPage(ReadOnlyAdmin):
    """By default, for holders of ``view_run``."""

    actions = None
    change_list_template = "workflows/operating/list.html"
    list_per_page = 50
    paginator = BoundedPaginator
    sortable_by = ()  # any other order would sort the whole table
    lookups: tuple[str, ...] = ()

    def routes(self) -> Mapping[str, tuple[str, View]]:
        """Further pages: for each name, a path and a view."""
        return {}

    def get_paginator(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        paginator: Any = super().get_paginator(request, *args, **kwargs)
        with suppress(ValueError):
            paginator.shown = max(int(request.GET.get(PAGE_VAR, 1)), 1)
        return paginator

    def get_urls(self) -> list[URLPattern]:
        prefix = f"workflows_{self.opts.model_name}_"
        ours = [
            path(route, self.admin_site.admin_view(view), name=prefix + name)
            for name, (route, view) in self.routes().items()
        ]
        return ours + super().get_urls()

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return permissions.holds(request.user, "view_run")

    def lookup_allowed(self, lookup: str, value: Any, request: HttpRequest | None = None) -> bool:
        return lookup in self.lookups

    def find(self, request: HttpRequest, object_id: Any) -> Any:
        """What a user may not see is the same as what does not exist."""
        found = self.get_object(request, str(object_id))
        if found is None:
            raise Http404
        return found

    def ask(
        self,
        request: HttpRequest,
        forms: Sequence[Form],
        command: Callable[[], str],
        offer: Offer | None = None,
        **context: Any,
    ) -> HttpResponse:
        """Show the forms. Once they are valid, run the command and go to the address it gives.

        If the ``offer`` is refused, the page says why in place of the forms.
        """
        if offer is not None and offer.refusal:
            allow(offer.code != NotAllowed.code)
            if request.method != "POST":  # the command has the last word, and allows a repeat
                context = {**context, "refusal": offer.detail, "button": None}
                return self.render(request, "workflows/operating/ask.html", context)
        status = 400 if request.method == "POST" else 200
        if all([form.is_valid() for form in forms]):  # noqa: C419
            try:
                address = command()
            except WorkflowError as error:
                context["refusal"], status = str(error), error.status
            else:
                self.message_user(request, context["done"], "success")
                return HttpResponseRedirect(address)
        context["forms"] = forms
        return self.render(request, "workflows/operating/ask.html", context, status)
