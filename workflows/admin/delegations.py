"""Each person's own out-of-office delegations."""

from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from workflows import clock
from workflows.admin.approvals import first_workflows
from workflows.admin.base import PersonalAdmin
from workflows.authoring.fields import label_of
from workflows.engine.commands.approvers import delegate
from workflows.exceptions import WorkflowError
from workflows.models import Definition, Delegation
from workflows.pages.forms import PageForm
from workflows.people import permissions, persons
from workflows.people.directory import find_account
from workflows.reading.visibility import Viewer


class DelegationForm(PageForm):
    # Typed, not chosen: a list would show every account to every member of staff.
    to = forms.CharField(
        label=gettext_lazy("Who decides for you"),
        help_text=gettext_lazy("Their username or mail address."),
    )
    starts = forms.DateField(
        label=gettext_lazy("First day"),
        help_text=gettext_lazy("Leave it empty to start now."),
        required=False,
        widget=forms.DateInput({"type": "date"}),
    )
    ends = forms.DateField(
        label=gettext_lazy("Last day"),
        help_text=gettext_lazy("Leave it empty to go on until you end it."),
        required=False,
        widget=forms.DateInput({"type": "date"}),
    )
    workflow = forms.ChoiceField(label=gettext_lazy("Workflow"), required=False)

    def __init__(self, user: Any, data: Any) -> None:
        super().__init__(data)
        if permissions.holds(user, "view_definition"):
            names = set(Definition.objects.values_list("name", flat=True))
        else:
            names = set(first_workflows(Viewer(user).ties.waits()).rows)
        choices = [("", _("All workflows")), *((name, label_of(name)) for name in sorted(names))]
        self.fields["workflow"].choices = choices  # type: ignore[attr-defined]

    def clean_to(self) -> Any:
        if found := find_account(self.cleaned_data["to"]):
            return found
        raise forms.ValidationError(_("No single account has this username or mail address."))

    def clean_starts(self) -> datetime | None:
        return _midnight(self.cleaned_data["starts"])

    def clean_ends(self) -> datetime | None:
        ends = _midnight(self.cleaned_data["ends"], days=1)
        if ends and ends <= clock.now():
            raise forms.ValidationError(_("This day has passed."))
        return ends


class DelegationAdmin(PersonalAdmin):
    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # There is no delete page. The admin asks this before it deletes a user with their rows.
        return True

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        user: Any = request.user
        unended = Delegation.objects.unended(clock.now())
        mine = unended.filter(user=user).select_related("to").order_by("starts")
        if "end" in request.POST:
            for each in mine:
                if str(each.pk) == request.POST["end"]:
                    each.delete()
                    self.message_user(request, _("The delegation has ended."), messages.SUCCESS)
            return redirect(request.path)
        form, error = DelegationForm(user, request.POST or None), None
        if request.method == "POST":
            try:
                made = delegate(user, **form.require_valid())
            except WorkflowError as refused:
                error = refused
            else:
                done = _("%s can decide for you on those days.") % persons.name_of(made.to)
                self.message_user(request, done, messages.SUCCESS)
                return redirect(request.path)
        theirs = unended.filter(to=user).select_related("user").order_by("starts")
        context = {
            "title": _("Out of office"),
            "mine": [(each, persons.name_of(each.to)) for each in mine],
            "theirs": [(each, persons.name_of(each.user)) for each in theirs],
            "form": form,
            "error": error,
        }
        status = error.status if error else 200
        return self.render(request, "workflows/admin/delegations.html", context, status)


def _midnight(day: date | None, days: int = 0) -> datetime | None:
    """In the viewer's time zone."""
    if day is None:
        return None
    try:
        moment = timezone.make_aware(datetime.combine(day, time()) + timedelta(days=days))
        return clock.storable(moment.astimezone(timezone.get_default_timezone()))
    except OverflowError:
        raise forms.ValidationError(_("This day is too far away.")) from None
