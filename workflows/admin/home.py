"""The count of waiting requests, on the admin's home page."""

from functools import wraps
from typing import Any

from django.contrib.admin import AdminSite
from django.http import HttpRequest, HttpResponse

from workflows.admin.base import extend
from workflows.admin.inbox import count_label, count_of
from workflows.approvals.inbox import inbox


def add_count(site: AdminSite) -> None:
    """Wraps the view. An ``admin/index.html`` of ours would depend on the order of the apps,
    and would displace the host's own."""
    index = site.index

    @wraps(index)
    def with_count(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        count = count_of(inbox(request.user))
        context = {"workflows_count": count, "workflows_count_label": count_label(count)}
        return extend(index(request, *args, **kwargs), "workflows/admin/home.html", context)

    site.index = with_count  # type: ignore[method-assign, assignment]
