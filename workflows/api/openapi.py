"""The OpenAPI schema, made from each view's ``operation``."""

import inspect
import threading
from collections.abc import Sequence
from typing import Any

from django.urls import URLPattern
from drf_spectacular.generators import EndpointEnumerator, SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.settings import SPECTACULAR_DEFAULTS, patched_settings
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from rest_framework.request import Request

from workflows.api.arguments import Arguments
from workflows.api.base import Refusal, operation
from workflows.graph import limits

# The library's settings are global and the host's. These replace all of them, one call at a time.
_LOCK = threading.Lock()
_SETTINGS = {
    **{
        name: value
        for name, value in SPECTACULAR_DEFAULTS.items()
        if not name.startswith("SERVE_") and name != "DEFAULT_GENERATOR_CLASS"
    },
    "TITLE": "Workflows API",
    "DESCRIPTION": "Start runs, decide approvals and send events.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/",
    "SORT_OPERATIONS": False,
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enum_id_removal"],
}
_REFUSALS = {
    400: "The request is not valid.",
    401: "The caller is not authenticated.",
    403: "The caller is not authenticated, or may not do this.",
    404: "It does not exist, or the caller may not see it.",
    409: "The run has moved on.",
    415: "The body is not JSON.",
    429: "The host's throttles refused the request.",
    503: "The database stayed busy. Try again.",
}
_KEY = OpenApiParameter(
    "Idempotency-Key",
    {"type": "string", "minLength": 1, "maxLength": limits.NAME},
    OpenApiParameter.HEADER,
    description="The same key, from the same caller and for the same workflow, gives the same run.",
)


class _Inspector(AutoSchema):
    @property
    def _method(self) -> Any:
        return getattr(self.view, self.method.lower())

    @property
    def _operation(self) -> operation:
        return self._method.operation  # type: ignore[no-any-return]

    def get_operation_id(self) -> str:
        return self._operation.id

    def get_summary(self) -> str:
        return inspect.cleandoc(self._method.__doc__).partition("\n")[0].split(". ")[0].rstrip(".")

    def get_description(self) -> str:  # type: ignore[override]
        return inspect.cleandoc(self._method.__doc__)

    def get_request_serializer(self) -> Any:
        return self._operation.takes if self.method == "POST" else None

    def map_parsers(self) -> list[Any]:
        return ["application/json"]  # a multipart body's parts depend on the workflow

    def get_override_parameters(self) -> list[Any]:
        found: list[Any] = [_KEY] if self._operation.id == "start_run" else []
        if "{id}" in self.path:
            found.append(OpenApiParameter("id", OpenApiTypes.UUID, OpenApiParameter.PATH))
        if "{field}" in self.path:
            found.append(OpenApiParameter("field", OpenApiTypes.STR, OpenApiParameter.PATH))
        if self.method == "GET" and self._operation.takes:
            found.append(self._operation.takes)
        return found

    def get_response_serializers(self) -> Any:
        declared = self._operation
        statuses = {400, 401, 403, 429, *declared.refusals}
        statuses |= set() if self.method == "GET" else {415, 503}
        done: Any = {declared.status: OpenApiResponse(declared.gives, "Done.")}
        if declared.gives_file:
            done = {
                (200, "application/octet-stream"): OpenApiResponse(OpenApiTypes.BINARY, "The file.")
            }
        return {
            **done,
            **{each: OpenApiResponse(Refusal, _REFUSALS[each]) for each in sorted(statuses)},
        }

    def _is_list_view(self, serializer: Any = None) -> bool:
        return False  # a page is a shape of its own

    def _map_basic_serializer(self, serializer: Any, direction: Any) -> Any:
        schema = super()._map_basic_serializer(serializer, direction)  # type: ignore[no-untyped-call]
        if not type(serializer).__doc__:
            schema.pop("description", None)  # inherited from a base class
        if isinstance(serializer, Arguments):
            schema["additionalProperties"] = False
        return schema


class _Enumerator(EndpointEnumerator):
    def should_include_endpoint(self, path: str, callback: Any) -> bool:
        methods = vars(getattr(callback, "cls", object)).values()
        return any(hasattr(method, "operation") for method in methods)


class _Generator(SchemaGenerator):
    endpoint_inspector_cls = _Enumerator

    def create_view(self, callback: Any, method: str, request: Any = None) -> Any:
        view = super().create_view(callback, method, request)  # type: ignore[no-untyped-call]
        view.schema = _Inspector()
        view.schema.view = view
        return view


def generate(request: Request, endpoints: Sequence[URLPattern], *, root: str) -> dict[str, Any]:
    """``root`` is the path at which the host has included the API."""
    with _LOCK, patched_settings({**_SETTINGS, "SCHEMA_PATH_PREFIX_INSERT": root}):
        generator: Any = _Generator(patterns=endpoints)  # type: ignore[no-untyped-call]
        return dict(generator.get_schema(request, public=True))
