"""Each action is a page that says what will happen, then one command to the engine."""

from django import forms
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from workflows.admin.operating.forms import DataField, InputForm, OperatorForm, ReasonForm
from workflows.admin.operating.page import OperatorPage, allow
from workflows.approvals import access
from workflows.approvals.sight import Sight
from workflows.engine.commands import repairs, runs
from workflows.engine.core.family import Family
from workflows.exceptions import Conflict
from workflows.graph import limits
from workflows.graph.values import digest
from workflows.models import NodeRecord, Run
from workflows.reading import display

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
    run = sight.run
    allow(sight.is_requester_or("cancel_run"))
    why = ReasonForm(request)
    return page.ask(
        request,
        [why],
        lambda: _back(page, runs.cancel(run, user=request.user, **why.cleaned_data)),
        run=run,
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
    run = sight.run
    allow(access.holds(request.user, "retry_run"))
    record, why, user = _record(request, sight), ReasonForm(request), request.user
    return page.ask(
        request,
        [why],
        lambda: _back(page, repairs.retry(run, record.name, user=user, **why.cleaned_data)),
        run=run,
        title=_('Retry "%s"?') % record.name.removeprefix(":"),
        intro=_("It runs again, and so does whatever was skipped or undone because of it."),
        error=record.error,
        values=_called_again(sight, record, by_hand=False),
        button=_("Retry"),
        done=_('"%s" is being retried.') % record.name.removeprefix(":"),
    )


def set_result(page: OperatorPage, request: HttpRequest, sight: Sight) -> HttpResponse:
    run = sight.run
    allow(access.holds(request.user, "set_result"))
    record = _record(request, sight)
    work = _fingerprint(run, record)
    what, why = ResultForm(request, initial={"seen": work}), ReasonForm(request)
    asked: list[OperatorForm] = [DoubtForm(request), what, why] if record.in_doubt else [what, why]

    def command() -> str:
        given = {name: value for form in asked for name, value in form.cleaned_data.items()}
        if given.pop("seen") not in ("", work):
            message = _("The run has gone back since you opened this page. Look at it again.")
            raise Conflict(message, code="outdated")
        return _back(page, repairs.set_result(run, record.name, user=request.user, **given))

    return page.ask(
        request,
        asked,
        command,
        run=run,
        title=_('Set the result of "%s"') % record.name.removeprefix(":"),
        intro=_("It counts as a success with this result, and is not called. The run goes on."),
        error=record.error,
        values=_called_again(sight, record, by_hand=True),
        button=_("Set the result"),
        done=_("The result has been set."),
    )


def resubmit(page: OperatorPage, request: HttpRequest, sight: Sight) -> HttpResponse:
    run = sight.run
    allow(sight.is_requester_or("resubmit_run"))
    form = InputForm(request, run.graph, run.input)
    return page.ask(
        request,
        [form],
        lambda: _back(page, runs.resubmit(run, user=request.user, input=form.input)),
        run=run,
        title=_("Resubmit"),
        intro=_("Every approval is asked for again, and the approvers see what has changed."),
        values=feedback_of(sight),
        button=_("Resubmit"),
        done=_("The run has been resubmitted."),
    )


def comment(page: OperatorPage, request: HttpRequest, sight: Sight) -> HttpResponse:
    run = sight.run
    allow(sight.may_comment)
    if request.method != "POST":
        return HttpResponseRedirect(_back(page, run))
    form = RunCommentForm(request)

    def command() -> str:
        runs.comment(run, form.cleaned_data["text"], user=request.user)
        return _back(page, run)

    words = {"title": _("Comment"), "button": _("Add comment")}
    return page.ask(request, [form], command, run=run, done=_("Comment added."), **words)


def feedback_of(sight: Sight) -> list[display.Value]:
    labels, given = {"by": _("Sent back by"), "comment": _("Comment")}, sight.feedback
    return [display.value_of(label, given[key]) for key, label in labels.items() if given.get(key)]


def _called_again(sight: Sight, record: NodeRecord, *, by_hand: bool) -> list[display.Value]:
    family = Family.read(sight.run.outermost)
    names = repairs.steps_called_again(family.member(sight.run.id), record, by_hand=by_hand)
    shown = [*names[:_MOST_NAMES], "…"] if len(names) > _MOST_NAMES else names
    return [display.value_of(_("Also called again"), shown)] if names else []


def _fingerprint(run: Run, record: NodeRecord) -> str:
    """Changes when the node is about other values, or is tried again."""
    values = [run.outermost.values_number, run.values_number]
    return digest([*values, record.started_at, record.ended_at, record.wait_id])


def _record(request: HttpRequest, sight: Sight) -> NodeRecord:
    name = request.GET.get("node", "")
    record = None if "\0" in name else sight.run.nodes.filter(name=name).first()
    if record is None:
        raise Http404
    return sight.withhold_record(record)


def _back(page: OperatorPage, run: Run) -> str:
    return page.url("run_change", run.pk)
