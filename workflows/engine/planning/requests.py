"""Opening an approval request, and chasing it: reminders, escalation, and too few approvers."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Q
from django.utils.translation import gettext as _

from workflows.approvals import naming
from workflows.approvals.people import Person
from workflows.approvals.requests import Request
from workflows.engine.planning.state import RunState, earliest
from workflows.engine.planning.waits import open_wait
from workflows.graph.expressions import evaluate, fill
from workflows.graph.schema import Approval
from workflows.graph.values import vet
from workflows.models import Approver, Decision, NodeRecord, Wait
from workflows.models.approvals import Role
from workflows.models.history import HistoryKind
from workflows.notifications.happenings import Happening, Kind

_RECOUNT = timedelta(days=1)  # approvers can leave while a request waits
_RECOUNT_WHILE_SHORT = timedelta(minutes=1)


def ask(state: RunState, record: NodeRecord, node: Approval, called: Mapping[str, Any]) -> None:
    """``called``: the principals that each of the node's ``call:`` handlers gave."""
    scope = state.scope(record)
    named = {option: naming.resolve(each, scope, called) for option, each in node.people.items()}
    initial = {name: evaluate(f.initial, scope) for name, f in node.fields.items() if f.initial}
    roles = [(principal, Role.APPROVER) for principal in named["approvers"]]
    roles += [(principal, Role.EXCLUDED) for principal in naming.widened(named["exclude"])]
    roles += _barred(state, node)
    wait = open_wait(
        state,
        record,
        Wait.Kind.APPROVAL,
        description=fill(node.description, scope) if node.description else None,
        item=scope["item"],
        initial=vet(initial, _("An initial value")) if initial else None,
        escalate_to=named["escalate_to"] or None,
        deadline=_after(state, node.timeout),
        remind_at=_after(state, node.remind_every),
        escalate_at=_after(state, node.escalate_after),
    )
    request = Request(state.run, wait)
    _add(state, request, roles)
    voters = request.still_to_vote(state.directory)
    wait.quorum = max(len(voters), 1) if node.quorum == "all" else node.quorum
    _count(state, request, voters)
    state.track(wait)
    _tell(state, wait, HistoryKind.REQUESTED, "approval_requested", voters)


def chase(state: RunState, wait: Wait) -> None:
    due_at = earliest(wait.remind_at, wait.escalate_at, wait.recount_at)
    if due_at is None or due_at > state.now:
        return
    request, was_short = Request.load(state.run, wait), bool(wait.shortfall)
    voters = asked = request.still_to_vote(state.directory)
    if wait.escalate_at and wait.escalate_at <= state.now:
        wait.escalate_at = None
        _add(state, request, [(principal, Role.APPROVER) for principal in wait.escalate_to or ()])
        voters, known = request.still_to_vote(state.directory), {person.key for person in asked}
        new = [person for person in voters if person.key not in known]
        _tell(state, wait, HistoryKind.ESCALATED, "approval_escalated", new)
    _count(state, request, voters)
    reminder_due = wait.remind_at is not None and wait.remind_at <= state.now
    if reminder_due:
        wait.remind_at = _after(state, request.node.remind_every)
    # Whoever was added to unblock the request has not heard of it yet.
    if asked and (reminder_due or (was_short and not wait.shortfall)):
        _tell(state, wait, HistoryKind.REMINDED, "approval_reminder", asked)
    state.changes.save(state.run, wait)


def _barred(state: RunState, node: Approval) -> Iterator[tuple[str, Role]]:
    run = state.run
    if not node.allow_requester:
        requester = [] if run.requester_id is None else [f"user:{run.requester_id}"]
        for key in (*requester, *(run.feedback or {}).get("submitters", ())):
            yield key, Role.REQUESTER
    if node.distinct_from:
        nodes = Q()
        for name in node.distinct_from:
            nodes |= Q(node=name) | Q(node__startswith=f"{name}[")
        waits = Wait.objects.filter(nodes, run_id=run.id, round=run.round)
        votes = Decision.objects.filter(wait__in=waits, verdict=Decision.Verdict.APPROVED)
        for pair in votes.values_list("actor", "voter"):
            yield from ((key, Role.UPSTREAM) for key in pair)


def _add(state: RunState, request: Request, roles: list[tuple[str, Role]]) -> None:
    present = {(each.principal, each.role) for each in request.approvers}
    request.approvers += [
        state.changes.add(Approver, wait_id=request.wait.id, principal=principal, role=role.value)
        for principal, role in dict.fromkeys(roles)
        if (principal, role.value) not in present
    ]


def _count(state: RunState, request: Request, voters: list[Person]) -> None:
    wait = request.wait
    needed = (wait.quorum or 1) - wait.approvals
    wait.shortfall = None
    if len(voters) < needed:
        named = ", ".join(map(naming.label, request.named[:10])) or _("nobody")
        wait.shortfall = _(
            'Too few people can approve "%(title)s": it needs %(needed)d more, and %(able)d can. '
            "It names %(named)s; people who are barred, such as the requester, or inactive do not "
            "count. Reassign it, or add people to a group that it names."
        ) % {"title": wait.title, "needed": needed, "able": len(voters), "named": named}
    wait.recount_at = state.now + (_RECOUNT_WHILE_SHORT if wait.shortfall else _RECOUNT)


def _tell(state: RunState, wait: Wait, entry: str, kind: Kind, approvers: list[Person]) -> None:
    state.changes.log(state.run, entry, wait.node, text=wait.title)
    state.changes.happenings.append(Happening(kind, state.run, wait, approvers=approvers))


def _after(state: RunState, delay: timedelta | None) -> datetime | None:
    return None if delay is None else state.now + delay
