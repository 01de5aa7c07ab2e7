"""The decision page for someone with an account: the ballot, its votes, and what follows."""

from contextlib import suppress
from typing import Any

from django.http import Http404, QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from workflows import clock
from workflows.approvals import access, people, rule
from workflows.approvals.inbox import inbox
from workflows.approvals.requests import Request
from workflows.approvals.sight import Sight
from workflows.engine.finding import find_request
from workflows.exceptions import NotFound, WorkflowError
from workflows.models.nodes import node_of
from workflows.pages.activity import activity, node_title
from workflows.pages.ballot import Ballot
from workflows.reading import display

_NAMES = 8


class DecisionPage:
    """Raises ``Http404``, in the same way for a request that is none of this user's business."""

    def __init__(self, user: Any, wait_id: Any, posted: QueryDict) -> None:
        self.sight, request = _find(user, wait_id)
        self.ballot = Ballot(request, user, posted)
        self.error: WorkflowError | None = None

    def submit(self) -> str | None:
        """Say what was done. After a refusal, the page shows it, and the request as it now is."""
        try:
            return self.ballot.submit()
        except WorkflowError as error:
            self.error = error
            self.sight, self.ballot.request = _find(self.sight.user, self.ballot.request.wait.id)
            return None

    def context(self) -> dict[str, Any]:
        return self.ballot.context() | _around(self.ballot, self.sight) | {"error": self.error}


def _find(user: Any, wait_id: Any) -> tuple[Sight, Request]:
    with suppress(NotFound):
        sight, wait = find_request(user, wait_id)
        if sight.sees(wait.node):
            return sight, Request.load(wait.run, wait)
    raise Http404


def _around(ballot: Ballot, sight: Sight) -> dict[str, Any]:
    request, user = ballot.request, ballot.user
    run, wait, person = request.run, request.wait, people.load(user)
    is_open = wait.is_open and not wait.is_late(clock.now())
    voters = sorted(each.name for each in request.still_to_vote()) if is_open else []
    voter = person
    with suppress(WorkflowError):  # the context has the refusal
        voter = rule.voter_for(request, person, clock.now())
    return {
        "run": run,
        "wait": wait,
        "changes": display.changes_before(run, wait),
        "new_results": display.new_results(run, wait),
        "acting_for": voter.name if voter.key != person.key else None,
        "my_vote": next((each for each in request.decisions if each.actor == person.key), None),
        "votes": [
            (each, display.decision_fields(run, wait.node, each.data)) for each in request.decisions
        ],
        "voters": voters[:_NAMES],
        "more_voters": len(voters[_NAMES:]),
        "outlook": _outlook(request) if is_open else [],
        "activity": activity(sight, besides=wait),
        "newer": None if is_open else inbox(user).filter(run=run).first(),
        "may_comment": sight.may_comment,
        "reassign_form": is_open and access.holds(user, "reassign_approval") and ballot.reassign,
    }


def _outlook(request: Request) -> list[str]:
    run, wait, node = request.run, request.wait, request.node
    said = []
    if (needed := (wait.quorum or 1) - wait.approvals) > 1:
        said.append(
            ngettext("It needs %d more approval.", "It needs %d more approvals.", needed) % needed
        )
    edges = run.graph.edges_out[node_of(wait.node)]
    following = dict.fromkeys(edge.child for edge in edges if not edge.handling)
    names = [
        _("%s (if needed)") % node_title(run, name)
        if run.graph.nodes[name].when
        else node_title(run, name)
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
    if node.allow_send_back:
        said.append(_("Sending it back lets the requester change it and ask again."))
    return said
