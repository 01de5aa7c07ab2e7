"""Pages outside the admin: for approvers and requesters who are not staff, or have no account."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django.conf import global_settings, settings
from django.contrib.auth.decorators import login_not_required, login_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import NoReverseMatch, is_valid_path, reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.clickjacking import xframe_options_deny
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_http_methods

from workflows.approvals import links
from workflows.approvals.requests import Request
from workflows.approvals.rule import inbox
from workflows.exceptions import InvalidInput, NotAllowed, NotFound, WorkflowError
from workflows.pages.decision import LOOK_AGAIN, VOTES, Ballot, DecisionPage
from workflows.pages.downloads import attachment
from workflows.pages.run import RunPage
from workflows.people.persons import Person
from workflows.reading import actions, files, requests
from workflows.reading.visibility import Viewer

View = Callable[..., HttpResponseBase]

_ABOUT_THE_REQUEST = ("subject_changed", "outdated")  # refusals that name nobody


def _page(view: View) -> View:
    view = require_http_methods(["GET", "HEAD", "POST"])(view)
    view = never_cache(xframe_options_deny(view))
    return transaction.non_atomic_requests(login_not_required(view))


def _account_page(view: View) -> View:
    @wraps(view)
    def logged_in(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        return login_required(view, login_url=_login_url())(request, **kwargs)

    return _page(csrf_protect(logged_in))


def _login_url() -> str | None:
    """The admin's, in a project that has no login page of its own."""
    if global_settings.LOGIN_URL != settings.LOGIN_URL or is_valid_path(global_settings.LOGIN_URL):
        return None
    try:
        return reverse("admin:login")
    except NoReverseMatch:
        return None


@_account_page
def decide(request: HttpRequest, wait_id: UUID) -> HttpResponse:
    page = DecisionPage(request.user, wait_id, request.POST, request.FILES)
    if request.method == "POST" and page.submit():
        return redirect(request.path)
    context = page.context()
    if not context["actions"].answer and (
        following := context["newer"] or inbox(request.user).first()
    ):
        context["following"] = reverse("workflows:decide", args=[following.id])
    return render(request, "workflows/pages/decide.html", context, status=_status(page.error))


@_page
@csrf_exempt  # the secret is the URL, and no cookie gives any authority here
def decide_by_link(request: HttpRequest, token: str) -> HttpResponse:
    try:
        response = _with_link(request, token)
    except WorkflowError as error:
        recorded = error.code == "already_voted"
        context = {"title": _("Thank you") if recorded else _("Nothing to decide"), "note": error}
        status = {409: 410}.get(error.status, error.status)
        status = 200 if recorded and request.method != "POST" else status
        response = render(request, "workflows/pages/note.html", context, status=status)
    response["Referrer-Policy"] = "no-referrer"
    response["X-Robots-Tag"] = "noindex, nofollow"
    return response


def _with_link(request: HttpRequest, token: str) -> HttpResponse:
    asked, person = links.verify(token)
    ballot, error = Ballot(asked.run, asked.wait, person, request.POST, request.FILES), None
    voting, refused = _voting_by_link(asked, person), _refusal()
    if request.method == "POST":
        if ballot.action not in (*VOTES, LOOK_AGAIN):
            raise refused
        try:
            ballot.submit()
        except WorkflowError as raised:
            links.verify(token)  # somebody else may have just closed it
            is_shown = isinstance(raised, InvalidInput) or raised.code in _ABOUT_THE_REQUEST
            error = raised if is_shown else refused
        else:
            return redirect(request.path)
    context = ballot.context(voting) | {"error": error, "by_link": token}
    return render(request, "workflows/pages/decide.html", context, status=_status(error))


@_account_page
def follow(request: HttpRequest, run_id: UUID) -> HttpResponse:
    try:
        sight, error = Viewer(request.user).find_run(run_id), None
    except NotFound:
        raise Http404 from None
    page = RunPage(sight, request.POST if request.method == "POST" else None, request.FILES)
    if request.method == "POST":
        try:
            page.resubmit()
        except WorkflowError as refused:
            error = refused
        else:
            return redirect(request.path)
    context = page.context() | {"error": error}
    return render(request, "workflows/pages/run.html", context, status=_status(error))


@_account_page
def file(request: HttpRequest, file_id: UUID) -> HttpResponseBase:
    return _download(request, lambda: files.upload(Viewer(request.user), file_id))


@_account_page
def subject_file(
    request: HttpRequest, run_id: UUID, values_number: int, field: str
) -> HttpResponseBase:
    viewer = Viewer(request.user)
    return _download(
        request, lambda: files.subject_file(viewer.find_run(run_id), field, values_number)
    )


@_page
def file_by_link(
    request: HttpRequest, token: str, file_id: UUID | None = None, field: str = ""
) -> HttpResponseBase:
    def find() -> files.Download:
        asked, person = links.verify(token)
        _voting_by_link(asked, person)
        question = requests.question(asked.run, asked.wait)
        if file_id:
            return files.upload_in(question, file_id)
        return files.subject_file_in(question.values, field)

    return _download(request, find)


def _download(request: HttpRequest, find: Callable[[], files.Download]) -> HttpResponseBase:
    try:
        return attachment(find())
    except WorkflowError as error:
        if error.code != "replaced":
            raise Http404 from None
        context = {"title": _("There is no such file."), "note": error}
        return render(request, "workflows/pages/note.html", context, status=error.status)


def _voting_by_link(asked: Request, person: Person) -> actions.Voting:
    voting = actions.voting(asked, person)
    if voting.answer.code not in (None, "subject_changed"):
        raise _refusal()
    return voting


def _refusal() -> NotAllowed:
    """The rule's own reasons name other people, of whom a link shows nothing."""
    return NotAllowed(_("You cannot decide this request."))


def _status(error: WorkflowError | None) -> int:
    return error.status if error else 200
