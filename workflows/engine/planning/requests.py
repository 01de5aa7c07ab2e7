"""Opening an approval request, and chasing it: reminders, escalation, and too few approvers."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils.translation import gettext as _

from workflows.approvals import naming
from workflows.approvals.people import Person
from workflows.approvals.requests import Request
from workflows.engine.core.state import RunState, earliest
from workflows.engine.nodes.behaviour import AskPeople
from workflows.engine.planning.waits import open_wait
from workflows.graph.schema import Approval
from workflows.graph.statuses import Status
from workflows.models import Approver, Decision, NodeRecord, Run, Wait
from workflows.models.approvals import Role
from workflows.models.history import HistoryKind
from workflows.notifications.happenings import Happening, Kind

Roles = list[tuple[str, Role]]

_RECOUNT = timedelta(days=1)  # approvers can leave while a request waits
_RECOUNT_WHILE_SHORT = timedelta(minutes=1)


def ask(state: RunState, record: NodeRecord, action: AskPeople) -> None:
    node = state.graph.approvals[record.node]
    roles = roles_of(node, action, [each.run for each in state.lineage()])
    roles += [(key, Role.UPSTREAM) for key in _earlier_approvers(state, node)]
    wait = open_wait(
        state,
        record,
        Wait.Kind.APPROVAL,
        description=action.description,
        item=state.item(record),
        initial=action.initial,
        escalate_to=action.escalate_to or None,
        deadline=_after(state, node.timeout),
        remind_at=_after(state, node.remind_every),
        escalate_at=_after(state, node.escalate_after),
    )
    request = Request(state.run, wait)
    _add(state, request, roles)
    voters = request.still_to_vote(state.family.directory)
    wait.quorum = quorum_of(node, voters)
    _count(state, request, voters)
    state.track(wait)
    _tell(state, wait, HistoryKind.REQUESTED, "approval_requested", voters)


def roles_of(node: Approval, action: AskPeople, lineage: list[Run]) -> Roles:
    """Who is asked, and who is barred. ``lineage``: the run, and then its parents."""
    roles = [(principal, Role.APPROVER) for principal in action.approvers]
    roles += [(principal, Role.EXCLUDED) for principal in action.excluded]
    if not node.allow_requester:
        if lineage[0].requester_id is not None:
            roles.append((f"user:{lineage[0].requester_id}", Role.REQUESTER))
        for run in lineage:
            roles += [(key, Role.REQUESTER) for key in (run.feedback or {}).get("submitters", ())]
    return roles


def quorum_of(node: Approval, voters: list[Person]) -> int:
    return max(len(voters), 1) if node.quorum == "all" else node.quorum


def chase(state: RunState, wait: Wait) -> None:
    due_at = earliest(wait.remind_at, wait.escalate_at, wait.recount_at)
    if due_at is None or due_at > state.now:
        return
    request, was_short = Request.load(state.run, wait), bool(wait.shortfall)
    voters = asked = request.still_to_vote(state.family.directory)
    if wait.escalate_at and wait.escalate_at <= state.now:
        wait.escalate_at = None
        _add(state, request, [(principal, Role.APPROVER) for principal in wait.escalate_to or ()])
        voters, known = (
            request.still_to_vote(state.family.directory),
            {person.key for person in asked},
        )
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


def _earlier_approvers(state: RunState, node: Approval) -> Iterator[str]:
    """Who said yes in the standing request of each ``distinct_from`` node, whatever its round."""
    if not node.distinct_from:
        return
    standing, nodes = set(), Q()
    for whole in map(state.record, node.distinct_from):
        if whole.status not in (Status.SKIPPED, Status.WAIVED):
            standing |= {whole.name, *whole.item_names}
        nodes |= Q(node=whole.name) | Q(node__startswith=f"{whole.name}[")
    waits = Wait.objects.filter(nodes, run_id=state.run.id).order_by("revision", "opened_at")
    latest = {name: key for name, key in waits.values_list("node", "id") if name in standing}
    votes = Decision.objects.filter(wait__in=waits.order_by(), verdict=Decision.Verdict.APPROVED)
    requests = set(latest.values())
    for request, actor, voter in votes.values_list("wait_id", "actor", "voter"):
        if request in requests:
            yield from (actor, voter)


def _add(state: RunState, request: Request, roles: Roles) -> None:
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
