"""The rows of the inbox. No query here counts or sorts more than it must: there may be 100,000."""

from datetime import timedelta
from typing import Any

from django import forms
from django.db.models import F, OuterRef, QuerySet, Subquery
from django.http import QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from workflows import clock
from workflows.admin.operating.lists import matching
from workflows.approvals import people, seen
from workflows.approvals.inbox import decided_by, inbox
from workflows.authoring.fields import label_of
from workflows.models import Decision, Wait
from workflows.models.approvals import Verdict
from workflows.pages.forms import CommentForm
from workflows.reading import display

PAGE = 50
COUNTED = 99  # much further, and PostgreSQL would rather sort the whole inbox than walk an index
_SOON = timedelta(days=1)
_SEARCHED = ("title", "run__title", "run__workflow", "run__requester_name", "run__subject_name")
_ORDERS: dict[str, tuple[Any, ...]] = {
    "newest": ("-opened_at", "-id"),
    "deadline": (F("deadline").asc(nulls_last=True), "opened_at", "id"),
}


class SearchForm(forms.Form):
    show = forms.ChoiceField(choices=[("decided", "")], required=False, widget=forms.HiddenInput)
    q = forms.CharField(label=gettext_lazy("Search"), required=False, max_length=200)
    workflow = forms.CharField(label=gettext_lazy("Workflow"), required=False, widget=forms.Select)
    order = forms.ChoiceField(
        label=gettext_lazy("Order"),
        required=False,
        choices=[
            ("", gettext_lazy("Oldest first")),
            ("newest", gettext_lazy("Newest first")),
            ("deadline", gettext_lazy("By deadline")),
        ],
    )
    page = forms.IntegerField(required=False, min_value=1, max_value=1_000_000)


def count_of(waits: QuerySet[Wait]) -> int:
    """Up to one more than we show. Read in order, so that the database walks its index."""
    return len(waits.values_list("status")[: COUNTED + 1])


def count_label(count: int) -> str:
    return f"{COUNTED}+" if count > COUNTED else str(count)


def first_workflows(waits: QuerySet[Wait]) -> list[str]:
    """The workflow of each wait, up to one more than we count."""
    return list(waits.values_list("run__workflow", flat=True)[: COUNTED + 1])


class InboxPage:
    def __init__(self, user: Any, query: QueryDict) -> None:
        self.user, self.form = user, SearchForm(query)
        self.form.is_valid()  # a value that is not valid is left out, and so ignored
        self.asked = self.form.cleaned_data
        self.decided = bool(self.asked.get("show"))

    def context(self) -> dict[str, Any]:
        waiting = inbox(self.user)
        waits = self._decided() if self.decided else waiting
        workflows = first_workflows(waits)
        count = count_of(waiting) if self.decided else len(workflows)
        names = sorted({*workflows, self.asked.get("workflow", "")} - {""})
        choices = [("", _("All workflows")), *((name, label_of(name)) for name in names)]
        self.form.fields["workflow"].widget = forms.Select(choices=choices)
        page = self.asked.get("page") or 1
        found = list(self._narrow(waits)[(page - 1) * PAGE : page * PAGE + 1])
        return {
            "title": _("My approvals"),
            "decided": self.decided,
            "count": count_label(count),
            "search": self.form,
            "narrowed": self.asked.get("q") or self.asked.get("workflow") or page > 1,
            "rows": [self._row(wait) for wait in found[:PAGE]],
            "previous_page": page - 1,
            "next_page": page + 1 if found[PAGE:] else None,
            "comment_form": CommentForm(),
        }

    def _decided(self) -> QuerySet[Wait]:
        mine = Decision.objects.filter(wait=OuterRef("id"), actor=people.key_of(self.user))
        waits = decided_by(self.user).annotate(
            verdict=Subquery(mine.values("verdict")), voted_at=Subquery(mine.values("at"))
        )
        return waits.order_by("-voted_at", "id")

    def _narrow(self, waits: QuerySet[Wait]) -> QuerySet[Wait]:
        waits = waits.filter(matching(self.asked.get("q", ""), _SEARCHED))
        if workflow := self.asked.get("workflow"):
            waits = waits.filter(run__workflow=workflow)
        if order := self.asked.get("order"):
            waits = waits.order_by(*_ORDERS[order])
        # Joined, every run would be read before the sort.
        return waits.prefetch_related("run")

    def _row(self, wait: Any) -> dict[str, Any]:
        if self.decided:
            return {"wait": wait, "verdict": Verdict(wait.verdict).label}
        return {
            "wait": wait,
            "glance": display.glance(wait.run, wait),
            "seen": seen.fingerprint(wait),
            "urgent": wait.is_late(clock.now() + _SOON),
        }
