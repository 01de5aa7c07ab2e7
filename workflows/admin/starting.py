"""Starting a run from a workflow's form, and trying an input without starting one."""

from typing import Any

from django import forms
from django.apps import apps
from django.contrib.admin import AdminSite, ModelAdmin
from django.http import HttpRequest, HttpResponse
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from workflows.admin.base import OperatorPage, allow
from workflows.admin.editor import version_of
from workflows.admin.forms import DataField, InputForm, OperatorForm, once
from workflows.admin.pictures import WORDS, picture
from workflows.authoring.uploads import Uploads
from workflows.engine.commands.start import new_run, origin, start
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.exceptions import WorkflowError
from workflows.graph.drawing import Mark
from workflows.graph.spelling import suggest
from workflows.graph.structure import Graph
from workflows.models import Definition
from workflows.people import permissions
from workflows.people.directory import find_account
from workflows.reading import catalogue, trial

_MOST_PANELS = 10


class SubjectForm(OperatorForm):
    """Asks for the subject's key. Only an object that the host's own admin offers is found."""

    def __init__(self, request: HttpRequest, site: AdminSite, graph: Graph, action: str) -> None:
        super().__init__(request)
        self.request, self.action = request, action
        if graph.header.subject:
            model = apps.get_model(graph.header.subject.model)
            known = site.is_registered(model)
            self.host = site.get_model_admin(model) if known else ModelAdmin(model, site)
            label = _("%s (its id)") % capfirst(model._meta.verbose_name)
            self.fields["subject"] = forms.CharField(label=label, max_length=255)

    def clean_subject(self) -> Any:
        found = self.host.get_object(self.request, self.cleaned_data["subject"])
        if not (found and getattr(self.host, f"has_{self.action}_permission")(self.request, found)):
            raise forms.ValidationError(_("There is none with this id that you may use."))
        return found


class OnceForm(OperatorForm):
    key = once()


class TrialForm(OperatorForm):
    requester = forms.CharField(
        label=gettext_lazy("Requester"), help_text=gettext_lazy("A username.")
    )
    results = DataField(
        label=gettext_lazy("Results to suppose"),
        help_text=gettext_lazy(
            "Needed only if the path depends on them. As JSON or YAML, by node, such as "
            "score: {risk: 7}. For a node that waits for several events, give the event's name; "
            "for a task, its outcome; for a race, its winner."
        ),
    )

    def __init__(self, request: HttpRequest, graph: Graph) -> None:
        super().__init__(request, initial={"requester": request.user.get_username()})
        self.graph = graph

    def clean_requester(self) -> Any:
        if found := find_account(self.cleaned_data["requester"]):
            return found
        raise forms.ValidationError(_("There is no such user."))

    def clean_results(self) -> dict[str, Any]:
        results = self.cleaned_data["results"] or {}
        if not isinstance(results, dict):
            raise forms.ValidationError(_("Give each result under its node's name."))
        for name in results.keys() - self.graph.nodes.keys():
            values = {"name": name, "remedy": suggest(name, self.graph.nodes)}
            raise forms.ValidationError(_('There is no node "%(name)s". %(remedy)s') % values)
        return results


def start_run(page: OperatorPage, request: HttpRequest, definition: Definition) -> HttpResponse:
    graph = version_of(definition).graph
    allow(not permissions.why_no_start(request.user, graph))
    about, given = (
        SubjectForm(request, page.admin_site, graph, "change"),
        InputForm(request, graph),
    )
    token = OnceForm(request)

    def command() -> str:
        if refusal := permissions.why_no_start(request.user, graph, **about.cleaned_data):
            raise refusal
        key = f"admin:{token.cleaned_data['key']}"
        options = {"user": request.user, "idempotency_key": key, **about.cleaned_data}
        return page.url("run_change", start(graph.name, given.input, **options).pk)

    return page.ask(
        request,
        [about, given, token],
        command,
        title=_('Start "%s"') % graph.name,
        intro=graph.header.description,
        button=_("Start"),
        done=_("The run has been started."),
    )


def try_input(page: OperatorPage, request: HttpRequest, definition: Definition) -> HttpResponse:
    allow(catalogue.may_read(request.user))
    graph = version_of(definition, request.GET.get("version")).graph
    about, given = SubjectForm(request, page.admin_site, graph, "view"), InputForm(request, graph)
    supposing = TrialForm(request, graph)
    context = {
        "title": _('Try an input on "%s"') % graph.name,
        "definition": definition,
        "forms": [about, given, supposing],
    }
    if all([form.is_valid() for form in (about, given, supposing)]):  # noqa: C419
        try:
            columns = origin(graph, supposing.cleaned_data["requester"], **about.cleaned_data)
            # These changes are never written.
            run = new_run(UnitOfWork(), graph, given.input, columns, Uploads())
        except WorkflowError as error:
            context["refusal"] = str(error)
        else:
            context |= _outlook(
                graph, trial.forecast(graph, run, supposing.cleaned_data["results"])
            )
    return page.render(request, "workflows/operating/trial.html", context)


def _outlook(graph: Graph, forecasts: dict[str, trial.Forecast]) -> dict[str, Any]:
    words = {"success": _("On the path"), "failed": _("Would fail"), trial.UNKNOWN: _("Not known")}
    marks, rows = {}, []
    for name in sorted(forecasts, key=graph.depth.__getitem__):
        each = forecasts[name]
        status = "blocked" if any(panel.is_short for panel in each.panels) else each.status
        marks[name] = Mark(status=status, count="" if each.count is None else f"\xd7{each.count}")
        rows.append((each, status, words.get(status) or WORDS[status], each.panels[:_MOST_PANELS]))
    return {"picture": picture(graph, marks, **words), "forecasts": rows}
