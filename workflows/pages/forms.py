"""The forms of the pages outside the admin, which the admin's decision page shares."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from workflows.authoring.fields import FieldsForm
from workflows.exceptions import InvalidInput
from workflows.graph import limits


class PageForm(forms.Form):
    template_name = "workflows/parts/form.html"

    def require_valid(self) -> dict[str, Any]:
        """The cleaned data. Raises ``InvalidInput``, like the commands that it is meant for."""
        if not self.is_valid():
            raise InvalidInput(str(_("Nothing was saved. Correct the marked fields.")))
        return self.cleaned_data


class DeclaredForm(PageForm, FieldsForm):
    prefix = "field"


class RejectionForm(DeclaredForm):
    prefix = "rejection"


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
        help_text=_("Separate them with commas: ana, Legal, email:counsel@example.com"),
    )
    reason = forms.CharField(label=_("Reason"), required=False, max_length=limits.COMMENT)

    def clean_approvers(self) -> list[str]:
        return [each.strip() for each in self.cleaned_data["approvers"].split(",")]


class AddApproverForm(PageForm):
    prefix = "add"

    person = forms.CharField(label=_("Who"), help_text=_("A username or a mail address."))
    comment = forms.CharField(label=_("Reason"), required=False, max_length=limits.COMMENT)
