from collections.abc import Mapping
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.checks import CheckMessage, Error, Warning
from django.template import TemplateDoesNotExist, loader
from django.urls import NoReverseMatch, reverse

_APPS = ("django.contrib.auth", "django.contrib.contenttypes", "django_q", "rest_framework")


def apps_are_installed(**kwargs: Any) -> list[CheckMessage]:
    return [
        Error(
            f'The app "{name}" is not installed.',
            hint=f'Add "{name}" to INSTALLED_APPS.',
            id="workflows.E001",
        )
        for name in _APPS
        if not apps.is_installed(name)
    ]


def q_cluster_is_set(**kwargs: Any) -> list[CheckMessage]:
    given = getattr(settings, "Q_CLUSTER", None)
    if isinstance(given, Mapping) and given:
        return []
    message = "Q_CLUSTER is not set, so django-q2 will warn of its timeouts in every process."
    hint = 'Add Q_CLUSTER = {"orm": "default", "timeout": 60, "retry": 120} to the settings.'
    return [Warning(message, hint=hint, id="workflows.W002")]


def urls_are_included(**kwargs: Any) -> list[CheckMessage]:
    try:
        if getattr(settings, "ROOT_URLCONF", None) and reverse(
            "workflows:decide_by_link", args=["x"]
        ):
            return []
    except NoReverseMatch:
        pass
    message = "The workflows URLs are not included: there is no REST API, and no page to link to."
    hint = (
        'Add path("workflows/", include("workflows.urls")) to the root urlpatterns, '
        "inside no other namespace."
    )
    return [Warning(message, hint=hint, id="workflows.W003")]


def templates_are_found(**kwargs: Any) -> list[CheckMessage]:
    try:
        loader.get_template("workflows/parts/values.html")
    except TemplateDoesNotExist:
        message = "The workflows templates cannot be found, so pages and mail would fail."
        hint = 'Give TEMPLATES a DjangoTemplates backend with "APP_DIRS": True.'
        return [Warning(message, hint=hint, id="workflows.W004")]
    return []
