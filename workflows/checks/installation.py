"""How the project is set up: its apps, URLs, templates and database."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.checks import CheckMessage, Error, Warning
from django.db import DEFAULT_DB_ALIAS, router
from django.db import Error as DatabaseFailure
from django.template import TemplateDoesNotExist, loader
from django.urls import NoReverseMatch, reverse

from workflows.db import statements
from workflows.db.transactions import isolation_levels

_APPS = ("django.contrib.auth", "django.contrib.contenttypes", "django_q", "rest_framework")

_OPTIONS = 'DATABASES["default"]["OPTIONS"]'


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


def tables_are_in_the_default_database(**kwargs: Any) -> list[CheckMessage]:
    """Reads too: who may decide must not be read from a replica that lags."""
    ours = list(apps.get_app_config("workflows").get_models())
    people = [get_user_model(), *(m for m in apps.get_models() if m._meta.app_label == "auth")]
    found: list[CheckMessage] = []
    for models, number in ((ours, "E040"), (people, "E041")):
        elsewhere = {
            model._meta.label
            for model in models
            if {router.db_for_read(model), router.db_for_write(model)} != {DEFAULT_DB_ALIAS}
            or not router.allow_migrate_model(DEFAULT_DB_ALIAS, model)
        }
        if elsewhere:
            message = (
                f"A database router sends {', '.join(sorted(elsewhere))} away from the default "
                "database, which is the only one that workflows support."
            )
            hint = 'Have DATABASE_ROUTERS read, write and migrate these on "default".'
            found.append(Error(message, hint=hint, id=f"workflows.{number}"))
    return found


def settings_suit_the_engine(**kwargs: Any) -> list[CheckMessage]:
    database = statements.database()
    found: list[CheckMessage] = []
    if database.vendor not in ("sqlite", "postgresql", "mysql", "unknown"):  # unknown: none is set
        message = f"Workflows do not support {database.display_name}."
        hint = "Make the default database PostgreSQL, MariaDB, MySQL or SQLite."
        found.append(Error(message, hint=hint, id="workflows.E042"))
    if not database.settings_dict["AUTOCOMMIT"]:
        message = "AUTOCOMMIT is off, so a worker's transactions would never commit."
        hint = 'Remove "AUTOCOMMIT" from DATABASES["default"]. ATOMIC_REQUESTS is supported.'
        found.append(Error(message, hint=hint, id="workflows.E043"))
    return found


def server_suits_the_engine(
    databases: Collection[str] | None = None, **kwargs: Any
) -> list[CheckMessage]:
    try:
        return list(_server()) if DEFAULT_DB_ALIAS in (databases or ()) else []
    except DatabaseFailure:  # a worker waits for a database that is down
        statements.database().close()
        return []


def _server() -> Iterator[CheckMessage]:
    database = statements.database()
    if database.vendor == "sqlite":
        mode = database.settings_dict["OPTIONS"].get("transaction_mode") or ""
        if mode.upper() not in ("IMMEDIATE", "EXCLUSIVE"):
            yield Warning(
                "On SQLite, a transaction of yours that reads and then writes fails with "
                '"database is locked" if a worker writes in between.',
                hint=f'Set {_OPTIONS} = {{"transaction_mode": "IMMEDIATE", "timeout": 30}}.',
                id="workflows.W046",
            )
        return
    for level in sorted(isolation_levels() - {"READ COMMITTED"}):
        yield Error(
            f"The isolation level is {level}, at which a lock's holder can read stale votes.",
            hint=f'Use READ COMMITTED: remove "isolation_level" from {_OPTIONS}, and on '
            "PostgreSQL reset the server's default_transaction_isolation.",
            id="workflows.E044",
        )
    if not database.features.has_select_for_update_skip_locked:
        yield Error(
            f"This {database.display_name} has no SKIP LOCKED, which workers need.",
            hint="Use MariaDB 10.6 or MySQL 8.0.1, or later.",
            id="workflows.E045",
        )
