"""Each action is a page that says what will happen, then one command to the engine."""

from django import forms
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from workflows.admin.base import OperatorPage, allow
from workflows.admin.forms import DataField, InputForm, OperatorForm, ReasonForm
from workflows.admin.run_page import feedback_of
from workflows.engine.commands import repairs
from workflows.engine.commands import runs as run_commands
from workflows.exceptions import Conflict
from workflows.graph import limits
from workflows.graph.values import digest
from workflows.models import Run
from workflows.people import permissions
from workflows.reading import actions, display, runs
from workflows.reading.runs import NodeView, RunView
from workflows.reading.visibility import Sight

_MOST_NAMES = 20


class ResultForm(OperatorForm):
    result = DataField(label=gettext_lazy("Result"))
    seen = forms.CharField(required=False, widget=forms.HiddenInput)


class DoubtForm(OperatorForm):
    happened = forms.TypedChoiceField(
        label=gettext_lazy("Did it happen?"),
        choices=[("", "—"), ("yes", gettext_lazy("Yes")), ("no", gettext_lazy("No"))],
        coerce="yes".__eq__,
        help_text=gettext_lazy("Its call was lost, so ask the system that it called."),
    )


class RunCommentForm(OperatorForm):
    text = forms.CharField(
        label=gettext_lazy("Comment"), max_length=limits.COMMENT, widget=forms.Textarea({"rows": 3})
    )


def cancel(page: OperatorPage, request: HttpRequest, sight: Sight) -> HttpResponse:
    offer, why = actions.on_run(sight).cancel, ReasonForm(request)

    def command() -> str:
        return _back(page, run_commands.cancel(sight.run, user=request.user, **why.cleaned_data))

    return page.ask(
        request,
        [why],
        command,
        offer=offer,
        run=runs.summary(sight),
        title=_("Cancel this run?"),
        intro=_(
            "Its open requests close at once and nothing more starts. Steps that have a "
            "compensation are undone. A cancelled run cannot be reopened."
        ),
        button=_("Cancel the run"),
        danger=True,
        done=_("The run is being cancelled."),
    )


def retry(page: OperatorPage, request: HttpRequest, sight: Sight) -> HttpResponse:
    allow(permissions.holds(request.user, "retry_run"))
    run, why = runs.run_view(sight), ReasonForm(request)
    node = _node(request, run)

    def command() -> str:
        return _back(page, repairs.retry(run.id, node.name, user=request.user, **why.cleaned_data))

    return page.ask(
        request,
        [why],
        command,
        offer=node.actions.retry if node.actions else None,
        run=run,
        title=_('Retry "%s"?') % node.name.removeprefix(":"),
        intro=_("It runs again, and so does whatever was skipped or undone because of it."),
        error=node.error,
        values=_called_again(sight, node, by_hand=False),
        button=_("Retry"),
        done=_('"%s" is being retried.') % node.name.removeprefix(":"),
    )


def set_result(page: OperatorPage, request: HttpRequest, sight: Sight) -> HttpResponse:
    allow(permissions.holds(request.user, "set_result"))
    run = runs.run_view(sight)
    node = _node(request, run)
    work = _fingerprint(sight.run, node)
    asked: list[OperatorForm] = [ResultForm(request, initial={"seen": work}), ReasonForm(request)]
    if node.is_in_doubt or node.is_outdated:
        asked.insert(0, DoubtForm(request))

    def command() -> str:
        given = {name: value for form in asked for name, value in form.cleaned_data.items()}
        if given.pop("seen") not in ("", work):
            message = _("The run has gone back since you opened this page. Look at it again.")
            raise Conflict(message, code="outdated")
        return _back(page, repairs.set_result(run.id, node.name, user=request.user, **given))

    return page.ask(
        request,
        asked,
        command,
        offer=node.actions.set_result if node.actions else None,
        run=run,
        title=_('Set the result of "%s"') % node.name.removeprefix(":"),
        intro=_("It counts as a success with this result, and is not called. The run goes on."),
        error=node.error,
        values=_called_again(sight, node, by_hand=True),
        button=_("Set the result"),
        done=_("The result has been set."),
    )


def resubmit(page: OperatorPage, request: HttpRequest, sight: Sight) -> HttpResponse:
    form = InputForm(request, sight.values.graph, sight.values.input)
    return page.ask(
        request,
        [form],
        lambda: _back(page, run_commands.resubmit(sight.run, user=request.user, input=form.input)),
        offer=actions.on_run(sight).resubmit,
        run=runs.summary(sight),
        title=_("Resubmit"),
        intro=_("Every approval is asked for again, and the approvers see what has changed."),
        values=feedback_of(sight),
        button=_("Resubmit"),
        done=_("The run has been resubmitted."),
    )


def comment(page: OperatorPage, request: HttpRequest, sight: Sight) -> HttpResponse:
    allow(actions.on_run(sight).comment)
    if request.method != "POST":
        return HttpResponseRedirect(_back(page, sight.run))
    form = RunCommentForm(request)

    def command() -> str:
        run_commands.comment(sight.run, form.cleaned_data["text"], user=request.user)
        return _back(page, sight.run)

    return page.ask(
        request,
        [form],
        command,
        run=runs.summary(sight),
        title=_("Comment"),
        button=_("Add comment"),
        done=_("Comment added."),
    )


def _called_again(sight: Sight, node: NodeView, *, by_hand: bool) -> list[display.Value]:
    names = actions.Repairs(sight).called_again(node.name, by_hand=by_hand)
    shown = [*names[:_MOST_NAMES], "…"] if len(names) > _MOST_NAMES else names
    return [display.value_of(_("Also called again"), shown)] if names else []


def _fingerprint(run: Run, node: NodeView) -> str:
    """Changes when the node is about other values, or is tried again."""
    values = [run.outermost.values_number, run.values_number]
    return digest([*values, node.started_at, node.ended_at, node.wait])


def _node(request: HttpRequest, run: RunView) -> NodeView:
    if node := run.parts().get(request.GET.get("node", "")):
        return node
    raise Http404


def _back(page: OperatorPage, run: Run) -> str:
    return page.url("run_change", run.pk)
