"""Every refusal has one shape: ``{"code", "detail"}``, and ``"fields"`` where it applies."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.utils.translation import gettext as _
from rest_framework import exceptions, serializers
from rest_framework.response import Response

from workflows.db.transactions import is_contention
from workflows.exceptions import DefinitionError, InvalidInput, NotAllowed, NotFound, WorkflowError
from workflows.reading.shapes import Shape, render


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
