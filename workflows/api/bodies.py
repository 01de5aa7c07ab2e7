"""JSON in and out, and files in, the same whatever parsers and renderers the host has chosen."""

import json
import sys
from collections import Counter
from decimal import Decimal
from typing import Any

from django.conf import settings
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest
from django.utils.translation import gettext as _
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser, MultiPartParser
from rest_framework.renderers import BaseRenderer

from workflows.exceptions import InvalidInput, NotAllowed
from workflows.graph import limits
from workflows.graph.documents import Unreadable, explain_json, number
from workflows.graph.values import as_json, scrub

BODY_BYTES = 4 * limits.VALUE_BYTES  # room for the largest value, however it is escaped
_OBJECTS = ("data", "input")  # the arguments whose values can be files


class _Fraction(float):
    """An ordinary JSON number that reaches a decimal field as it was written: 12.50, not 12.5."""

    __slots__ = ("text",)
    text: str

    def __str__(self) -> str:
        return self.text


def _fraction(text: str) -> float | Decimal:
    near = _Fraction(text)
    near.text = text
    if len(text) <= sys.float_info.dig and "e" not in text.lower():  # a float holds all of these
        return near
    exact = Decimal(number(text))
    return near if Decimal(repr(near)) == exact else exact


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        [(key, _count)] = Counter(key for key, _value in pairs).most_common(1)
        message = _('The body gives "%s" twice. Remove one of them.') % scrub(key, 80)
        raise InvalidInput(message, code="invalid_json")
    return found


def check_length(request: HttpRequest) -> None:
    """Refuse a body by its headers, before any of it is read."""
    length = request.headers.get("Content-Length", "")
    if not length and "Transfer-Encoding" in request.headers:
        # It would be taken for an empty body, and a decision would lose its comment and fields.
        raise InvalidInput(_("Send the body with a Content-Length header."), code="no_length")
    limit = min(BODY_BYTES, settings.DATA_UPLOAD_MAX_MEMORY_SIZE or BODY_BYTES)
    if request.content_type == FilesParser.media_type:
        limit += limits.FILE_BYTES
    if length.isdecimal() and Decimal(length) > limit:
        message = _("The body is larger than the limit of %s bytes.") % f"{limit:,}"
        raise InvalidInput(message, code="too_large")


def read_json(content: bytes) -> Any:
    """Parse a request's body, losing no digit of any number. Raises ``InvalidInput``."""
    try:
        return json.loads(content, object_pairs_hook=_mapping, parse_float=_fraction)
    except RecursionError:
        message = _("The body is nested deeper than the limit of %s levels.") % limits.VALUE_DEPTH
        raise InvalidInput(message, code="too_large") from None
    except json.JSONDecodeError as error:
        fault = str(explain_json(error))
    except UnicodeDecodeError:
        fault = _("it is not UTF-8 text.")
    except (ValueError, Unreadable):
        fault = _("a number is too large. Put it in quotes.")
    raise InvalidInput(_("The body cannot be read: %s") % fault, code="invalid_json")


class Parser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: Any, media_type: Any = None, parser_context: Any = None) -> Any:
        return read_json(stream.read())


class FilesParser(MultiPartParser):
    """A body in parts: ``comment``, ``data`` as JSON, and ``data.invoice`` for one field."""

    def parse(self, stream: Any, media_type: Any = None, parser_context: Any = None) -> Any:
        _refuse_other_sites(parser_context["request"])
        try:
            parts = super().parse(stream, media_type, parser_context)
        except SuspiciousOperation as error:  # it is over one of Django's limits
            raise InvalidInput(str(error), code="too_large") from None
        body: dict[str, Any] = {}
        fields: dict[str, dict[str, Any]] = {name: {} for name in _OBJECTS}
        for name, given in (*parts.data.lists(), *parts.files.lists()):
            value = given[0] if len(given) == 1 else given
            whole, _dot, field = name.partition(".")
            if whole in _OBJECTS and field:
                _add(fields[whole], field, value)
            elif whole in _OBJECTS and isinstance(value, str):
                body[name] = read_json(value.encode())
            elif name != "csrfmiddlewaretoken":
                _add(body, name, value)
        for whole, parts_of_it in fields.items():
            for field, value in parts_of_it.items():
                _add(body.setdefault(whole, {}), field, value)
        return body


def _add(within: Any, name: str, value: Any) -> None:
    """A name that is given twice has both values, such as a file to keep and a new one."""
    if not isinstance(within, dict):
        raise InvalidInput(_("The body must be a JSON object."))
    if name in within:
        value = [
            each
            for some in (within[name], value)
            for each in (some if isinstance(some, list) else [some])
        ]
    within[name] = value


def _refuse_other_sites(request: Any) -> None:
    """Any page can post a form here, unlike JSON, and a browser adds a password that it knows."""
    is_basic = request.headers.get("Authorization", "").lower().startswith("basic")
    if is_basic and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        raise NotAllowed(_("A form on another site cannot be posted here."))


class Renderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None
    ) -> bytes:
        if data is None:
            return b""
        # A refusal may quote a lone surrogate, which this turns back into its JSON escape.
        return json.dumps(data, ensure_ascii=False, default=as_json).encode(
            errors="backslashreplace"
        )


class AlwaysJSON(DefaultContentNegotiation):
    """A host's clients may ask for its own media type; ours is the only one there is."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], Renderer.media_type
