from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from django import forms
from django.core.serializers.json import DjangoJSONEncoder
from django.http import QueryDict
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from workflows.authoring.fields import form_fields
from workflows.exceptions import InvalidInput
from workflows.graph import limits
from workflows.graph.schema import FieldType, FormField

_TYPES: dict[type, FieldType] = {
    str: "text",
    bool: "boolean",
    int: "integer",
    float: "decimal",
    Decimal: "decimal",
    date: "date",
    datetime: "datetime",
}


class PageForm(forms.Form):
    template_name = "workflows/parts/form.html"

    def require_valid(self) -> dict[str, Any]:
        """The cleaned data. Raises ``InvalidInput``, like the commands that it is meant for."""
        if not self.is_valid():
            raise InvalidInput(str(_("Nothing was saved. Correct the marked fields.")))
        return self.cleaned_data


class DeclaredForm(PageForm):
    """The fields that a workflow declares: a decision's, or the input's."""

    prefix = "field"

    def __init__(
        self,
        declared: Mapping[str, FormField] | None,
        values: Mapping[str, Any] | None,
        data: QueryDict | None = None,
    ) -> None:
        super().__init__(data, initial={k: v for k, v in (values or {}).items() if v is not None})
        if declared is None:  # any object is allowed, so offer the values that it has
            declared = {
                name: FormField(type=_TYPES.get(type(value), "json"), required=False)
                for name, value in (values or {}).items()
            }
        self.fields = form_fields(declared)
        for name, field in self.fields.items():
            if isinstance(field, forms.JSONField):
                field.encoder = DjangoJSONEncoder
            elif isinstance(field, forms.DateTimeField):
                zone = _("Time zone: %s.") % timezone.get_current_timezone_name()
                field.help_text = format_html("{} {}", field.help_text, zone)
            elif declared[name].type == "text" and _is_long(str(self.initial.get(name, ""))):
                field.widget = forms.Textarea({"rows": 6})

    def clean(self) -> dict[str, Any]:
        # A widget drops seconds, types and line endings. What was not edited stays as it was.
        for name in self.cleaned_data.keys() & self.initial.keys():
            field, typed = self.fields[name], str(self[name].data or "")
            shown = field.widget.format_value(field.prepare_value(self.initial[name]))
            if isinstance(shown, str) and shown.splitlines() == typed.splitlines():
                self.cleaned_data[name] = self.initial[name]
        return self.cleaned_data


class CommentForm(PageForm):
    comment = forms.CharField(
        label=_("Comment"),
        required=False,
        max_length=limits.COMMENT,
        widget=forms.Textarea({"rows": 2}),
    )

    def insist(self, message: str) -> None:
        if self.is_valid() and not self.cleaned_data["comment"]:
            self.add_error("comment", message)


class ReassignForm(PageForm):
    approvers = forms.CharField(
        label=_("New approvers"),
        help_text=_("Separate them with commas: ana, group:Legal, email:counsel@example.com"),
    )
    reason = forms.CharField(label=_("Reason"), required=False, max_length=limits.COMMENT)

    def clean_approvers(self) -> list[str]:
        return [each.strip() for each in self.cleaned_data["approvers"].split(",")]


def _is_long(text: str) -> bool:
    return len(text) > 60 or "\n" in text
