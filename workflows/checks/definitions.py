from collections.abc import Collection
from typing import Any

from django.core.checks import CheckMessage, Error, Warning
from django.db import DEFAULT_DB_ALIAS
from django.db import Error as DatabaseFailure

from workflows import conf
from workflows.authoring import registry
from workflows.checks.options import is_readable
from workflows.db.statements import database
from workflows.engine.commands.definitions import graph_in_code
from workflows.exceptions import DefinitionError
from workflows.graph.validation import family_problems, warnings
from workflows.models import Definition


def workflows_are_valid(**kwargs: Any) -> list[CheckMessage]:
    found: list[CheckMessage] = []
    for name, workflow in registry.workflows.items():
        doubts = []
        try:
            problems = family_problems(workflow.graph, graph_in_code)
            doubts = warnings(workflow.graph)
        except DefinitionError as error:
            problems = error.problems
        hint = "Correct it in the workflows.py that defines it."
        found += [
            Error(f'The workflow "{name}" is not valid: {each}', hint=hint, id="workflows.E030")
            for each in problems
        ]
        found += [
            Warning(f'In the workflow "{name}", {each}', hint=hint, id="workflows.W032")
            for each in doubts
        ]
    return found


def published_subjects_are_watched(
    databases: Collection[str] | None = None, **kwargs: Any
) -> list[CheckMessage]:
    if DEFAULT_DB_ALIAS not in (databases or ()) or not is_readable():
        return []
    try:
        if Definition._meta.db_table not in database().introspection.table_names():
            return []
        published = Definition.objects.exclude(name__in=registry.workflows).exclude(current=None)
        documents = list(published.values_list("current__document", flat=True))
    except DatabaseFailure:
        return []
    in_code = (each.document["subject"] for each in registry.workflows.values())
    labels = [*conf.option("SUBJECTS"), *(_model(subject) for subject in in_code)]
    watched = {"", *(str(label).lower() for label in labels)}
    return [
        Warning(
            f'The workflow "{document["name"]}" is about {model}, whose saves are not watched: '
            "a change would be noticed only at the next decision or step.",
            hint=f'Add "{model}" to WORKFLOWS["SUBJECTS"].',
            id="workflows.W031",
        )
        for document in documents
        if (model := _model(document.get("subject"))).lower() not in watched
    ]


def _model(subject: Any) -> str:
    return str(subject.get("model", "")) if isinstance(subject, dict) else ""
