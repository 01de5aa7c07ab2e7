"""The API's description of itself: its index, its schema, and a page to try it on."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NoReturn

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.shortcuts import render
from django.urls import URLPattern
from django.utils.translation import gettext as _
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe
from rest_framework.authentication import SessionAuthentication
from rest_framework.exceptions import NotAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from workflows.api.base import Endpoint
from workflows.exceptions import NotFound

_SWAGGER = "static/drf_spectacular_sidecar/swagger-ui-dist"
# Served from here, because the sidecar's static files are found only if it is an installed app.
_ASSETS = {
    "swagger-ui.css": ("drf_spectacular_sidecar", f"{_SWAGGER}/swagger-ui.css"),
    "swagger-ui-bundle.js": ("drf_spectacular_sidecar", f"{_SWAGGER}/swagger-ui-bundle.js"),
    "docs.js": ("workflows", "api/docs.js"),
}
_LISTED = ("definitions", "runs", "approvals", "events", "waits", "delegations", "schema", "docs")


class Index(Endpoint):
    def get(self, request: Request, **path: Any) -> Response:
        return Response({name: request.build_absolute_uri(f"{name}/") for name in _LISTED})


class Missing(Endpoint):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if not request.path.endswith("/"):
            raise NotFound(_("There is no such endpoint. Every path ends with a slash."))
        raise NotFound(_("There is no such endpoint. The API's docs/ page lists them."))


class Schema(Endpoint):
    endpoints: Sequence[URLPattern] = ()  # those to describe

    def get_authenticators(self) -> list[Any]:
        # A browser cannot send a token, so whoever is logged in to the site may read this too.
        return [*super().get_authenticators(), SessionAuthentication()]

    def permission_denied(self, request: Request, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotAuthenticated(_("Log in to this site, or send your credentials, to read this."))

    def describe(self) -> dict[str, Any]:
        from workflows.api import openapi  # slow to import, and seldom needed

        root = self.request.path.rsplit("/", 2)[0]
        return openapi.generate(self.request, self.endpoints, root=root)

    def get(self, request: Request, **path: Any) -> HttpResponse:
        return Response(self.describe())


class Docs(Schema):
    def get(self, request: Request, **path: Any) -> HttpResponse:
        header = settings.CSRF_HEADER_NAME.removeprefix("HTTP_").replace("_", "-")
        page = {"schema": self.describe(), "headers": {header: get_token(request._request)}}
        return render(request._request, "workflows/api/docs.html", {"page": page})


@transaction.non_atomic_requests
@login_not_required
@require_safe
@cache_control(public=True, max_age=3600)
def asset(request: HttpRequest, file: str, **path: Any) -> HttpResponse:
    if file not in _ASSETS:
        raise Http404
    package, place = _ASSETS[file]
    kind = "text/css" if file.endswith(".css") else "text/javascript"
    return HttpResponse((files(package) / place).read_bytes(), f"{kind}; charset=utf-8")
