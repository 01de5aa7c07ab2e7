"""Stores the workflows that code defines after ``migrate``, so that pages list them at once."""

from contextlib import suppress
from typing import Any

from django.db import DEFAULT_DB_ALIAS
from django.db.migrations.executor import MigrationExecutor

from workflows.authoring import registry
from workflows.db import statements
from workflows.engine.commands.definitions import publish_code
from workflows.exceptions import DefinitionError
from workflows.models import Definition


def after_migrate(using: str, plan: Any = None, **kwargs: Any) -> None:
    # `flush` sends this signal too, with no plan, and must leave the tables empty.
    if using == DEFAULT_DB_ALIAS and plan is not None and registry.workflows and _is_migrated():
        with suppress(DefinitionError):  # a system check reports it
            publish_code()


def _is_migrated() -> bool:
    database = statements.database()
    executor = MigrationExecutor(database)
    unapplied = executor.migration_plan(executor.loader.graph.leaf_nodes("workflows"))
    return not unapplied and Definition._meta.db_table in database.introspection.table_names()
