"""The ``WORKFLOWS`` setting. A message never quotes a value that could be a secret."""

from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from functools import partial
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import ImproperlyConfigured
from standardwebhooks import Webhook
from urllib3.exceptions import LocationParseError
from urllib3.util import Url, parse_url

from workflows import calendars, conf
from workflows.graph import durations, limits
from workflows.graph.spelling import suggest
from workflows.notifications.happenings import KINDS, TO_APPROVERS, TO_OPERATORS, TO_REQUESTER
from workflows.people.principals import FIXED, Principal

_MAILED = (*TO_APPROVERS, *TO_REQUESTER, *TO_OPERATORS)
_KEYS = ("URL", "SECRET", "FORMAT", "HAPPENINGS", "WORKFLOWS")
_SITE = 'Give the scheme and host alone, as in "https://example.com".'

Rule = Callable[[str, Any], Iterator[CheckMessage]]


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset)


def is_readable() -> bool:
    """Start-up reads ``SUBJECTS`` before any check could report it."""
    given = getattr(settings, "WORKFLOWS", {})
    return isinstance(given, Mapping) and is_list(conf.option("SUBJECTS"))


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
        if not _names_people(each):
            hint = 'Write "user:NAME", "group:NAME", "perm:APP.CODENAME" or "email:ADDRESS".'
            yield Error(f"{place} names nobody with {each!r}.", hint=hint, id="workflows.E018")


def _names_people(text: Any) -> bool:
    try:
        return isinstance(text, str) and Principal.written(text).kind in FIXED
    except ValueError:
        return False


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


def options_are_valid(**kwargs: Any) -> list[CheckMessage]:
    given = getattr(settings, "WORKFLOWS", {})
    if not isinstance(given, Mapping):
        hint = 'Write it like WORKFLOWS = {"WORKERS": 4}, or remove it.'
        return [Error("WORKFLOWS must be a dict.", hint=hint, id="workflows.E010")]
    found: list[CheckMessage] = []
    for name, value in given.items():
        if name in RULES:
            found += RULES[name](f'WORKFLOWS["{name}"]', value)
        else:
            hint = suggest(str(name).upper(), conf.DEFAULTS)
            found.append(
                Error(f'WORKFLOWS has no option "{name}".', hint=hint, id="workflows.E011")
            )
    return found


def _workers(place: str, value: Any) -> Iterator[CheckMessage]:
    if value is not None and not (type(value) is int and 1 <= value <= limits.WORKERS):
        hint = f"Give a whole number from 1 to {limits.WORKERS}, or None for the number of CPUs."
        yield Error(f"{place} cannot be {value!r}.", hint=hint, id="workflows.E012")


def _number(place: str, value: Any, most: int) -> Iterator[CheckMessage]:
    if not (type(value) is int and 1 <= value <= most):
        hint = f"Give a whole number from 1 to {most:,}."
        yield Error(f"{place} cannot be {value!r}.", hint=hint, id="workflows.E012")


def _duration(place: str, value: Any, least: int = 0) -> Iterator[CheckMessage]:
    try:
        if durations.parse(value) < timedelta(seconds=least):
            raise ValueError(f'Give at least "{least}s".')
    except ValueError as error:
        yield Error(f"{place} cannot be {value!r}.", hint=str(error), id="workflows.E013")


def _subjects(place: str, value: Any) -> Iterator[CheckMessage]:
    example = 'List the models by label, as in ["shop.Order"].'
    if not is_list(value):
        yield Error(f"{place} must be a list.", hint=example, id="workflows.E014")
        return
    for label in value:
        try:
            apps.get_model(str(label))
        except (LookupError, ValueError):
            hint = suggest(label, [model._meta.label for model in apps.get_models()], example)
            yield Error(f'{place} names no model with "{label}".', hint=hint, id="workflows.E014")


def _calendar(place: str, value: Any) -> Iterator[CheckMessage]:
    try:
        if not callable(given := calendars.configured()):
            calendars.Calendar.read(given)
    except (ValueError, ImportError, TypeError) as error:
        yield Error(f"{place} is not a calendar.", hint=str(error), id="workflows.E021")


def _storage(place: str, value: Any) -> Iterator[CheckMessage]:
    known = [name for name in settings.STORAGES if name != "staticfiles"]
    if value is not None and value not in known:
        hint = f"Name a storage whose files are not served to the public. {suggest(value, known)}"
        yield Error(f"{place} names none of STORAGES.", hint=hint, id="workflows.E022")


def _sources(place: str, value: Any) -> Iterator[CheckMessage]:
    from workflows.api import sources  # loads DRF, which reads the host's settings

    hint = 'Write each like "bank": {"secret": …}, with an "adapter" unless it is the built-in one.'
    if not isinstance(value, Mapping):
        yield Error(f"{place} must be a dict.", hint=hint, id="workflows.E020")
        return
    for name in value:
        try:
            if not (isinstance(name, str) and name and "/" not in name):
                raise ImproperlyConfigured(f"{place}: {name!r} cannot be one part of a URL.")
            if not callable(getattr(sources.load(name), "events", None)):
                raise ImproperlyConfigured(f'{place}["{name}"]: the adapter has no events().')
        except ImproperlyConfigured as error:
            yield Error(str(error), hint=hint, id="workflows.E020")


RULES: dict[str, Rule] = {
    "WORKERS": _workers,
    "CONCURRENCY": partial(_number, most=limits.CONCURRENCY),
    "THREADS": partial(_number, most=limits.THREADS),
    "CONNECTIONS": partial(_number, most=limits.THREADS),
    "MEMORY_GROWTH_MB": partial(_number, most=1_000_000),
    "LEASE": partial(_duration, least=1),
    "SHUTDOWN_GRACE": _duration,
    "KEEP_EVENTS": partial(_duration, least=1),
    "LINK_LIFETIME": partial(_duration, least=1),
    "SUBJECTS": _subjects,
    "CALENDAR": _calendar,
    "STORAGE": _storage,
    "SITE_URL": site_url,
    "MAIL": mail,
    "OPERATORS": operators,
    "WEBHOOKS": webhooks,
    "SOURCES": _sources,
}
