"""What someone with an account sees around a request: its votes, its past and what follows."""

from contextlib import suppress
from typing import Any

from django.http import Http404
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from workflows import clock
from workflows.approvals import access, display, people, rule
from workflows.approvals.inbox import inbox
from workflows.approvals.requests import Request
from workflows.authoring.fields import label_of
from workflows.engine import lookups
from workflows.engine.scope import variables
from workflows.exceptions import WorkflowError
from workflows.graph.expressions import PLACEHOLDER, fill
from workflows.models import HistoryEntry, Run, Wait
from workflows.models.history import HistoryKind
from workflows.models.nodes import node_of
from workflows.pages.ballot import Ballot

_NAMES = 8
_ENTRIES = 50
_VOTES = (HistoryKind.APPROVED, HistoryKind.REJECTED, HistoryKind.SENT_BACK)
_OTHERS = (HistoryKind.COMMENTED, HistoryKind.RESUBMITTED, HistoryKind.REASSIGNED)


def visible_request(user: Any, wait_id: Any) -> Request:
    """Raises ``Http404``, in the same way for a request that is none of this user's business."""
    key = lookups.id_of(wait_id)
    wait = Wait.objects.approvals().select_related("run").filter(id=key).first() if key else None
    if wait is None or not access.may_view(user, wait.run):
        raise Http404
    return Request.load(wait.run, wait)


def context_of(ballot: Ballot, error: WorkflowError | None) -> dict[str, Any]:
    request, user, context = ballot.request, ballot.user, ballot.context()
    run, wait, person = request.run, request.wait, people.load(ballot.user)
    is_open = wait.is_open and not wait.is_late(clock.now())
    voters = sorted(each.name for each in request.still_to_vote()) if is_open else []
    voter = person
    with suppress(WorkflowError):  # the context has the refusal
        voter = rule.voter_for(request, person, clock.now())
    return context | {
        "error": error,
        "run": run,
        "wait": wait,
        "changes": display.changes_before(run, wait),
        "acting_for": voter.name if voter.key != person.key else None,
        "my_vote": next((each for each in request.decisions if each.actor == person.key), None),
        "votes": [
            (each, display.decision_fields(run, wait.node, each.data)) for each in request.decisions
        ],
        "voters": voters[:_NAMES],
        "more_voters": len(voters[_NAMES:]),
        "outlook": _outlook(request) if is_open else [],
        "activity": activity(run, besides=wait),
        "newer": None if is_open else inbox(user).filter(run=run).first(),
        "may_comment": access.takes_part(user, run) or access.holds(user, "comment_run"),
        "reassign_form": is_open and access.holds(user, "reassign_approval") and ballot.reassign,
    }


def activity(run: Run, besides: Wait | None = None) -> list[dict[str, Any]]:
    """What people have said and decided, newest first."""
    entries = run.history.filter(kind__in=_VOTES + _OTHERS).order_by("-id")[:_ENTRIES]
    return [
        _told(run, entry)
        for entry in entries
        if not (besides and entry.kind in _VOTES and entry.data["wait"] == besides.id)
    ]


def _told(run: Run, entry: HistoryEntry) -> dict[str, Any]:
    if entry.kind not in _VOTES:
        return {"entry": entry}
    return {
        "entry": entry,
        "step": _title(run, node_of(entry.node)),
        "for": entry.data["for"],
        "fields": display.decision_fields(run, entry.node, entry.data["fields"]),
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
        _("%s (if needed)") % _title(run, name) if run.graph.nodes[name].when else _title(run, name)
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


def _title(run: Run, name: str) -> str:
    title = fill(run.graph.nodes[name].title, variables(run))
    return title if title and not PLACEHOLDER.search(title) else label_of(name)
