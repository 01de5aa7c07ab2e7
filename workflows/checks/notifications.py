"""The options on mail and webhooks. URLs and secrets are never quoted."""

from collections.abc import Iterator
from typing import Any

from django.core.checks import CheckMessage, Error, Warning
from standardwebhooks import Webhook
from urllib3.exceptions import LocationParseError
from urllib3.util import Url, parse_url

from workflows import conf
from workflows.checks.shapes import is_list, is_readable
from workflows.graph.validation.spelling import suggest
from workflows.notifications.happenings import KINDS, TO_APPROVERS, TO_OPERATORS, TO_REQUESTER

_MAILED = (*TO_APPROVERS, *TO_REQUESTER, *TO_OPERATORS)
_KEYS = ("URL", "SECRET", "FORMAT", "HAPPENINGS", "WORKFLOWS")
_SITE = 'Give the scheme and host alone, as in "https://example.com".'


def site_url_is_set(**kwargs: Any) -> list[CheckMessage]:
    if not is_readable() or conf.option("SITE_URL"):
        return []
    message = (
        'WORKFLOWS["SITE_URL"] is not set: notifications have no links, '
        "and approvers with no account cannot be asked."
    )
    return [Warning(message, hint=_SITE, id="workflows.W016")]


def site_url(place: str, value: Any) -> Iterator[CheckMessage]:
    url = _web_address(value)
    if value is not None and (url is None or url.query or url.fragment or url.auth):
        yield Error(f"{place} is not a site's address.", hint=_SITE, id="workflows.E015")


def mail(place: str, value: Any) -> Iterator[CheckMessage]:
    for message, hint in _happenings(place, value, _MAILED):
        yield Error(message, hint=hint, id="workflows.E017")


def operators(place: str, value: Any) -> Iterator[CheckMessage]:
    for each in value if is_list(value) else [value]:
        kind, _colon, name = each.partition(":") if isinstance(each, str) else ("", "", "")
        needs = {"user": "", "group": "", "perm": ".", "email": "@"}.get(kind)
        if needs is None or not name.strip() or needs not in name:
            hint = 'Write "user:NAME", "group:NAME", "perm:APP.CODENAME" or "email:ADDRESS".'
            yield Error(f"{place} names nobody with {each!r}.", hint=hint, id="workflows.E018")


def webhooks(place: str, value: Any) -> Iterator[CheckMessage]:
    for message, hint in _webhooks(place, value):
        yield Error(message, hint=hint, id="workflows.E019")


def _webhooks(place: str, value: Any) -> Iterator[tuple[str, str]]:
    if not is_list(value) or not all(isinstance(entry, dict) for entry in value):
        yield f"{place} must be a list of dicts.", 'Write it like [{"URL": …, "SECRET": …}].'
        return
    seen = set()
    for index, entry in enumerate(value):
        here, kind = f"{place}[{index}]", entry.get("FORMAT", "json")
        for key in entry.keys() - _KEYS:
            yield f'{here} has no option "{key}".', suggest(str(key).upper(), _KEYS)
        if _web_address(entry.get("URL")) is None:
            yield f'{here} has no usable "URL".', 'Give one that starts with "https://".'
        elif (entry["URL"], str(kind)) in seen:
            yield f'{here} repeats a "URL".', 'List it once, with all of its "HAPPENINGS".'
        seen.add((str(entry.get("URL")), str(kind)))
        if kind not in ("json", "slack"):
            yield f'{here} has no "FORMAT" {kind!r}.', 'Choose "json" or "slack".'
        elif kind == "json" and not _signs(entry.get("SECRET")):
            yield f'{here} has no usable "SECRET".', "Make one with: openssl rand -base64 32"
        if not is_list(entry.get("WORKFLOWS", ())):
            yield f'{here}["WORKFLOWS"] must be a list.', 'Write it like ["expense"].'
        yield from _happenings(f'{here}["HAPPENINGS"]', entry.get("HAPPENINGS", ()), KINDS)


def _happenings(place: str, value: Any, known: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if not is_list(value):
        yield f"{place} must be a list.", f"Choose any of: {', '.join(known)}."
        return
    for each in value:
        if each not in known:
            yield f"{place} cannot hold {each!r}.", suggest(each, known)


def _web_address(value: Any) -> Url | None:
    try:
        url = parse_url(value) if isinstance(value, str) else Url()
    except LocationParseError:
        return None
    return url if url.scheme in ("http", "https") and url.host else None


def _signs(secret: Any) -> bool:
    try:
        return bool(secret and isinstance(secret, str | bytes) and Webhook(secret))
    except Exception:  # the library raises several kinds, by version
        return False
