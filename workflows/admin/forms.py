"""The forms that several pages use."""

import uuid
from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import HttpRequest, QueryDict
from django.utils.translation import gettext_lazy as _

from workflows.graph import documents, limits
from workflows.graph.structure import Graph
from workflows.pages.forms import DeclaredForm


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


class OperatorForm(forms.Form):
    def __init__(self, request: HttpRequest, **options: Any) -> None:
        super().__init__(posted(request), label_suffix="", **options)


class ReasonForm(OperatorForm):
    reason = forms.CharField(
        label=_("Reason"),
        help_text=_("Kept in the run's history, with your name."),
        required=False,
        max_length=limits.COMMENT,
        widget=forms.Textarea({"rows": 2}),
    )


class InputForm(DeclaredForm):
    """A run's input: the declared fields, or if there are none, one box for all of it."""

    prefix = "input"

    def __init__(
        self, request: HttpRequest, graph: Graph, before: Mapping[str, Any] | None = None
    ) -> None:
        self.is_free, self.before = graph.header.input is None, before
        super().__init__(
            graph.header.input or {},
            None if self.is_free else before,
            posted(request),
            request.FILES,
        )
        self.label_suffix = ""
        if self.is_free:
            initial = documents.dump(before) if before else ""
            self.fields["all"] = DataField(label=_("Input"), initial=initial)

    @property
    def input(self) -> Any:
        if not self.is_free:
            return self.cleaned_data
        box = self["all"]  # YAML loses some types, so unedited text stands for what it showed
        unedited = box.initial.splitlines() == (box.data or "").splitlines()
        return self.before if self.before and unedited else self.cleaned_data["all"]
