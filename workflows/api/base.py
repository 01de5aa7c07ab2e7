"""The view that every endpoint is. Of the host's DRF settings it keeps only who the caller is,
and how often they may call."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

from django.db import transaction
from django.http.response import HttpResponseBase
from django.utils.cache import add_never_cache_headers
from django.utils.translation import gettext as _
from rest_framework.exceptions import ValidationError
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import ListField
from rest_framework.settings import api_settings
from rest_framework.views import APIView

from workflows.api import bodies, errors
from workflows.api.arguments import Arguments
from workflows.reading.shapes import Shape, render
from workflows.reading.visibility import Viewer


class IsActive(BasePermission):
    def has_permission(self, request: Request, view: APIView) -> bool:
        return bool(request.user and request.user.is_authenticated and request.user.is_active)


class Endpoint(APIView):
    permission_classes = [IsActive]
    parser_classes = [bodies.Parser]
    renderer_classes = [bodies.Renderer]
    content_negotiation_class = bodies.AlwaysJSON
    versioning_class = None
    metadata_class = None
    schema = None  # keeps these views out of a host's own schema
    http_method_names = ["get", "head", "post", "delete"]

    @classmethod
    def as_view(cls, **initkwargs: Any) -> Any:
        # A command must own its transaction, to repeat it after a deadlock.
        return transaction.non_atomic_requests(super().as_view(**initkwargs))

    @property
    def user(self) -> Any:
        return self.request.user

    @cached_property
    def viewer(self) -> Viewer:
        return Viewer(self.user)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        bodies.check_length(request._request)
        super().initial(request, *args, **kwargs)

    def get_exception_handler(self) -> Any:
        return errors.respond

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        # A site-wide cache knows nothing of tokens, and would serve one caller's runs to another.
        add_never_cache_headers(response)
        return super().finalize_response(request, response, *args, **kwargs)


@dataclass(frozen=True)
class operation:
    """Declares a view's method once, for both checking a request and describing it in OpenAPI.

    The method is called with what ``takes`` has read from the body, or for a GET from the query.
    What it returns is rendered by ``gives``.
    """

    id: str
    takes: type[Arguments] | None = None
    gives: type[Shape] | None = None
    status: int = 200
    refusals: tuple[int, ...] = ()  # besides 400, 401 and 403

    def __call__(self, method: Callable[..., Any]) -> Callable[..., HttpResponseBase]:
        @wraps(method)
        def handle(view: Endpoint, request: Request, **path: Any) -> HttpResponseBase:
            arguments = {}
            if self.takes:
                posted = request.method == "POST"
                arguments = self.takes.read(request.data if posted else _query(request, self.takes))
            answer = method(view, **arguments)
            return Response(render(self.gives, answer) if self.gives else None, self.status)

        handle.operation = self  # type: ignore[attr-defined]
        return handle


def _query(request: Request, takes: type[Arguments]) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for name, values in request.query_params.lists():
        if isinstance(takes._declared_fields.get(name), ListField):
            given[name] = values
        elif len(values) > 1:
            raise ValidationError({name: [_("Give this only once.")]})
        elif not _is_for_the_host(name, values[0]):
            given[name] = values[0]
    return given


def _is_for_the_host(name: str, value: str) -> bool:
    """A host's client may add these to every request, and neither asks anything of a list."""
    return name == "access_token" or (name, value) == (api_settings.URL_FORMAT_OVERRIDE, "json")
