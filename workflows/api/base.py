"""The view that every endpoint is, and the one shape of its refusals.

Of the host's DRF settings it keeps only who the caller is, and how often they may call.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import wraps
from types import SimpleNamespace
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404
from django.http.response import HttpResponseBase
from django.utils.cache import add_never_cache_headers
from django.utils.functional import cached_property
from django.utils.translation import gettext as _
from rest_framework import exceptions, serializers
from rest_framework.exceptions import ValidationError
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import ListField
from rest_framework.settings import api_settings
from rest_framework.views import APIView

from workflows.api import bodies
from workflows.api.arguments import Arguments
from workflows.db.transactions import is_contention
from workflows.exceptions import DefinitionError, InvalidInput, NotAllowed, NotFound, WorkflowError
from workflows.pages.downloads import attachment
from workflows.reading.files import Download
from workflows.reading.shapes import Shape, render
from workflows.reading.visibility import Viewer


class Refusal(Shape):
    code = serializers.CharField(help_text="Stable: for programs to test.")
    detail = serializers.CharField(help_text="For people, in the request's language.")
    fields = serializers.DictField(
        child=serializers.ListField(child=serializers.CharField()),
        required=False,
        help_text="The messages for each field, or each place in a definition, that is at fault.",
    )


def refusal_of(error: WorkflowError) -> SimpleNamespace:
    fields: dict[str, list[str]] = defaultdict(list)
    if isinstance(error, InvalidInput):
        fields.update(error.fields)
    elif isinstance(error, DefinitionError):
        for problem in error.problems:
            fields[problem.place].append(problem.message)
    return SimpleNamespace(code=error.code, detail=str(error), fields=fields or None)


def _body(error: WorkflowError) -> dict[str, Any]:
    return render(Refusal, refusal_of(error))


def respond(error: Exception, context: Mapping[str, Any]) -> Response | None:
    """DRF's exception handler. It rolls nothing back, as each command has its own transaction."""
    if isinstance(error, exceptions.ValidationError):
        error = _invalid(error)
    elif isinstance(error, Http404 | PermissionDenied):  # from a host's authenticator or adapter
        kind = NotFound if isinstance(error, Http404) else NotAllowed
        error = kind(str(error) or _("This request was refused."))
    if isinstance(error, WorkflowError):
        return Response(_body(error), error.status)
    if is_contention(error):
        detail = _("The database is busy, and nothing was changed. Try again.")
        return Response(
            _body(WorkflowError(detail, code="busy")), 503, headers={"Retry-After": "1"}
        )
    if not isinstance(error, exceptions.APIException):
        return None
    detail = " ".join(message for _place, message in _messages(error.detail))
    if isinstance(error, exceptions.UnsupportedMediaType):
        detail = _('Send the body as JSON, with the header "Content-Type: application/json".')
    headers = {"WWW-Authenticate": "auth_header", "Retry-After": "wait"}
    return Response(
        _body(WorkflowError(detail, code=error.default_code)),
        error.status_code,
        headers={
            name: str(value) for name, key in headers.items() if (value := vars(error).get(key))
        },
    )


def _invalid(error: exceptions.ValidationError) -> InvalidInput:
    fields: dict[str, list[str]] = defaultdict(list)
    code = None
    for place, message in _messages(error.detail):
        fields[place].append(str(message))
        code = "too_large" if message.code == "max_length" else code
    faults = " ".join(f"{name}: {' '.join(messages)}" for name, messages in fields.items())
    return InvalidInput(_("The request is not valid. %s") % faults, code=code, fields=fields)


def _messages(detail: Any, place: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(detail, Mapping):
        for key, each in detail.items():
            yield from _messages(each, f"{place}.{key}" if place else str(key))
    elif isinstance(detail, list):
        for each in detail:
            yield from _messages(each, place)
    else:
        yield place, detail


class IsActive(BasePermission):
    def has_permission(self, request: Request, view: APIView) -> bool:
        return bool(request.user and request.user.is_authenticated and request.user.is_active)


class Endpoint(APIView):
    permission_classes = [IsActive]
    parser_classes: list[Any] = [bodies.Parser]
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
        return respond

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        # A site-wide cache knows nothing of tokens, and would serve one caller's runs to another.
        add_never_cache_headers(response)
        return super().finalize_response(request, response, *args, **kwargs)


class TakesFiles(Endpoint):
    parser_classes = [bodies.Parser, bodies.FilesParser]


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
    gives_file: bool = False

    def __call__(self, method: Callable[..., Any]) -> Callable[..., HttpResponseBase]:
        @wraps(method)
        def handle(view: Endpoint, request: Request, **path: Any) -> HttpResponseBase:
            arguments = {}
            if self.takes:
                posted = request.method == "POST"
                arguments = self.takes.read(request.data if posted else _query(request, self.takes))
            answer = method(view, **arguments)
            if isinstance(answer, Download):
                return attachment(answer)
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
