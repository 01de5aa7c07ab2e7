"""The inbox and the decision page. They need no permission: the approvals rule says who acts."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.translation import gettext as _

from workflows.admin import bulk
from workflows.admin.base import PersonalAdmin
from workflows.admin.inbox import InboxPage
from workflows.approvals.inbox import inbox
from workflows.exceptions import WorkflowError
from workflows.pages.ballot import VOTES, Ballot
from workflows.pages.decision import DecisionPage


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
            context = bulk.decide(request.user, request.POST)
        except WorkflowError as error:
            self.message_user(request, str(error), messages.ERROR)
            return redirect(request.get_full_path())
        return self.render(request, "workflows/admin/outcomes.html", context)

    def decision_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        page = DecisionPage(request.user, object_id, request.POST)
        if request.method == "POST" and (done := page.submit()):
            return self._onward(request, page.ballot, done)
        context = page.context()
        if newer := context["newer"]:
            context["following"] = self.url("approval_change", newer.id)
        status = page.error.status if page.error else 200
        return self.render(request, "workflows/admin/decision.html", context, status)

    def _onward(self, request: HttpRequest, ballot: Ballot, done: str) -> HttpResponse:
        target = request.path
        if ballot.action != "comment":
            target = self.url("approval_changelist")
        if ballot.action in VOTES and (following := inbox(request.user).only("id").first()):
            target = self.url("approval_change", following.id)
            done = _("%s Here is your next request.") % done
        self.message_user(request, done, messages.SUCCESS)
        return redirect(target)
