"""The ``WORKFLOWS`` setting. A message never quotes a value that could be a secret."""

from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from functools import partial
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.checks import CheckMessage, Error
from django.core.exceptions import ImproperlyConfigured

from workflows import conf
from workflows.checks import notifications
from workflows.checks.shapes import is_list
from workflows.graph import durations, limits
from workflows.graph.validation.spelling import suggest

Rule = Callable[[str, Any], Iterator[CheckMessage]]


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
    "LEASE": partial(_duration, least=1),
    "SHUTDOWN_GRACE": _duration,
    "KEEP_EVENTS": partial(_duration, least=1),
    "LINK_LIFETIME": partial(_duration, least=1),
    "SUBJECTS": _subjects,
    "SITE_URL": notifications.site_url,
    "MAIL": notifications.mail,
    "OPERATORS": notifications.operators,
    "WEBHOOKS": notifications.webhooks,
    "SOURCES": _sources,
}
