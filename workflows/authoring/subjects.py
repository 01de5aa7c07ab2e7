"""The Django object that a run is about, and the copy of its values that approvals are bound to."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import DEFAULT_DB_ALIAS, router
from django.db.models import Manager, Model
from django.db.models.fields.files import FieldFile
from django.utils import timezone, translation
from django.utils.functional import Promise

from workflows.exceptions import Problem
from workflows.graph.schema import Subject
from workflows.graph.structure import Graph
from workflows.graph.validation.spelling import suggest
from workflows.graph.values import vet

Values = dict[str, Any] | None  # None: the object has been deleted


def load(subject: Subject, pk: Any, *, lock: bool = False) -> Model | None:
    rows = apps.get_model(subject.model)._base_manager.using(DEFAULT_DB_ALIAS).filter(pk=pk)
    return next(iter(rows.select_for_update() if lock else rows), None)


def values_of(subject: Subject, instance: Model | None) -> Values:
    if instance is None:
        return None
    # A property must read the same in a worker as in anybody's request.
    with translation.override(settings.LANGUAGE_CODE), timezone.override(None):
        found = {name: _value(getattr(instance, name)) for name in subject.fields}
    return dict(vet(found, "The subject"))


def current(subject: Subject, pk: Any) -> Values:
    return values_of(subject, load(subject, pk))


def _value(value: Any) -> Any:
    if isinstance(value, get_user_model()):
        return value.get_username()  # so that `from:subject.manager` names a person
    if isinstance(value, Model):
        return value.pk
    if isinstance(value, Manager):
        return [_value(each) for each in value.order_by("pk")]
    if isinstance(value, FieldFile | Promise | timedelta):
        return str(value)
    return value


def differences(
    source: str, old: Mapping[str, Any] | None, new: Mapping[str, Any] | None
) -> list[dict[str, Any]]:
    """What changed between two copies of the ``"input"`` or the ``"subject"``."""
    old, new = old or {}, new or {}
    return [
        {"source": source, "field": name, "old": old.get(name), "new": new.get(name)}
        for name in {**old, **new}
        if old.get(name) != new.get(name)
    ]


def problems(graph: Graph) -> Iterator[Problem]:
    subject = graph.header.subject
    if subject is None:
        return
    try:
        model = apps.get_model(subject.model)
    except (LookupError, ValueError):
        labels = [each._meta.label for each in apps.get_models()]
        remedy = suggest(subject.model, labels, "Write it as app_label.ModelName.")
        yield Problem(("subject", "model"), f'there is no model "{subject.model}". {remedy}')
        return
    if router.db_for_write(model) != DEFAULT_DB_ALIAS:
        message = "a subject must be in the default database, to be locked along with a step."
        yield Problem(("subject", "model"), message)
    fields = {field.name: field for field in model._meta.get_fields()}
    for name in subject.fields:
        if name.startswith("_") or not hasattr(model, name) or callable(getattr(model, name)):
            remedy = suggest(name, fields)
            message = f'{model._meta.label} has no field or property "{name}". {remedy}'
            yield Problem(("subject", "fields"), message)
        elif name == "password":
            yield Problem(("subject", "fields"), "approvers see these values. Remove the password.")
