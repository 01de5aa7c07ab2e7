"""Opening an approval request, and chasing it: reminders, escalation, and too few approvers."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext as _

from workflows.approvals.requests import Request
from workflows.engine.core.state import RunState, earliest
from workflows.engine.nodes.behaviour import AskPeople
from workflows.engine.planning import subject_changes
from workflows.engine.planning.waits import open_wait
from workflows.graph.schema import Approval
from workflows.graph.statuses import Status
from workflows.models import Approver, Decision, NodeRecord, Run, Wait
from workflows.models.approvals import Role
from workflows.models.history import HistoryKind
from workflows.notifications import happenings
from workflows.notifications.happenings import Happening
from workflows.people import naming, persons
from workflows.people.directory import labels
from workflows.people.persons import Person
from workflows.people.principals import Kind, Principal

Roles = list[tuple[Principal, Role]]

_RECOUNT = timedelta(days=1)  # for approvers who leave in a way that sends no signal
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
    _bar_addresses(state, request)
    if naming.remember_bars(state.family.root.run, action.namesakes):
        state.changes.save_columns(state.family.root.run, "names")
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
            roles.append((persons.account(lineage[0].requester_id), Role.REQUESTER))
        for run in lineage:
            submitters = (run.feedback or {}).get("submitters", ())
            roles += [(Principal(key), Role.REQUESTER) for key in submitters]
    return roles


def quorum_of(node: Approval, voters: list[Person]) -> int:
    return max(len(voters), 1) if node.quorum == "all" else node.quorum


def recount(state: RunState, wait_id: UUID) -> None:
    if (wait := state.waits.get(wait_id)) and wait.is_open:
        wait.recount_at = state.now
        state.track(wait)


def chase(state: RunState, wait: Wait) -> None:
    due_at = earliest(wait.remind_at, wait.escalate_at, wait.recount_at)
    if due_at is None or due_at > state.now:
        return
    request, was_short = Request.load(state.run, wait), bool(wait.shortfall)
    # No page offers a vote on a subject that has changed, so no refusal may ever tell us of it.
    subject_changes.compare(state.family)
    _bind_late_names(state, request)
    voters = asked = request.still_to_vote(state.family.directory)
    if wait.escalate_at and wait.escalate_at <= state.now:
        wait.escalate_at = None
        _add(state, request, [(Principal(each), Role.APPROVER) for each in wait.escalate_to or ()])
        voters = request.still_to_vote(state.family.directory)
        known = {person.key for person in asked}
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


def _earlier_approvers(state: RunState, node: Approval) -> Iterator[Principal]:
    """Who said yes in the standing request of each ``distinct_from`` node, whatever its round."""
    if not node.distinct_from:
        return
    standing, nodes = set(), Q()
    for whole in map(state.record, node.distinct_from):
        if whole.status not in (Status.SKIPPED, Status.WAIVED):
            standing |= {whole.name, *whole.item_names}
        nodes |= Q(node=whole.name) | Q(node__startswith=f"{whole.name}[")
    waits = Wait.objects.filter(nodes, run_id=state.run.id)
    requests = {wait.id for name, wait in waits.latest_by_node().items() if name in standing}
    votes = Decision.objects.filter(wait__in=waits, verdict=Decision.Verdict.APPROVED)
    for request, actor, voter in votes.values_list("wait_id", "actor", "voter"):
        if request in requests:
            yield from (Principal(actor), Principal(voter))
            if Principal(actor).kind == Kind.ADDRESS:
                yield from _accounts_that_voted_by_link(request)


def _accounts_that_voted_by_link(wait_id: UUID) -> Iterator[Principal]:
    rows = Approver.objects.filter(wait=wait_id, role=Role.VOTED)
    for principal in map(Principal, rows.values_list("principal", flat=True)):
        if principal.kind == Kind.ACCOUNT:
            yield principal


def _add(state: RunState, request: Request, roles: Roles) -> None:
    for principal, role in roles:
        if request.add(principal, role):
            state.changes.add_approver(request.wait, principal, role)


def _bar_addresses(state: RunState, request: Request) -> None:
    """An address whose owner is barred stays barred, even once they have taken another."""
    addresses = [each for each in request.named if each.kind == Kind.ADDRESS]
    for address, [person] in state.family.directory.members(addresses).items():
        owners = naming.former_owners(state.family.root.run, address)
        if role := request.bar(replace(person, aliases=person.aliases.union(owners))):
            _add(state, request, [(address, role)])


def _bind_late_names(state: RunState, request: Request) -> None:
    """Somebody may now have a name that nobody had when the request opened."""
    directory = state.family.directory
    aliases = [each for each in request.roles[Role.EXCLUDED] if each.kind == Kind.ALIAS]
    found = {
        Role.APPROVER: {name: [key] for name, key in directory.keys(request.named).items()},
        Role.EXCLUDED: {name: keys for name, keys in directory.namesakes(aliases).items() if keys},
    }
    for role, bound in found.items():
        for name, keys in bound.items():
            Approver.objects.filter(wait=request.wait, principal=name, role=role).delete()
            del request.roles[role][name]
            _add(state, request, [(key, role) for key in keys])


def _count(state: RunState, request: Request, voters: list[Person]) -> None:
    wait = request.wait
    needed = (wait.quorum or 1) - wait.approvals
    wait.shortfall = None
    if len(voters) < needed:
        named = ", ".join(labels(request.named[:10]).values()) or _("nobody")
        wait.shortfall = _(
            'Too few people can approve "%(title)s": it needs %(needed)d more, and %(able)d can. '
            "It names %(named)s; people who are barred, such as the requester, or inactive do not "
            "count. Reassign it, or add people to a group that it names."
        ) % {"title": wait.title, "needed": needed, "able": len(voters), "named": named}
    wait.recount_at = state.now + (_RECOUNT_WHILE_SHORT if wait.shortfall else _RECOUNT)


def _tell(
    state: RunState, wait: Wait, entry: str, kind: happenings.Kind, approvers: list[Person]
) -> None:
    state.changes.log(state.run, entry, wait.node, text=wait.title)
    state.changes.happenings.append(Happening(kind, state.run, wait, approvers=approvers))


def _after(state: RunState, delay: timedelta | None) -> datetime | None:
    return None if delay is None else state.now + delay
