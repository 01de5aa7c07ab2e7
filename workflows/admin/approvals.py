"""The inbox, and deciding from it. It needs no permission: the approvals rule says who acts.

No query here counts or sorts more than it must, since an inbox may hold 100,000 requests.
"""

from datetime import timedelta
from functools import wraps
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.admin import AdminSite
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from workflows import clock
from workflows.admin.base import PersonalAdmin, extend
from workflows.approvals.inbox_pages import NEWEST_FIRST
from workflows.approvals.rule import inbox
from workflows.authoring.fields import label_of
from workflows.db.bounds import Bounded, Count, up_to
from workflows.engine.commands.decisions import vote_many
from workflows.engine.commands.start import bounded
from workflows.engine.core import locks
from workflows.exceptions import InvalidInput, WorkflowError
from workflows.models import Wait
from workflows.models.approvals import Verdict
from workflows.models.waits import BY_DUE
from workflows.pages.decision import VOTES, Ballot, DecisionPage
from workflows.pages.forms import CommentForm
from workflows.reading import requests
from workflows.reading.visibility import Viewer
from workflows.reading.waits import (
    WaitView,
    latest_votes_first,
    own_views,
    searching,
    wait_view,
)

PAGE = 50
MOST_COUNTED = 99
_SOON = timedelta(days=1)
_SEARCHED = ("title", "run__workflow", "run__requester_name", "run__subject_name")
_ORDERS: dict[str, tuple[Any, ...]] = {"newest": NEWEST_FIRST, "deadline": BY_DUE}

_ACTIONS = {"approve": Verdict.APPROVED, "reject": Verdict.REJECTED}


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
            ("deadline", gettext_lazy("By due date")),
        ],
    )
    page = forms.IntegerField(required=False, min_value=1, max_value=1_000_000)


def count_of(waits: QuerySet[Wait]) -> Count:
    return first_workflows(waits).counted()


def first_workflows(waits: QuerySet[Wait]) -> Bounded:
    """The workflow of each wait, as far as we count."""
    return up_to(MOST_COUNTED, waits.values_list("run__workflow", flat=True))


class InboxPage:
    def __init__(self, user: Any, query: QueryDict) -> None:
        self.viewer, self.form = Viewer(user), SearchForm(query)
        self.form.is_valid()  # a value that is not valid is left out, and so ignored
        self.asked = self.form.cleaned_data
        self.decided = bool(self.asked.get("show"))

    def context(self) -> dict[str, Any]:
        waiting = inbox(self.viewer.person)
        listed = latest_votes_first(self.viewer) if self.decided else waiting
        first = first_workflows(listed)
        names = sorted({*first.rows, self.asked.get("workflow", "")} - {""})
        choices = [("", _("All workflows")), *((name, label_of(name)) for name in names)]
        self.form.fields["workflow"].widget = forms.Select(choices=choices)
        page = self.asked.get("page") or 1
        found, has_more = up_to(PAGE, self._narrow(listed)[(page - 1) * PAGE :])
        return {
            "title": _("My approvals"),
            "decided": self.decided,
            "count": count_of(waiting) if self.decided else first.counted(),
            "search": self.form,
            "narrowed": self.asked.get("q") or self.asked.get("workflow") or page > 1,
            "rows": list(map(self._row, found, own_views(self.viewer, found))),
            "previous_page": page - 1,
            "next_page": page + 1 if has_more else None,
            "comment_form": CommentForm(),
        }

    def _narrow(self, waits: QuerySet[Wait]) -> QuerySet[Wait]:
        waits = waits.filter(searching(self.viewer, self.asked.get("q", ""), _SEARCHED))
        if workflow := self.asked.get("workflow"):
            waits = waits.filter(run__workflow=workflow)
        if order := self.asked.get("order"):
            waits = waits.order_by(*_ORDERS[order])
        # Joined, every run would be read before the sort.
        return waits.prefetch_related("run")

    def _row(self, wait: Any, view: WaitView) -> dict[str, Any]:
        if self.decided:
            return {"wait": view, "verdict": Verdict(wait.verdict), "voted_at": wait.voted_at}
        return {
            "wait": view,
            "question": requests.question(wait.run, wait),
            "urgent": wait.wanted_by and wait.wanted_by <= clock.now() + _SOON,
        }


def _decide_ticked(user: Any, posted: QueryDict) -> dict[str, Any]:
    """The context of the outcomes page. Raises ``InvalidInput`` if nothing could be tried."""
    ids = bounded(dict.fromkeys(map(locks.id_of, posted.getlist("selected"))))
    action = posted.get("action", "")
    if not ids or action not in _ACTIONS:
        raise InvalidInput(_("Tick the requests first, then approve or reject them."))
    verdict, seen = _ACTIONS[action], {key: posted.get(f"seen-{key}") for key in ids}
    # A refusal says who closed a request, so only those that this user may see are tried.
    viewer = Viewer(user)
    found = viewer.find_requests([key for key in ids if key])
    waits = Wait.objects.requests().filter(id__in=found).select_related("run").in_bulk()
    outcomes = vote_many(waits, verdict, user=user, comment=posted.get("comment", ""), seen=seen)
    refusals = {each.wait_id: _reason(each.error) for each in outcomes}
    sights = {each.run: each for each in viewer.sights({wait.run for wait in waits.values()})}
    views = {key: wait_view(sights[wait.run], wait) for key, wait in waits.items()}
    missing = _("There is no such request.")
    rows = [{"wait": key and views.get(key), "refusal": refusals.get(key, missing)} for key in ids]
    rows.sort(key=lambda row: not row["refusal"])
    counts = {"done": sum(each.ok for each in outcomes), "all": len(ids)}
    titles = {
        "approve": _("Approved %(done)d of %(all)d"),
        "reject": _("Rejected %(done)d of %(all)d"),
    }
    return {"title": titles[action] % counts, "rows": rows, "verdict": verdict}


def _reason(error: WorkflowError | None) -> str | None:
    if isinstance(error, InvalidInput) and error.fields:
        return _("It has fields to fill in. Open it to decide it.")
    return str(error) if error else None


class ApprovalAdmin(PersonalAdmin):
    def get_urls(self) -> list[URLPattern]:
        decision = self.admin_site.admin_view(self.decision_view)
        change = path("<str:object_id>/change/", decision, name="workflows_approval_change")
        return [*super().get_urls(), change]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.method != "POST":
            context = InboxPage(request.user, request.GET).context()
            return self.render(request, "workflows/admin/inbox.html", context)
        try:
            context = _decide_ticked(request.user, request.POST)
        except WorkflowError as error:
            self.message_user(request, str(error), messages.ERROR)
            return redirect(request.get_full_path())
        return self.render(request, "workflows/admin/outcomes.html", context)

    def decision_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        page = DecisionPage(request.user, object_id, request.POST, request.FILES)
        if request.method == "POST" and (done := page.submit()):
            return self._onward(request, page.ballot, done)
        context = page.context()
        if newer := context["newer"]:
            context["following"] = self.url("approval_change", newer.id)
        status = page.error.status if page.error else 200
        return self.render(request, "workflows/admin/decision.html", context, status)

    def _onward(self, request: HttpRequest, ballot: Ballot, done: str) -> HttpResponse:
        target = request.path
        if ballot.action not in ("comment", "claim", "add_approver"):
            target = self.url("approval_changelist")
        if ballot.action in VOTES and (following := inbox(request.user).only("id").first()):
            target = self.url("approval_change", following.id)
            done = _("%s Here is your next request.") % done
        self.message_user(request, done, messages.SUCCESS)
        return redirect(target)


def add_count_to_home(site: AdminSite) -> None:
    """Wraps the view. An ``admin/index.html`` of ours would depend on the order of the apps,
    and would displace the host's own."""
    index = site.index

    @wraps(index)
    def with_count(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        context = {"workflows_count": count_of(inbox(request.user))}
        return extend(index(request, *args, **kwargs), "workflows/admin/home.html", context)

    site.index = with_count  # type: ignore[method-assign, assignment]
