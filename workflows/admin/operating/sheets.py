"""The forms that several pages use."""

import uuid
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django import forms
from django.http import HttpRequest, QueryDict
from django.utils.translation import gettext_lazy as _

from workflows.authoring.fields import form_fields
from workflows.graph import documents, limits
from workflows.graph.structure import Graph


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def once() -> forms.Field:
    """The same for every submission of one form, so that a double click acts once."""
    return forms.UUIDField(initial=uuid.uuid4, widget=forms.HiddenInput)


class DataField(forms.CharField):
    """Any value that can be stored. Fractions are read as decimals, so money stays exact."""

    def __init__(self, **options: Any) -> None:
        widget = forms.Textarea({"rows": 5, "class": "wf-code", "spellcheck": "false"})
        defaults = {"help_text": _("As JSON or YAML."), "required": False, "strip": False}
        super().__init__(widget=widget, **{**defaults, **options})

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return documents.read(text, limit=limits.VALUE_BYTES).data if text.strip() else None
        except documents.Unreadable as error:
            place = {"line": error.line or 1, "problem": error}
            raise forms.ValidationError(_("Line %(line)s: %(problem)s") % place) from None


class Sheet(forms.Form):
    def __init__(self, request: HttpRequest, **options: Any) -> None:
        super().__init__(posted(request), label_suffix="", **options)


class ReasonSheet(Sheet):
    reason = forms.CharField(
        label=_("Reason"),
        help_text=_("Kept in the run's history, with your name."),
        required=False,
        max_length=limits.COMMENT,
        widget=forms.Textarea({"rows": 2}),
    )


class InputSheet(Sheet):
    """A run's input: the declared fields, or if there are none, one box for all of it."""

    def __init__(
        self, request: HttpRequest, graph: Graph, before: Mapping[str, Any] | None = None
    ) -> None:
        self.declared, self.before = graph.header.input, dict(before or {})
        super().__init__(request, prefix="input")
        if self.declared is None:
            initial = documents.dump(self.before) if self.before else ""
            self.fields["all"] = DataField(label=_("Input"), initial=initial)
            return
        self.fields.update(form_fields(self.declared))
        self.initial = self.before
        for name, value in self.before.items():
            if isinstance(value, str) and "\n" in value and self.declared[name].type == "text":
                self.fields[name].widget = forms.Textarea({"rows": 4})

    @property
    def input(self) -> Any:
        """What was not edited stays exactly as it was, even where a form shows less of it."""
        kept = {name for name in self.fields if self.before and self._is_untouched(name)}
        if self.declared is None:
            return self.before if kept else self.cleaned_data["all"]
        return {**self.cleaned_data, **{name: self.before[name] for name in kept}}

    def _is_untouched(self, name: str) -> bool:
        bound = self[name]
        shown = bound.field.prepare_value(bound.initial)
        if isinstance(shown, datetime):
            shown = bound.field.widget.format_value(shown)
        return str(shown).splitlines() == str(bound.data).splitlines()
