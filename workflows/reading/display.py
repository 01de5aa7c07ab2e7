"""What a run is about, as people read it: labels and names instead of keys and JSON.

Everything here is plain text in the active language and time zone. Escaping is the caller's job.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.core.exceptions import FieldDoesNotExist, ValidationError
from django.db.models import Max, Model
from django.utils import formats, timezone
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from workflows.approvals import earlier, people
from workflows.authoring.fields import label_of
from workflows.authoring.subjects import Copy, differences
from workflows.graph.schema import FormField
from workflows.models import Run, Wait
from workflows.models.history import HistoryKind
from workflows.models.nodes import node_of

NOTHING = "—"
_MOST_RESULTS = 20


@dataclass(frozen=True)
class Value:
    """A label with either ``text`` or, for nested data, ``parts``."""

    label: str
    text: str = ""
    parts: tuple["Value", ...] = ()
    is_url: bool = False  # declared, and so validated, as one

    @property
    def summary(self) -> str:
        """The whole value on one line."""
        return self.text or "; ".join(
            f"{part.label}: ({part.summary})" if part.parts else f"{part.label}: {part.text}"
            for part in self.parts
        )


@dataclass(frozen=True)
class Change:
    label: str
    old: str
    new: str


def values_of(run: Run, wait: Wait | None = None) -> list[Value]:
    """The run's subject fields and input: as they are now, or as this request showed them,
    after its item in a for_each."""
    run = as_asked(run, wait) if wait else run
    found = [_field_of_run(run, source, name, value) for source, name, value in _fields(run)]
    if wait is not None and wait.node != node_of(wait.node):
        found.insert(0, value_of(_("Item"), wait.item))
    return found


def glance(run: Run, wait: Wait) -> list[Value]:
    """The first few plain values of an open request, for a list. It makes no query."""
    found = [value_of(_("Item"), wait.item)] if wait.node != node_of(wait.node) else []
    found += [
        _field_of_run(run, source, name, value)
        for source, name, value in _fields(run)
        if value not in (None, "") and not isinstance(value, list | dict)
        if source == "input" or _target(_model_field(run, name), name) is None
    ]
    return found[:3]


def as_asked(run: Run, wait: Wait) -> Run:
    """The run with the input and subject that this request shows. Never save it."""
    return _with_values(run, wait.values_number)


def _with_values(run: Run, number: int) -> Run:
    if number >= run.values_number:
        return run
    then, past = copy(run), run.past_values.get(number=number)
    then.input = past.input
    then.subject_values = past.subject_values
    return then


def changes_of(run: Run, changes: Iterable[Mapping[str, Any]]) -> list[Change]:
    """For the ``data["changes"]`` of a history entry."""
    found = []
    for each in changes:
        old, new = (
            _field_of_run(run, each["source"], each["field"], each[side]) for side in ("old", "new")
        )
        # Such as a file with other content, or another user of the same name.
        now = _("%s (replaced)") % new.summary if new.summary == old.summary else new.summary
        found.append(Change(new.label, old.summary, now))
    return found


def stored_changes(run: Run, wait: Wait) -> list[dict[str, Any]]:
    """How this request's values differ from those of its node's last request, if a step's edit
    has had it asked again; and otherwise, how its round differs from the round before."""
    if wait.values_number == 1:
        return []
    older = earlier.others_in_round(run, wait).filter(values_number__lt=wait.values_number)
    if number := older.aggregate(last=Max("values_number"))["last"]:
        old, new = _with_values(run, number), as_asked(run, wait)
        return differences("subject", Copy(old.subject_values), Copy(new.subject_values))
    entries = run.history.filter(kind=HistoryKind.NEW_ROUND, round=wait.round)
    return [change for entry in entries for change in entry.data["changes"]]


def changes_before(run: Run, wait: Wait) -> list[Change]:
    return changes_of(run, stored_changes(run, wait))


def new_results(run: Run, wait: Wait) -> list[Value]:
    """What has been done again upstream, if that is why this request is asked again."""
    if earlier.follows_an_outer_change(run, wait):  # which its approvers may not see
        return [Value(_("The outer run"), _("Its values or its results have changed."))]
    records = earlier.redone_before(run, wait)[:_MOST_RESULTS]
    return [value_of(label_of(record.name), record.result) for record in records]


def decision_fields(run: Run, node: str, data: Mapping[str, Any] | None) -> list[Value]:
    """What an approver filled in. ``node`` is the ``node`` of a wait or a history entry."""
    return labelled(data, run.graph.approvals[node_of(node)].fields)


def labelled(
    data: Mapping[str, Any] | None, fields: Mapping[str, FormField] | None = None
) -> list[Value]:
    return [_declared(name, value, fields) for name, value in (data or {}).items()]


def value_of(label: str, value: Any) -> Value:
    """Any stored value, such as a step's result."""
    if isinstance(value, Mapping) and value:
        return Value(label, parts=tuple(labelled(value)))
    if isinstance(value, list) and value:
        parts = tuple(value_of(str(place), each) for place, each in enumerate(value, 1))
        # On one line, a comma inside an item would look like two items.
        if any(part.parts or "," in part.text for part in parts):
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


def _fields(run: Run) -> Iterator[tuple[str, str, Any]]:
    for source, values in (("subject", run.subject_values), ("input", run.input)):
        yield from ((source, name, value) for name, value in (values or {}).items())


def _declared(name: str, value: Any, fields: Mapping[str, FormField] | None) -> Value:
    field = (fields or {}).get(name)
    is_url = bool(value and field and field.type == "url")
    return replace(value_of(label_of(name, field), value), is_url=is_url)


def _field_of_run(run: Run, source: str, name: str, value: Any) -> Value:
    if source == "input":
        return _declared(name, value, run.graph.header.input)
    field = _model_field(run, name)
    if (target := _target(field, name)) and value is not None:
        value = _names(target, value if isinstance(value, list) else [value])
        value = value[0] if len(value) == 1 else value
    choices = getattr(field, "flatchoices", ())
    value = next((str(label) for choice, label in choices if choice == value), value)
    return value_of(str(capfirst(getattr(field, "verbose_name", label_of(name)))), value)


def _model_field(run: Run, name: str) -> Any:
    try:
        return apps.get_model(run.subject_type or "")._meta.get_field(name)
    except (LookupError, FieldDoesNotExist):  # a property, or a model that has since changed
        return None


def _target(field: Any, name: str) -> type[Model] | None:
    """The model whose rows this value names. ``manager_id`` is only a number."""
    return field.related_model if field and field.name == name else None


def _names(model: type[Model], keys: list[Any]) -> list[str]:
    """The copy holds usernames for users and primary keys for the rest."""
    users = get_user_model()
    column, name = (
        (users.USERNAME_FIELD, people.name_of) if issubclass(model, users) else ("pk", str)
    )
    names = {}
    with suppress(ValueError, ValidationError):  # the relation has been pointed elsewhere
        rows = model._base_manager.filter(**{f"{column}__in": keys})
        names = {str(getattr(row, column)): name(row) for row in rows}
    return [names.get(str(key), str(key)) for key in keys]
