"""Everything that is waiting, oldest first, and sending the event that a wait is for."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from workflows import clock
from workflows.admin.base import OperatorPage, View, allow
from workflows.admin.forms import DataField, OperatorForm, once
from workflows.admin.lists import ChoiceFilter, WorkflowFilter, horizon, link, two_lines
from workflows.engine.commands.events import send_event
from workflows.exceptions import Conflict
from workflows.graph import limits
from workflows.models import Event, Wait
from workflows.models.waits import LINE, address_of
from workflows.people import permissions
from workflows.reading import display, runs, waits
from workflows.reading.visibility import Sight, Viewer
from workflows.templatetags.workflow_tags import badge, relative


class KindFilter(ChoiceFilter):
    title = _("kind")
    parameter_name = column = "kind"


class RunWorkflowFilter(WorkflowFilter):
    column = "run__workflow"


class WaitList(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        views = waits.own_views(Viewer(request.user), self.result_list)
        words, may_send = waits.awaited(views), permissions.holds(request.user, "add_event")
        for wait, view in zip(self.result_list, views, strict=True):
            wait.view = view
            wait.words = words[wait.id]
            wait.may_send = may_send and wait.kind == Wait.Kind.EVENT


class EventForm(OperatorForm):
    name = forms.ChoiceField(label=_("Event"))
    data = DataField(label=_("Data"))  # type: ignore[assignment]
    error = forms.CharField(
        label=_("Error"), help_text=_("If you give one, the node fails."), required=False
    )
    id = once()


class WaitAdmin(OperatorPage):
    list_display = ("name", "waits_for", "since")
    list_display_links = None
    list_filter = (KindFilter, RunWorkflowFilter)
    lookups = ("kind", "workflow")
    ordering = ("opened_at",)
    search_fields = ("title",)
    search_help_text = _("An event's key; or a title among the oldest 10,000 waits.")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Wait]:
        found = Wait.objects.open().filter(kind__in=Wait.Kind.values)
        return found if self.has_view_permission(request) else found.none()

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return WaitList

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Wait], search_term: str
    ) -> tuple[QuerySet[Wait], bool]:
        term = search_term.strip()
        if term and (keyed := queryset.filter(address=address_of(key=term))).exists():
            return keyed.prefetch_related("run"), False
        # The index is in order only within a kind, so bound how many rows have to be sorted.
        kinds = (queryset.filter(kind=kind).order_by("opened_at") for kind in Wait.Kind.values)
        if newest := min(
            filter(None, (horizon(each, "opened_at") for each in kinds)), default=None
        ):
            queryset = queryset.filter(opened_at__lte=newest)
        queryset = queryset.filter(waits.searching(Viewer(request.user), term, ["title"]))
        return queryset.prefetch_related("run"), False

    def routes(self) -> Mapping[str, tuple[str, View]]:
        return {"send": ("<uuid:wait_id>/send/", self.send_view)}

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        allow(self.has_view_permission(request) and request.method != "POST")
        try:
            wait = get_object_or_404(Wait, pk=object_id)  # it may have closed since it was listed
        except forms.ValidationError:
            raise Http404 from None
        return HttpResponseRedirect(self.url("run_change", wait.run_id))

    def send_view(self, request: HttpRequest, wait_id: Any) -> HttpResponse:
        allow(permissions.holds(request.user, "add_event"))
        viewer = Viewer(request.user)
        visible = Wait.objects.filter(run__in=viewer.runs())
        wait, form = get_object_or_404(visible, pk=wait_id, kind="event"), EventForm(request)
        form.fields["name"].choices = [(name, name) for name in wait.events]  # type: ignore[attr-defined]
        sight = Sight(viewer, wait.run)
        view = waits.wait_view(sight, wait)

        def command() -> str:
            given = {**form.cleaned_data, "error": form.cleaned_data["error"] or None}
            _require_next_in_line(wait, given["name"], given["id"])
            source = f"admin:{request.user.get_username()}"[: limits.NAME]
            send_event(**given, key=wait.key, run=None if wait.key else wait.run_id, source=source)
            return self.url("run_change", wait.run_id)

        return self.ask(
            request,
            [form],
            command,
            run=runs.summary(sight),
            title=_('Send the event for "%s"') % view.title,
            intro=_("The run goes on as if the event had come from outside."),
            values=[display.Value(str(_("Key")), view.key)] if view.key else [],
            button=_("Send the event"),
            done=_("The event has been sent."),
        )

    @admin.display(description=_("wait"))
    def name(self, wait: Any) -> str:
        view = wait.view
        return two_lines(link(self.url("run_change", view.run), view.title), view.run_title)

    @admin.display(description=_("waiting for"))
    def waits_for(self, wait: Any) -> str:
        extra = badge("blocked", str(_("Too few approvers"))) if wait.shortfall else ""
        if wait.may_send:
            button = '<a class="wf-act" href="{}">{}</a>'
            extra = format_html(button, self.url("wait_send", wait.pk), _("Send the event"))
        return two_lines(wait.words, extra)

    @admin.display(description=_("opened"))
    def since(self, wait: Wait) -> str:
        until = ""
        if wait.deadline:
            until = format_html(str(_("ends {when}")), when=relative(wait.deadline))
        if wait.is_overdue:
            until = badge("timed_out", str(_("Overdue")))
        return two_lines(relative(wait.opened_at), until)


def _require_next_in_line(wait: Wait, name: str, form_id: UUID) -> None:
    """Otherwise the event would end some other wait than the one on the screen."""
    if not wait.is_open or wait.is_late(clock.now()):
        raise Conflict(str(_("This wait is over, so the event was not sent.")))
    line = Wait.objects.open().filter(address=wait.address, opened_at__lte=wait.opened_at)
    ahead = takewhile(wait.__ne__, line.order_by(*LINE).only("events"))
    if any(name in each.events for each in ahead):
        message = _("An older wait would take this event. End that one, or set this one's result.")
        raise Conflict(str(message))
    unused = Event.objects.filter(address__in=(wait.address, ""), used_at=None)
    if any(each.ends(wait) for each in unused.exclude(sender_id=str(form_id))):
        raise Conflict(str(_("An event for this wait has already come, and waits for a worker.")))
