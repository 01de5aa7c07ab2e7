"""Declared fields as Django form fields: one validation for pages, REST and Python."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.core.files import File
from django.core.serializers.json import DjangoJSONEncoder
from django.core.validators import MaxValueValidator, MinValueValidator
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from workflows import conf
from workflows.authoring.uploads import NO_STORAGE, Uploads
from workflows.authoring.widgets import FileField, UserField
from workflows.exceptions import InvalidInput, Problem
from workflows.graph import limits
from workflows.graph.references import Account, StoredFile
from workflows.graph.schema import FieldType, FormField
from workflows.graph.spelling import suggest
from workflows.graph.values import vet

_TEXT = ("text", "email", "url")
_ORDERED = ("integer", "decimal", "date", "datetime")
_ACCEPTS: dict[str, Any] = {
    "integer": int | float | Decimal,
    "decimal": int | float | Decimal,
    "boolean": bool,
    "date": date,
    "datetime": date,
    "user": Account,
}
_TYPES: dict[type, FieldType] = {
    str: "text",
    bool: "boolean",
    int: "integer",
    float: "decimal",
    Decimal: "decimal",
    date: "date",
    datetime: "datetime",
}


class _BooleanField(forms.TypedChoiceField):
    """Asks for yes or no. A required checkbox could only ever say yes."""

    def __init__(self, **options: Any) -> None:
        choices = [("", "—"), ("true", _("Yes")), ("false", _("No"))]
        super().__init__(choices=choices, coerce="true".__eq__, empty_value=None, **options)

    def prepare_value(self, value: Any) -> Any:
        return None if value is None else str(value).lower()

    def to_python(self, value: Any) -> Any:
        return super().to_python(self.prepare_value(value))


class _DateTimeField(forms.DateTimeField):
    def prepare_value(self, value: Any) -> Any:
        try:
            return super().prepare_value(value)
        except OverflowError:  # datetime.max, for "never", has no local time in the east
            return value.replace(tzinfo=None)


class _LinesField(forms.CharField):
    def to_python(self, value: Any) -> str:
        text = (super().to_python(value) or "").replace("\r\n", "\n")  # which browsers send
        return text if text.strip() else ""


class _ChoicesField(forms.MultipleChoiceField):
    def to_python(self, value: Any) -> list[str]:
        return list(
            dict.fromkeys(super().to_python([value] if isinstance(value, str) else value) or ())
        )


def label_of(name: str, field: FormField | None = None) -> str:
    return (field and field.label) or str(capfirst(name.replace("_", " ")))


def form_field(name: str, field: FormField) -> forms.Field:
    options: dict[str, Any] = {
        "label": label_of(name, field),
        # Django's templates treat help text as markup.
        "help_text": escape(field.help),
        "required": field.required and field.default is None,
        "initial": field.default,
    }
    if field.type in _TEXT:
        options |= {"min_length": field.min, "max_length": field.max}
    made = _make(field, options)
    for bound, validator in ((field.min, MinValueValidator), (field.max, MaxValueValidator)):
        if bound is not None and field.type in _ORDERED:
            made.validators.append(validator(made.to_python(bound)))
    return made


def _make(field: FormField, options: dict[str, Any]) -> forms.Field:
    # Dates are ISO only: whether 01/02 is in January must not depend on a locale.
    match field.type:
        case "date":
            widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")
            return forms.DateField(input_formats=["%Y-%m-%d"], widget=widget, **options)
        case "datetime":
            picker = forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M")
            return _DateTimeField(input_formats=["%Y-%m-%d %H:%M"], widget=picker, **options)
        case "file":
            return FileField(field, **options)
        case "user":
            return UserField(field, **options)
        case "text" if field.multiline:
            return _LinesField(strip=False, widget=forms.Textarea({"rows": 6}), **options)
        case "choice" if field.multiple:
            boxes = forms.CheckboxSelectMultiple
            return _ChoicesField(choices=[(c, c) for c in field.choices], widget=boxes, **options)
        case "choice":
            choices = [("", "—"), *((each, each) for each in field.choices)]
            return forms.ChoiceField(choices=choices, **options)
        case "url":
            return forms.URLField(assume_scheme="https", **options)
    kinds: dict[str, type[forms.Field]] = {
        "text": forms.CharField,
        "email": forms.EmailField,
        "integer": forms.IntegerField,
        "decimal": forms.DecimalField,
        "boolean": _BooleanField,
        "json": forms.JSONField,
    }
    return kinds[field.type](**options)


class FieldsForm(forms.Form):
    """The fields that a workflow declares: a decision's, or the input's."""

    def __init__(
        self,
        declared: Mapping[str, FormField] | None,
        values: Mapping[str, Any] | None,
        data: Mapping[str, Any] | None = None,
        files: Any = None,
    ) -> None:
        initial = {name: value for name, value in (values or {}).items() if value is not None}
        super().__init__(data, files if data is not None or files else None, initial=initial)
        if declared is None:  # any object is allowed, so offer the values that it has
            declared = {
                name: FormField(type=_TYPES.get(type(value), "json"), required=False)
                for name, value in (values or {}).items()
            }
        self.fields = {name: form_field(name, field) for name, field in declared.items()}
        for name, field in self.fields.items():
            if isinstance(field, forms.JSONField):
                field.encoder = DjangoJSONEncoder
            elif isinstance(field, FileField):
                field.offer(self.initial.get(name))
            elif isinstance(field, UserField) and name in initial:
                initial[name] = field.as_named_now(initial[name])
            elif isinstance(field, forms.DateTimeField):
                zone = _("Time zone: %s.") % timezone.get_current_timezone_name()
                field.help_text = format_html("{} {}", field.help_text, zone)
            elif declared[name].type == "text" and _is_long(str(self.initial.get(name, ""))):
                field.widget = forms.Textarea({"rows": 6})

    def clean(self) -> dict[str, Any]:
        # A widget drops seconds, types and line endings. What was not edited stays as it was.
        for name in self.cleaned_data.keys() & self.initial.keys():
            field, typed = self.fields[name], str(self[name].data or "")
            if isinstance(field, FileField):
                continue
            shown = field.widget.format_value(field.prepare_value(self.initial[name]))
            if isinstance(shown, str) and shown.splitlines() == typed.splitlines():
                self.cleaned_data[name] = self.initial[name]
        return self.cleaned_data


def _is_long(text: str) -> bool:
    return len(text) > 60 or "\n" in text


def has_uploads(data: Any) -> bool:
    values = data.values() if isinstance(data, Mapping) else ()
    return any(isinstance(each, File) for value in values for each in _listed(value))


def clean(
    fields: Mapping[str, FormField] | None, data: Any, what: str, uploads: Uploads | None = None
) -> dict[str, Any]:
    """Typed values for the declared fields; with none declared, any JSON object.

    Without ``uploads``, the values come from the run itself, and so do their files.
    Raises ``InvalidInput``, naming each field at fault.
    """
    files = {}
    if fields and isinstance(data, Mapping):
        data = {name: _account(value) for name, value in data.items()}
        files = {name: data.pop(name, None) for name, f in fields.items() if f.type == "file"}
    data = {} if data is None else vet(data, what)
    if not isinstance(data, dict):
        raise InvalidInput(_("%(what)s must be an object of named values.") % {"what": what})
    if fields is None:
        return data
    cleaned: dict[str, Any] = {}
    errors = {
        name: [f"{_('There is no such field.')} {suggest(name, fields)}"]
        for name in [name for name in data if name not in fields][:20]
    }
    for name, field in fields.items():
        try:
            if field.type == "file":
                cleaned[name] = _clean_files(name, field, files.get(name), uploads)
            else:
                cleaned[name] = _clean(name, field, data.get(name))
        except ValidationError as error:
            errors[name] = error.messages
    if errors:
        faults = " ".join(f"{name}: {' '.join(messages)}" for name, messages in errors.items())
        message = _("%(what)s is not valid. %(faults)s") % {"what": what, "faults": faults}
        raise InvalidInput(message, fields=errors)
    return cleaned


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _account(value: Any) -> Any:
    is_user = isinstance(value, get_user_model())
    return Account(str(value.pk), str(value.get_username())) if is_user else value


def _clean_files(name: str, field: FormField, value: Any, uploads: Uploads | None) -> Any:
    given = [_file(each, uploads) for each in _listed(value)[: limits.FILES + 1]]
    form_field(name, field).clean(given)
    stored = [uploads.take(f) if uploads and isinstance(f, File) else f for f in given]
    return stored if field.multiple else next(iter(stored), None)


def _file(value: Any, uploads: Uploads | None) -> Any:
    if isinstance(value, File if uploads else StoredFile):
        return value
    named = vars(value) if isinstance(value, StoredFile) else value
    if uploads and isinstance(named, Mapping) and (found := uploads.find(named.get("id"))):
        return found
    raise ValidationError(_("Expected an upload, or a file that is already in this run."))


def _clean(name: str, field: FormField, value: Any) -> Any:
    if value is None or (value == "" and field.type not in _TEXT):
        value = field.default
    if field.type == "json" and value is not None:
        return value
    # A form field would turn a list, or true, into text without a word.
    if isinstance(value, Account) and field.type == "text":
        value = value.username
    for each in _listed(value) if field.multiple else [value]:
        accepted = isinstance(each, str | _ACCEPTS.get(field.type, str) | None)
        if not accepted or (isinstance(each, bool) and field.type != "boolean"):
            message = _("Expected %(type)s, but got %(other)s.")
            raise ValidationError(message % {"type": field.type, "other": type(each).__name__})
    return form_field(name, field).clean(value)


def problems(fields: Mapping[str, FormField], path: tuple[str, ...]) -> Iterator[Problem]:
    for name, field in fields.items():
        if field.type == "file" and not conf.option("STORAGE"):
            yield Problem((*path, name), NO_STORAGE)
        if (field.min, field.max) != (None, None) and field.type not in _TEXT + _ORDERED:
            yield Problem((*path, name), f"a {field.type} field has no `min` or `max`.")
            continue
        try:
            form_field(name, field)
        except (ValidationError, ValueError, TypeError, AttributeError):
            yield Problem((*path, name), f"`min` and `max` do not suit a {field.type} field.")
            continue
        try:
            if field.default is not None and field.type not in ("file", "user"):
                _clean(name, field, None)
        except ValidationError as error:
            yield Problem((*path, name, "default"), " ".join(error.messages))
