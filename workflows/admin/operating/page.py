from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from django.contrib.admin.views.main import PAGE_VAR
from django.core.exceptions import PermissionDenied
from django.forms import Form
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import URLPattern, path

from workflows.admin.base import ReadOnlyAdmin
from workflows.admin.operating.lists import BoundedPaginator
from workflows.approvals import access
from workflows.exceptions import WorkflowError

View = Callable[..., Any]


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
        return access.holds(request.user, "view_run")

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
        **context: Any,
    ) -> HttpResponse:
        """Show the forms. Once they are valid, run the command and go to the address it gives."""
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
