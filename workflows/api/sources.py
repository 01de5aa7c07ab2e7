"""Source adapters, which verify an incoming webhook and turn it into events.

``WORKFLOWS["SOURCES"]`` maps each name in ``hooks/NAME/`` to an ``adapter``, by default the
built-in one, and the options to make it with.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest
from django.utils.module_loading import import_string
from django.utils.translation import gettext as _
from standardwebhooks import Webhook, WebhookVerificationError

from workflows import conf
from workflows.api.bodies import read_json
from workflows.exceptions import InvalidInput, NotAllowed

__all__ = ["Adapter", "StandardWebhooks", "read_json"]

_FIELDS = ("data", "run", "key", "error", "broadcast")


class Adapter(Protocol):
    def events(self, request: HttpRequest) -> Iterable[Mapping[str, Any]]:
        """The arguments of ``send_event`` for each event. Raise ``NotAllowed`` unless the request
        is proved to come from the source: nothing else authenticates it."""


class StandardWebhooks:
    """For senders that sign as Standard Webhooks specifies, with a body ``{"type", "data"}``.

    ``secret``: one, or several while it is being rotated. ``key``: where in the body the business
    key is, such as ``"data.order_id"``. ``events``: the types to keep; by default, all.
    """

    def __init__(
        self,
        *,
        secret: str | Sequence[str],
        key: str | None = None,
        events: str | Sequence[str] | None = None,
    ) -> None:
        secrets = _listed(secret)
        if not (secrets and all(each and isinstance(each, str) for each in secrets)):
            raise ValueError("the secret is empty")
        self._verifiers = [Webhook(each) for each in secrets]
        self._key, self._wanted = key, None if events is None else _listed(events)

    def events(self, request: HttpRequest) -> list[dict[str, Any]]:
        self._verify(request)
        body = read_json(request.body)
        name = body.get("type", body.get("name")) if isinstance(body, dict) else None
        if not isinstance(name, str):
            raise InvalidInput(
                _('The body must be a JSON object with the event\'s name in "type".')
            )
        if self._wanted is not None and name not in self._wanted:
            return []
        event = {field: body[field] for field in _FIELDS if field in body}
        if self._key:
            event = {"data": body.get("data"), "key": _find(body, self._key)}
        # The id is signed, so a replay within the five minutes that a signature lasts is ignored.
        return [{**event, "name": name, "id": request.headers["webhook-id"]}]

    def _verify(self, request: HttpRequest) -> None:
        for verifier in self._verifiers:
            try:
                verifier.verify(request.body, dict(request.headers), json_parse=False)
                return
            except WebhookVerificationError as error:
                fault = error
        raise NotAllowed(_("The webhook was not verified: %s.") % fault, code="bad_signature")


def load(name: str) -> Adapter | None:
    """The adapter for a source, if there is one. Raises ``ImproperlyConfigured``."""
    if name not in (sources := conf.option("SOURCES")):
        return None
    try:
        options = dict(sources[name])
        kind = options.pop("adapter", StandardWebhooks)
        adapter: Adapter = (import_string(kind) if isinstance(kind, str) else kind)(**options)
    except Exception as error:
        raise ImproperlyConfigured(f'WORKFLOWS["SOURCES"]["{name}"]: {error}') from error
    return adapter


def _listed(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _find(body: Any, place: str) -> Any:
    for name in place.split("."):
        body = body.get(name) if isinstance(body, dict) else None
    if body is None:
        raise InvalidInput(_('The body has no "%s", which is the event\'s key.') % place)
    return body
