"""The decision page: its form, which the admin, accounts and links all share, and what it shows."""

from functools import partial
from typing import Any

from django.http import Http404, QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from workflows.approvals.rule import inbox
from workflows.authoring.fields import label_of
from workflows.engine.commands import approvers, decisions, queues, runs, subject_checks
from workflows.exceptions import InvalidInput, WorkflowError
from workflows.models import Run, Wait
from workflows.models.approvals import Verdict
from workflows.models.nodes import node_of
from workflows.pages.forms import (
    AddApproverForm,
    CommentForm,
    DeclaredForm,
    ReassignForm,
    RejectionForm,
)
from workflows.reading import requests
from workflows.reading.actions import Voting
from workflows.reading.requests import RequestView
from workflows.reading.visibility import Sight, Viewer

VOTES = ("approve", "reject", "send_back", "complete")
LOOK_AGAIN = "look_again"

_NAMES = 8


class Ballot:
    """One request before one user, or before the ``Person`` who holds a link."""

    def __init__(self, run: Run, wait: Wait, user: Any, posted: QueryDict, files: Any) -> None:
        self.run, self.wait, self.user, self.posted = run, wait, user, posted
        self.question = question = requests.question(run, wait)
        # A button for an outcome, or for a node to go back to, names it after a colon.
        self.action, _colon, self.detail = posted.get("action", "").partition(":")
        self.comment = CommentForm(posted or None)
        # Only the button that needs a form validates it, but what was typed is kept either way.
        typed = (posted, files) if self.action in (*VOTES, "comment") else (None, None)
        self.fields = DeclaredForm(question.node.fields, question.initial, *typed)
        self.rejection = RejectionForm(question.node.rejection_fields, None, *typed)
        if self.action not in ("approve", "complete"):
            self.fields.errors.clear()
        if self.action != "reject":
            self.rejection.errors.clear()
        self.reassign = ReassignForm(posted if self.action == "reassign" else None)
        self.adding = AddApproverForm(posted if self.action == "add_approver" else None)

    def submit(self) -> str:
        """Do what was posted, and say what was done. Raises ``WorkflowError``."""
        names = {"title": self.question.values.title, "step": self.question.title}
        return (self._vote() if self.action in VOTES else self._act()) % names

    @property
    def has_unsent_answers(self) -> bool:
        """Whether somebody who only commented had also filled in some fields."""
        return self.action == "comment" and any(
            form.has_changed() for form in (self.fields, self.rejection)
        )

    def _vote(self) -> str:
        if self.action == "send_back":
            self.comment.insist(_("Say what should be changed."))
        comment, seen = self.comment.require_valid()["comment"], self.posted.get("seen")
        vote = partial(decisions.vote, self.wait, user=self.user, comment=comment, seen=seen)
        match self.action:
            case "approve":
                vote(Verdict.APPROVED, data=self._answers(self.fields))
                return _("You approved “%(title)s” (%(step)s).")
            case "reject":
                vote(Verdict.REJECTED, data=self._answers(self.rejection))
                return _("You rejected “%(title)s” (%(step)s).")
            case "complete":
                vote(
                    Verdict.COMPLETED, data=self._answers(self.fields), outcome=self.detail or None
                )
                return _("You completed “%(title)s” (%(step)s).")
        vote(Verdict.SENT_BACK, to=self.detail or None)
        return _("You sent back “%(title)s” (%(step)s).")

    def _answers(self, form: DeclaredForm) -> dict[str, Any] | None:
        """A closed request should say that it is closed, rather than ask for its fields."""
        return form.require_valid() if self.wait.is_open else None

    def _act(self) -> str:
        wait, user = self.wait, self.user
        match self.action:
            case "claim":
                queues.claim(wait, user=user)
                return _("You claimed “%(title)s” (%(step)s).")
            case "release":
                queues.release(wait, user=user)
                return _("You released “%(title)s” (%(step)s).")
            case "add_approver":
                approvers.add_approver(wait, user=user, **self.adding.require_valid())
                return _("You added an approver to “%(title)s” (%(step)s).")
            case "reassign":
                approvers.reassign(wait, user=user, **self.reassign.require_valid())
                return _("You reassigned “%(title)s” (%(step)s).")
            case "look_again":
                subject_checks.look_again(self.run.outermost)
                return _("The new details are being read. A new request follows if one is needed.")
            case "comment":
                self.comment.insist(_("Write the comment first."))
                runs.comment(self.run, self.comment.require_valid()["comment"], user=user)
                return _("Your comment was added.")
        raise InvalidInput(_("Nothing was saved. Use one of the buttons."))

    def context(self, voting: Voting) -> dict[str, Any]:
        question = self.question
        return {
            "title": question.values.title,
            "question": question,
            "actions": voting,
            "outcomes": [(name, label_of(name)) for name in question.outcomes],
            "ways_back": [(to, to and question.values.title_of(to)) for to in voting.ways_back],
            "fields_form": self.fields,
            "rejection_form": self.rejection,
            "comment_form": self.comment,
        }


class DecisionPage:
    """For someone with an account. Raises ``Http404`` if the request is none of their business."""

    def __init__(self, user: Any, wait_id: Any, posted: QueryDict, files: Any) -> None:
        self.viewer = Viewer(user)
        self.sight, self.wait = self._find(wait_id)
        self.ballot = Ballot(self.sight.run, self.wait, user, posted, files)
        self.error: WorkflowError | None = None

    def submit(self) -> str | None:
        """Say what was done. ``None``: the page is to be shown again, with any refusal."""
        try:
            done = self.ballot.submit()
        except WorkflowError as error:
            self.error = error
        else:
            if not self.ballot.has_unsent_answers:
                return done
            self.ballot.comment = CommentForm()
        self.sight, self.wait = self._find(self.wait.id)
        return None

    def context(self) -> dict[str, Any]:
        view = requests.request_view(self.sight, self.wait)
        is_open = view.actions.answer.code != "closed"
        return self.ballot.context(view.actions) | {
            "view": view,
            "error": self.error,
            "deciders": view.deciders[:_NAMES],
            "more_deciders": len(view.deciders[_NAMES:]),
            "outlook": _outlook(view) if is_open else [],
            "newer": None if is_open else inbox(self.viewer.person).filter(run=view.run).first(),
            "reassign_form": self.ballot.reassign,
            "adding_form": self.ballot.adding,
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
    if view.added:
        said.append(_("It also needs the yes of: %s.") % ", ".join(view.added))
    edges = values.graph.edges_out[node_of(view.node)]
    following = dict.fromkeys(edge.child for edge in edges if not edge.handling)
    by_outcome = {edge.child for edge in edges if edge.outcome in node.outcome_names}
    names = [
        _("%s (if needed)") % values.title_of(name)
        if values.graph.nodes[name].when or name in by_outcome
        else values.title_of(name)
        for name in list(following)[:_NAMES]
    ]
    if view.is_task:
        return [_("Once it is done, next comes: %s.") % ", ".join(names)] if names else []
    if names:
        said.append(_("Once it is approved, next comes: %s.") % ", ".join(names))
    else:
        said.append(_("No step follows this approval."))
    if not node.veto:
        said.append(_("It is rejected only once too few people are left to approve it."))
    elif node.keeps_going:
        said.append(_("If you reject it, the other items go on."))
    elif "rejected" not in node.tolerate:
        said.append(_("A rejection ends the whole request."))
    if None in view.actions.ways_back:
        said.append(_("Sending it back lets the requester change it and ask again."))
    return said
