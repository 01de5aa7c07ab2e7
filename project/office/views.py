"""The requester's pages, for claims, contracts and suppliers alike."""

from decimal import Decimal
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

import workflows
from project.office import progress
from project.office.forms import SubmissionForm
from project.office.models import Status

Form = type[SubmissionForm]


@login_required
def submit(request: HttpRequest, form_class: Form) -> HttpResponse:
    form = form_class(request.POST or None)
    if not form.is_valid():
        return render(request, "office/form.html", {"form": form})
    form.instance.owner = request.user
    with transaction.atomic():  # both the record and its run, or neither
        subject = form.save()
        workflows.start(form.workflow, user=request.user, subject=subject)
    return redirect(subject)


@login_required
def edit(request: HttpRequest, form_class: Form, pk: int) -> HttpResponse:
    subject = _find(form_class, pk=pk, owner=request.user, status=Status.OPEN)
    form = form_class(request.POST or None, instance=subject)
    if not form.is_valid():
        return render(request, "office/form.html", {"form": form})
    try:
        with transaction.atomic():
            # Saving is enough to void the approvals. After a send-back, the run waits to be told.
            subject.save(update_fields=list(form.fields))
            run = workflows.runs_for(subject).first()
            if run and workflows.describe(run)["sent_back"]:
                workflows.resubmit(run, user=request.user)
    except workflows.WorkflowError as error:
        messages.error(request, str(error))
    return redirect(subject)


@login_required
def detail(request: HttpRequest, form_class: Form, pk: int) -> HttpResponse:
    """Anybody in the demo may look, so that you can watch one record as each person in turn."""
    subject = _find(form_class, pk=pk)
    run = workflows.runs_for(subject).first()
    context = {
        "subject": subject,
        "heading": form_class.heading,
        "values": [(field.label, _shown(subject, field.name)) for field in form_class()],
        "edit": f"edit_{subject._meta.model_name}",
    }
    if run:
        context["run"] = described = workflows.describe(run)
        context["steps"] = progress.steps(described)
        context["requests"] = workflows.inbox(request.user).filter(run=run)
    return render(request, "office/detail.html", context)


def _find(form_class: Form, **filters: Any) -> Any:
    return get_object_or_404(form_class._meta.model, **filters)


def _shown(subject: Any, name: str) -> Any:
    value = getattr(subject, f"get_{name}_display", None) or getattr(subject, name)
    return f"{value:,}" if isinstance(value, Decimal) else value  # the template calls a method
