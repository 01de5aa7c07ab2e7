"""Notices when a subject is saved or deleted, and has a worker look at its live runs."""

from contextlib import suppress
from typing import Any

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model
from django.db.models.signals import post_delete, post_save

from workflows import conf
from workflows.authoring import registry
from workflows.engine.core.instructions import CompareSubject
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.graph.structure import Graph
from workflows.models import Run
from workflows.models.subjects import relatives_of

_watched: set[str] = set()


def watch_declared() -> None:
    declared = (each.document["subject"] or {} for each in registry.workflows.values())
    for label in (*conf.option("SUBJECTS"), *(subject.get("model") for subject in declared)):
        with suppress(LookupError, ValueError, AttributeError):  # a system check reports it
            _watch(str(label))


def watch(graph: Graph) -> None:
    if graph.header.subject:
        with suppress(LookupError):  # the model is gone: its runs are blocked, and can be cancelled
            _watch(graph.header.subject.model)


def _watch(label: str) -> None:
    # Model by model: a listener on every model would turn off Django's fast deletes.
    if label not in _watched:
        for model in relatives_of(apps.get_model(label)):
            post_save.connect(_touched, model)
            post_delete.connect(_touched, model)
        _watched.add(label)


def _touched(instance: Model, using: str, created: bool = False, **kwargs: Any) -> None:
    # A new row of a child model may have been saved over an existing row of its parent.
    if (created and not instance._meta.parents) or using != DEFAULT_DB_ALIAS:
        return
    changes = UnitOfWork()
    for run_id in Run.objects.about(instance).filter(ended_at=None).values_list("id", flat=True):
        changes.notify(run_id, CompareSubject())
    changes.write(wake=True)
