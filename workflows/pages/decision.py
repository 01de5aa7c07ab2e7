"""The decision page: its form, which the admin, accounts and links all share, and what it shows."""

from functools import partial
from typing import Any

from django.http import Http404, QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from workflows.approvals.rule import inbox
from workflows.engine.commands import approvers, decisions, runs, subject_checks
from workflows.exceptions import InvalidInput, WorkflowError
from workflows.models import Run, Wait
from workflows.models.approvals import Verdict
from workflows.models.nodes import node_of
from workflows.pages.forms import CommentForm, DeclaredForm, ReassignForm
from workflows.reading import requests
from workflows.reading.requests import RequestView
from workflows.reading.visibility import Sight, Viewer

VOTES = ("approve", "reject", "send_back")
LOOK_AGAIN = "look_again"

_NAMES = 8


class Ballot:
    """One request before one user, or before the ``Person`` who holds a link."""

    def __init__(self, run: Run, wait: Wait, user: Any, posted: QueryDict) -> None:
        self.run, self.wait, self.user, self.posted = run, wait, user, posted
        self.question = requests.question(run, wait)
        self.action = posted.get("action")
        self.comment = CommentForm(posted or None)
        # Only approving validates the fields, but what was typed is kept either way.
        typed = posted if posted and self.action != "reassign" else None
        self.fields = DeclaredForm(self.question.node.fields, self.question.initial, typed)
        if self.action != "approve":
            self.fields.errors.clear()
        self.reassign = ReassignForm(posted if self.action == "reassign" else None)

    def submit(self) -> str:
        """Do what was posted, and say what was done. Raises ``WorkflowError``."""
        wait, user = self.wait, self.user
        names = {"title": self.question.values.title, "step": self.question.title}
        if self.action == "reassign":
            approvers.reassign(wait, user=user, **self.reassign.require_valid())
            return _("You reassigned “%(title)s” (%(step)s).") % names
        if self.action == LOOK_AGAIN:
            subject_checks.look_again(self.run.outermost)
            return _("The new details are being read. A new request follows if one is needed.")
        if self.action == "send_back":
            self.comment.insist(_("Say what the requester should change."))
        elif self.action == "comment":
            self.comment.insist(_("Write the comment first."))
        comment = self.comment.require_valid()["comment"]
        seen = self.posted.get("seen")
        vote = partial(decisions.vote, wait, user=user, comment=comment, seen=seen)
        match self.action:
            case "approve":
                # A closed request should say that it is closed, rather than ask for its fields.
                vote(Verdict.APPROVED, data=self.fields.require_valid() if wait.is_open else None)
                return _("You approved “%(title)s” (%(step)s).") % names
            case "reject":
                vote(Verdict.REJECTED)
                return _("You rejected “%(title)s” (%(step)s).") % names
            case "send_back":
                vote(Verdict.SENT_BACK)
                return _("You sent back “%(title)s” (%(step)s).") % names
            case "comment":
                runs.comment(self.run, comment, user=user)
                return _("Your comment was added.")
        raise InvalidInput(_("Nothing was saved. Use one of the buttons."))

    def context(self) -> dict[str, Any]:
        return {
            "title": self.question.values.title,
            "question": self.question,
            "fields_form": self.fields,
            "comment_form": self.comment,
        }


class DecisionPage:
    """For someone with an account. Raises ``Http404`` if the request is none of their business."""

    def __init__(self, user: Any, wait_id: Any, posted: QueryDict) -> None:
        self.viewer = Viewer(user)
        self.sight, self.wait = self._find(wait_id)
        self.ballot = Ballot(self.sight.run, self.wait, user, posted)
        self.error: WorkflowError | None = None

    def submit(self) -> str | None:
        """Say what was done. After a refusal, the page shows it, and the request as it now is."""
        try:
            return self.ballot.submit()
        except WorkflowError as error:
            self.error = error
            self.sight, self.wait = self._find(self.wait.id)
            return None

    def context(self) -> dict[str, Any]:
        view = requests.request_view(self.sight, self.wait)
        is_open = view.actions.approve.code != "closed"
        return self.ballot.context() | {
            "view": view,
            "actions": view.actions,
            "error": self.error,
            "deciders": view.deciders[:_NAMES],
            "more_deciders": len(view.deciders[_NAMES:]),
            "outlook": _outlook(view) if is_open else [],
            "newer": None if is_open else inbox(self.viewer.person).filter(run=view.run).first(),
            "reassign_form": self.ballot.reassign,
        }

    def _find(self, wait_id: Any) -> tuple[Sight, Wait]:
        try:
            return self.viewer.find_request(wait_id)
        except WorkflowError:
            raise Http404 from None


def _outlook(view: RequestView) -> list[str]:
    node, values = view.question.node, view.question.values
    said = []
    if (needed := (view.quorum or 1) - view.approvals) > 1:
        said.append(
            ngettext("It needs %d more approval.", "It needs %d more approvals.", needed) % needed
        )
    edges = values.graph.edges_out[node_of(view.node)]
    following = dict.fromkeys(edge.child for edge in edges if not edge.handling)
    names = [
        _("%s (if needed)") % values.title_of(name)
        if values.graph.nodes[name].when
        else values.title_of(name)
        for name in list(following)[:_NAMES]
    ]
    if names:
        said.append(_("Once it is approved, next comes: %s.") % ", ".join(names))
    else:
        said.append(_("No step follows this approval."))
    if not node.veto:
        said.append(_("It is rejected only once too few people are left to approve it."))
    elif "rejected" not in node.tolerate:
        said.append(_("A rejection ends the whole request."))
    if view.actions.send_back:
        said.append(_("Sending it back lets the requester change it and ask again."))
    return said
