"""What a run is about, as people read it: labels and names instead of keys and JSON.

Everything here is plain text in the active language and time zone. Escaping is the caller's job.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, Self
from uuid import UUID

from django.apps import apps
from django.contrib.auth import get_user_model
from django.core.exceptions import FieldDoesNotExist, ValidationError
from django.db.models import Model
from django.template.defaultfilters import filesizeformat
from django.utils import formats, timezone
from django.utils.functional import cached_property
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from workflows.authoring.fields import label_of
from workflows.authoring.subjects import Copy, copy_in, differences
from workflows.engine.core.scope import title_of
from workflows.graph.expressions import PLACEHOLDER, fill
from workflows.graph.references import StoredFile
from workflows.graph.schema import FormField
from workflows.graph.structure import Graph
from workflows.models import Run
from workflows.models.nodes import node_of
from workflows.people import persons

NOTHING = "—"


@dataclass(frozen=True)
class SubjectFile:
    """A file of the subject's, as one copy shows it."""

    run: UUID
    values_number: int
    field: str


@dataclass(frozen=True)
class Value:
    """A label with either ``text`` or, for nested data, ``parts``."""

    label: str
    text: str = ""
    parts: tuple["Value", ...] = ()
    is_url: bool = False  # declared, and so validated, as one
    file: StoredFile | SubjectFile | None = None  # which can be downloaded

    @property
    def summary(self) -> str:
        """The whole value on one line."""
        return self.text or "; ".join(
            f"{part.label}: ({part.summary})" if part.parts else f"{part.label}: {part.text}"
            for part in self.parts
        )


@dataclass(frozen=True, kw_only=True)
class Change:
    source: str  # "input" or "subject"
    field: str
    old_value: Any
    new_value: Any
    label: str
    old: str
    new: str


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """A run's input and its copy of the subject, as they were at one time."""

    run: UUID
    number: int
    graph: Graph
    input: dict[str, Any]
    subject: Copy
    subject_type: str | None
    subject_id: str | None
    subject_name: str | None
    requester: str | None

    @classmethod
    def of(cls, run: Run, number: int | None = None) -> Self:
        then = run.past_values.get(number=number) if number and number < run.values_number else run
        return cls(
            run=run.id,
            number=number or run.values_number,
            graph=run.graph,
            input=then.input,
            subject=copy_in(then),
            subject_type=run.subject_type,
            subject_id=run.subject_id,
            subject_name=run.subject_name,
            requester=run.requester_username,
        )

    @property
    def title(self) -> str:
        return title_of(self.graph, self._variables)

    def title_of(self, node: str) -> str:
        """A node's title, unless that needs more than these values."""
        title = fill(self.graph.nodes[node].title, self._variables)
        return title if title and not PLACEHOLDER.search(title) else label_of(node)

    @cached_property
    def labelled(self) -> list[Value]:
        """The subject's fields, and then the input."""
        return [self.label(*each) for each in self._fields()]

    @property
    def plain(self) -> list[Value]:
        """Those that are short, and need no query."""
        return [
            self.label(source, name, value)
            for source, name, value in self._fields()
            if value not in (None, "") and not isinstance(value, list | dict)
            if source == "input" or _target(self._model_field(name), name) is None
        ]

    def label(self, source: str, name: str, value: Any) -> Value:
        if source == "input":
            return _declared(name, value, self.graph.header.input)
        field = self._model_field(name)
        if (target := _target(field, name)) and value is not None:
            value = _names(
                target, value if isinstance(value, list) else [value], self.subject.accounts
            )
            value = value[0] if len(value) == 1 else value
        choices = getattr(field, "flatchoices", ())
        value = next((str(label) for choice, label in choices if choice == value), value)
        shown = value_of(str(capfirst(getattr(field, "verbose_name", label_of(name)))), value)
        is_file = name in self.subject.files
        return replace(shown, file=SubjectFile(self.run, self.number, name)) if is_file else shown

    @property
    def _variables(self) -> dict[str, Any]:
        return {"input": self.input, "subject": self.subject.values, "requester": self.requester}

    def _fields(self) -> Iterator[tuple[str, str, Any]]:
        for source, values in (("subject", self.subject.values), ("input", self.input)):
            yield from ((source, name, value) for name, value in (values or {}).items())

    def _model_field(self, name: str) -> Any:
        try:
            return apps.get_model(self.subject_type or "")._meta.get_field(name)
        except (LookupError, FieldDoesNotExist):  # a property, or a model that has since changed
            return None


def changes_between(old: Snapshot, new: Snapshot) -> list[Change]:
    found = differences("input", Copy(old.input), Copy(new.input))
    found += differences("subject", old.subject, new.subject)
    return [_change(each, old, new) for each in found]


def changes_in(values: Snapshot, changes: Iterable[Mapping[str, Any]]) -> list[Change]:
    """For the ``data["changes"]`` of a history entry."""
    unkeyed = replace(values, subject=Copy(None))
    return [_change(each, unkeyed, unkeyed) for each in changes]


def _change(difference: Mapping[str, Any], old: Snapshot, new: Snapshot) -> Change:
    source, name = difference["source"], difference["field"]
    before = old.label(source, name, difference["old"])
    after = new.label(source, name, difference["new"])
    # Such as a file with other content, or another user of the same name.
    is_replaced = after.summary == before.summary
    return Change(
        source=source,
        field=name,
        old_value=difference["old"],
        new_value=difference["new"],
        label=after.label,
        old=before.summary,
        new=_("%s (replaced)") % after.summary if is_replaced else after.summary,
    )


def decision_fields(graph: Graph, node: str, data: Mapping[str, Any] | None) -> list[Value]:
    """What a person filled in. ``node`` is the ``node`` of a wait or a history entry."""
    asking = graph.asking[node_of(node)]
    return labelled(data, {**asking.rejection_fields, **asking.fields})


def labelled(
    data: Mapping[str, Any] | None, fields: Mapping[str, FormField] | None = None
) -> list[Value]:
    return [_declared(name, value, fields) for name, value in (data or {}).items()]


def value_of(label: str, value: Any) -> Value:
    """Any stored value, such as a step's result."""
    if isinstance(value, StoredFile):
        return Value(label, f"{value.name} ({filesizeformat(value.size)})", file=value)
    if isinstance(value, Mapping) and value:
        return Value(label, parts=tuple(labelled(value)))
    if isinstance(value, list) and value:
        parts = tuple(value_of(str(place), each) for place, each in enumerate(value, 1))
        # On one line, a comma inside an item would look like two items.
        if any(part.parts or part.file or "," in part.text for part in parts):
            return Value(label, parts=parts)
        return Value(label, ", ".join(part.text for part in parts))
    return Value(label, text_of(value))


def text_of(value: Any) -> str:
    """One value that is not nested."""
    if value is None or value in ("", [], {}):
        return NOTHING
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    if isinstance(value, Decimal | float):  # whole numbers are often years or references
        return formats.number_format(value, use_l10n=True, force_grouping=True)
    if isinstance(value, datetime):
        local = value
        with suppress(OverflowError):  # datetime.max, for "never", has no local time in the east
            local = timezone.localtime(value) if timezone.is_aware(value) else value
        return f"{formats.date_format(local, 'DATETIME_FORMAT')} {local:%Z}".strip()
    if isinstance(value, date):
        return formats.date_format(value)
    return formats.time_format(value) if isinstance(value, time) else str(value)


def lines(values: Iterable[Value], indent: str = "") -> Iterator[str]:
    """For plain text. A value's own lines are indented, so that none can pass for a label."""
    for value in values:
        yield indent + f"\n{indent}    ".join(f"{value.label}: {value.text}".rstrip().splitlines())
        yield from lines(value.parts, f"{indent}  ")


def _declared(name: str, value: Any, fields: Mapping[str, FormField] | None) -> Value:
    field = (fields or {}).get(name)
    is_url = bool(value and field and field.type == "url")
    return replace(value_of(label_of(name, field), value), is_url=is_url)


def _target(field: Any, name: str) -> type[Model] | None:
    """The model whose rows this value names. ``manager_id`` is only a number."""
    return field.related_model if field and field.name == name else None


def _names(model: type[Model], shown: list[Any], accounts: Mapping[str, str]) -> list[str]:
    """The copy shows usernames for users, and primary keys for the rest."""
    is_users = issubclass(model, get_user_model())
    keys = [accounts.get(each) if is_users else each for each in shown]
    names = {}
    with suppress(ValueError, ValidationError):  # the relation has been pointed elsewhere
        rows = model._base_manager.filter(pk__in=keys)
        names = {str(row.pk): persons.name_of(row) if is_users else str(row) for row in rows}
    return [names.get(str(key), str(each)) for key, each in zip(keys, shown, strict=True)]
