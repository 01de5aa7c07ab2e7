"""JSON in and out, the same whatever parsers and renderers the host has chosen."""

import json
import sys
from collections import Counter
from decimal import Decimal
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.utils.translation import gettext as _
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer

from workflows.exceptions import InvalidInput
from workflows.graph import limits
from workflows.graph.documents import Unreadable, explain_json, number
from workflows.graph.values import as_text, scrub

BODY_BYTES = 4 * limits.VALUE_BYTES  # room for the largest value, however it is escaped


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
        return json.dumps(data, ensure_ascii=False, default=as_text).encode(
            errors="backslashreplace"
        )


class AlwaysJSON(DefaultContentNegotiation):
    """A host's clients may ask for its own media type; ours is the only one there is."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], Renderer.media_type
