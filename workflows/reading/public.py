"""What a team's own code and screens read."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Model
from django.forms import Form

from workflows import clock
from workflows.approvals import rule
from workflows.approvals.requests import Request
from workflows.authoring.fields import FieldsForm
from workflows.engine.core.locks import RunRef, WaitRef
from workflows.graph.values import plain
from workflows.models import Run
from workflows.models.runs import RunQuerySet
from workflows.people.persons import Person
from workflows.reading import requests, runs, shapes
from workflows.reading.visibility import Viewer


def describe(run: RunRef, *, user: Any = None) -> dict[str, Any]:
    """The run's present state as plain JSON data: whole, or as much as ``user`` may see.

    Raises ``NotFound``, also if they may not see it.
    """
    view = runs.run_view(Viewer(user).find_run(run))
    return dict(plain(shapes.render(shapes.Run, view)))


def describe_request(wait: WaitRef, *, user: Any) -> dict[str, Any]:
    """All that a decision page needs, as plain JSON data, with what ``user`` may do about it.

    Raises ``NotFound``, also if they may not see its run; or ``NotAllowed`` if they see only that.
    """
    view = requests.request_view(*Viewer(user).find_request(wait))
    return dict(plain(shapes.render(shapes.Approval, view)))


def visible_runs(user: Any) -> RunQuerySet:
    """The runs that this user may see, newest first. ``describe`` says how much of each."""
    found = Run.objects.none() if user is None else Viewer(user).runs()
    return found.order_by("-created_at")


def runs_for(subject: Model) -> RunQuerySet:
    """The runs about this object, newest first."""
    return Run.objects.about(subject).order_by("-created_at")


def form_for(wait: WaitRef, data: Mapping[str, Any] | None = None, files: Any = None) -> Form:
    """A form for the request's fields. Give its ``cleaned_data`` to ``approve`` or ``complete``."""
    sight, found = Viewer(None).find_request(wait)
    question = requests.question(sight.run, found)
    return FieldsForm(question.node.fields, question.initial, data, files)


def deciders(wait: WaitRef) -> list[Person]:
    """Everyone whose vote would be accepted now, delegates included, in order of name."""
    sight, found = Viewer(None).find_request(wait)
    return rule.deciders(Request.load(sight.run, found), clock.now())
