"""The Django object that a run is about, and the copy of its values that approvals are bound to."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db import DEFAULT_DB_ALIAS, connections, router
from django.db.models import Manager, Model
from django.db.models.fields.files import FieldFile
from django.utils import timezone, translation
from django.utils.functional import Promise

from workflows.db import replicas
from workflows.exceptions import Problem
from workflows.graph.schema import Subject
from workflows.graph.spelling import suggest
from workflows.graph.structure import Graph
from workflows.graph.values import digest, same, vet


@dataclass(frozen=True)
class Copy:
    """An object's listed values, as people and expressions see them.

    A name is not an identity, so ``keys`` has, for each field that holds users or a file, what
    it is compared by: the users' primary keys, or the file's SHA-256.
    """

    values: dict[str, Any] | None  # None: the object has been deleted
    keys: dict[str, Any] = field(default_factory=dict)

    def matches(self, other: "Copy") -> bool:
        if self.values is None or other.values is None:
            return self.values is other.values
        return not self.changed_fields(other)

    def changed_fields(self, other: "Copy") -> list[str]:
        old, new = self.values or {}, other.values or {}

        def has_changed(name: str) -> bool:
            if name in self.keys and name in other.keys:
                return bool(self._identity(name) != other._identity(name))
            return not same(old.get(name), new.get(name))

        return list(filter(has_changed, {**old, **new}))

    def has_file_overwritten_in(self, other: "Copy") -> bool:
        """Whether a file has other content under the same name."""
        old, new = self.values or {}, other.values or {}
        changed = (name for name in self.changed_fields(other) if name in self.files)
        return any(old.get(name) == new.get(name) for name in changed)

    @property
    def digest(self) -> str:
        return digest(self.values and {name: self._identity(name) for name in self.values})

    @property
    def files(self) -> list[str]:
        """The fields that hold a file."""
        return [name for name, key in self.keys.items() if isinstance(key, dict)]

    @property
    def accounts(self) -> dict[str, str]:
        """By the username that the copy shows, each user's primary key."""
        found: dict[str, str] = {}
        for name, value in (self.values or {}).items():
            key = self.keys.get(name)
            if isinstance(key, list):
                found.update(zip(value, key, strict=True))
            elif isinstance(key, str):
                found[value] = key
        return found

    def renames_in(self, other: "Copy") -> dict[str, str]:
        """For each of these users who is in the other copy too, their username there."""
        names = {key: name for name, key in other.accounts.items()}
        return {name: names[key] for name, key in self.accounts.items() if key in names}

    def _identity(self, name: str) -> Any:
        key = self.keys.get(name, (self.values or {}).get(name))
        return key["sha256"] if name in self.keys and isinstance(key, dict) else key


def copy_in(values: Any) -> Copy:
    """The copy that a ``Run`` has, or that one of its ``PastValues`` keeps."""
    return Copy(values.subject_values, values.subject_keys or {})


def find(subject: Subject, key: str) -> Model | None:
    """As ``load``, for a key that a caller gave."""
    try:
        return load(subject, key)
    except (ValueError, ValidationError):
        return None


def load(subject: Subject, pk: Any, *, lock: bool = False) -> Model | None:
    model = apps.get_model(subject.model)
    # An ordering or a related row can add a join, and PostgreSQL locks no nullable side of one.
    rows = model._base_manager.using(DEFAULT_DB_ALIAS).filter(pk=pk).order_by().select_related(None)
    if lock:
        names_tables = connections[DEFAULT_DB_ALIAS].features.has_select_for_update_of
        rows = rows.select_for_update(of=("self", *_parent_links(model)) if names_tables else ())
    return next(iter(rows), None)


def copy_of(subject: Subject, instance: Model | None, earlier: Copy | None = None) -> Copy:
    """``earlier`` spares hashing a file whose name, size and time are the same as they were."""
    if instance is None:
        return Copy(None)
    values: dict[str, Any] = {}
    keys: dict[str, Any] = {}
    # A property must read the same in a worker as in anybody's request.
    with translation.override(settings.LANGUAGE_CODE), timezone.override(None), replicas.avoided():
        for name in subject.fields:
            value = getattr(instance, name)
            if isinstance(value, Manager):
                rows = list(value.order_by("pk"))
                values[name] = [_shown(row) for row in rows]
                key: Any = list(filter(None, map(_user_key, rows)))
            elif isinstance(value, FieldFile):
                values[name] = str(value)
                key = value and _file_key(value, earlier.keys.get(name) if earlier else None)
            else:
                values[name] = _shown(value)
                key = _user_key(value)
            if key:
                keys[name] = key
    return Copy(dict(vet(values, "The subject")), keys)


def current(subject: Subject, pk: Any, earlier: Copy | None = None) -> Copy:
    return copy_of(subject, load(subject, pk), earlier)


def differences(source: str, old: Copy, new: Copy) -> list[dict[str, Any]]:
    """What changed between two copies of the ``"input"`` or the ``"subject"``."""
    before, after = old.values or {}, new.values or {}
    return [
        {"source": source, "field": name, "old": before.get(name), "new": after.get(name)}
        for name in old.changed_fields(new)
    ]


def _parent_links(model: type[Model], prefix: str = "") -> Iterator[str]:
    for parent, link in (model._meta.concrete_model or model)._meta.parents.items():
        if link:
            yield prefix + link.name
            yield from _parent_links(parent, f"{prefix}{link.name}__")


def _shown(value: Any) -> Any:
    if isinstance(value, get_user_model()):
        return value.get_username()  # so that `from:subject.manager` names a person
    if isinstance(value, Model):
        return value.pk
    if isinstance(value, Promise | timedelta):
        return str(value)
    return value


def _user_key(value: Any) -> str | None:
    return str(value.pk) if isinstance(value, get_user_model()) else None


def _file_key(file: FieldFile, earlier: Any) -> dict[str, Any]:
    storage, name, stamp = file.storage, str(file.name), None
    try:
        with suppress(NotImplementedError):  # such a storage's files are hashed each time
            stamp = [name, storage.size(name), storage.get_modified_time(name).timestamp()]
        if stamp and isinstance(earlier, Mapping) and earlier["stamp"] == stamp:
            return dict(earlier)
        content = hashlib.sha256()
        with storage.open(name) as opened:
            for chunk in opened.chunks():
                content.update(chunk)
    except FileNotFoundError:
        return {"sha256": f"missing:{name}", "stamp": None}
    return {"sha256": content.hexdigest(), "stamp": stamp}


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
