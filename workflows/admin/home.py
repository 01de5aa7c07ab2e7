"""The count of waiting requests, on the admin's home page."""

from functools import wraps
from typing import Any

from django.contrib.admin import AdminSite
from django.http import HttpRequest, HttpResponse

from workflows.admin.approvals import count_of
from workflows.admin.base import extend
from workflows.approvals.rule import inbox


def add_count(site: AdminSite) -> None:
    """Wraps the view. An ``admin/index.html`` of ours would depend on the order of the apps,
    and would displace the host's own."""
    index = site.index

    @wraps(index)
    def with_count(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        context = {"workflows_count": count_of(inbox(request.user))}
        return extend(index(request, *args, **kwargs), "workflows/admin/home.html", context)

    site.index = with_count  # type: ignore[method-assign, assignment]
