from typing import TYPE_CHECKING, Any

from django import forms
from django.utils.translation import gettext_lazy as _

from project.office.models import Claim, Contract, Supplier

if TYPE_CHECKING:
    ModelForm = forms.ModelForm[Any]
else:
    ModelForm = forms.ModelForm


class SubmissionForm(ModelForm):
    workflow: str
    heading: Any


class ClaimForm(SubmissionForm):
    workflow, heading = "expense", _("Expense claim")

    class Meta:
        model = Claim
        fields = ["purpose", "amount", "category", "spent_on", "account"]
        widgets = {"spent_on": forms.DateInput({"type": "date"}, format="%Y-%m-%d")}


class ContractForm(SubmissionForm):
    workflow, heading = "contract", _("Contract review")

    class Meta:
        model = Contract
        fields = ["counterparty", "value", "terms"]
        widgets = {"terms": forms.Textarea({"rows": 5})}


class SupplierForm(SubmissionForm):
    workflow = "supplier"
    heading = _("Supplier onboarding")

    class Meta:
        model = Supplier
        fields = ["name", "account"]
