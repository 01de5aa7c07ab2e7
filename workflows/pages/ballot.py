"""The decision form, which the admin, the page for accounts and a link all share."""

from functools import partial
from typing import Any

from django.http import QueryDict
from django.utils.translation import gettext as _

from workflows.approvals import rule, seen
from workflows.approvals.requests import Request
from workflows.engine.commands import approvers, decisions, runs
from workflows.engine.core.scope import title_of
from workflows.exceptions import InvalidInput
from workflows.models.approvals import Verdict
from workflows.pages.forms import CommentForm, DeclaredForm, ReassignForm
from workflows.reading import display

VOTES = ("approve", "reject", "send_back")


class Ballot:
    """One request before one user, or before the ``Person`` who holds a link."""

    def __init__(self, request: Request, user: Any, posted: QueryDict) -> None:
        self.request, self.user, self.posted = request, user, posted
        self.action = posted.get("action")
        self.comment = CommentForm(posted or None)
        # Only approving validates the fields, but what was typed is kept either way.
        typed = posted if posted and self.action != "reassign" else None
        self.fields = DeclaredForm(request.node.fields, request.wait.initial, typed)
        if self.action != "approve":
            self.fields.errors.clear()
        self.reassign = ReassignForm(posted if self.action == "reassign" else None)

    def submit(self) -> str:
        """Do what was posted, and say what was done. Raises ``WorkflowError``."""
        run, wait, user = self.request.run, self.request.wait, self.user
        names = {"title": run.title, "step": wait.title}
        if self.action == "reassign":
            approvers.reassign(wait, user=user, **self.reassign.require_valid())
            return _("You reassigned “%(title)s” (%(step)s).") % names
        if self.action == "send_back":
            self.comment.insist(_("Say what the requester should change."))
        elif self.action == "comment":
            self.comment.insist(_("Write the comment first."))
        comment = self.comment.require_valid()["comment"]
        vote = partial(
            decisions.vote, wait, user=user, comment=comment, seen=self.posted.get("seen")
        )
        match self.action:
            case "approve":
                vote(Verdict.APPROVED, data=self._data())
                return _("You approved “%(title)s” (%(step)s).") % names
            case "reject":
                vote(Verdict.REJECTED)
                return _("You rejected “%(title)s” (%(step)s).") % names
            case "send_back":
                vote(Verdict.SENT_BACK)
                return _("You sent back “%(title)s” (%(step)s).") % names
            case "comment":
                runs.comment(run, comment, user=user)
                return _("Your comment was added.")
        raise InvalidInput(_("Nothing was saved. Use one of the buttons."))

    def context(self) -> dict[str, Any]:
        """All that a link's holder may see."""
        wait = self.request.wait
        run = display.as_asked(self.request.run, wait)
        return {
            "title": title_of(run, run.graph),
            "step": wait.title,
            "description": wait.description,
            "values": display.values_of(self.request.run, wait),
            "refusal": rule.refusal(self.request, self.user),
            "may_send_back": self.request.node.allow_send_back,
            "fields_form": self.fields,
            "comment_form": self.comment,
            "seen": seen.fingerprint(wait),
        }

    def _data(self) -> dict[str, Any] | None:
        # A closed request should say that it is closed, rather than ask for its fields.
        return self.fields.require_valid() if self.request.wait.is_open else None
