"""Opening a request, and chasing it: reminders, escalation, and too few approvers."""

from dataclasses import replace
from datetime import timedelta
from uuid import UUID

from django.utils.translation import gettext as _

from workflows import calendars
from workflows.approvals import rule
from workflows.approvals.requests import Request
from workflows.engine.core import readings
from workflows.engine.core.state import RunState, earliest
from workflows.engine.nodes.behaviour import AskPeople
from workflows.engine.planning import subject_changes
from workflows.engine.planning.bars import earlier_people
from workflows.engine.planning.earlier_requests import added_before, last_answers
from workflows.engine.planning.waits import open_wait
from workflows.graph.schema import Asking, Task
from workflows.models import Approver, NodeRecord, Run, Wait
from workflows.models.approvals import Role
from workflows.models.history import HistoryKind
from workflows.notifications import happenings
from workflows.notifications.happenings import Happening
from workflows.people import naming, permissions, persons
from workflows.people.directory import labels
from workflows.people.persons import Person
from workflows.people.principals import Kind, Principal

Roles = list[tuple[Principal, Role]]

_RECOUNT = timedelta(days=1)  # for approvers who leave in a way that sends no signal
_RECOUNT_WHILE_SHORT = timedelta(minutes=1)


def ask(state: RunState, record: NodeRecord, action: AskPeople) -> None:
    node = state.graph.asking[record.node]
    roles = roles_of(node, action, [each.run for each in state.lineage()])
    roles += [(key, Role.UPSTREAM) for key in earlier_people(state, record, node)]
    is_task = isinstance(node, Task)
    added = added_before(state, record) if node.allow_add_approver else {}
    wait = open_wait(
        state,
        record,
        Wait.Kind.TASK if is_task else Wait.Kind.APPROVAL,
        description=action.description,
        item=state.item(record),
        initial=action.initial,
        escalate_to=action.escalate_to or None,
        deadline=action.deadline,
        due_at=action.due_at,
        remind_at=action.remind_at,
        escalate_at=action.escalate_at,
        returned=state.run.why_returned_to(record.node),
    )
    request = Request(state.run, wait)
    _add(state, request, roles)
    for key, name in added.items():
        if request.require(Principal(key), name):
            state.changes.add_approver(wait, key, Role.APPROVER)
    _bar_addresses(state, request)
    if naming.remember_bars(state.family.root.run, action.namesakes):
        state.changes.save_columns(state.family.root.run, "names")
    voters = request.still_to_vote(state.family.directory)
    if is_task:
        readings.note_expressions(state, record)
        wait.initial = {**last_answers(state, record, voters), **(action.initial or {})} or None
    wait.quorum = quorum_of(action, request.regular(voters))
    _count(state, request, voters)
    state.track(wait)
    entry = HistoryKind.ASSIGNED if is_task else HistoryKind.REQUESTED
    _tell(state, wait, entry, "approval_requested", voters)


def roles_of(node: Asking, action: AskPeople, lineage: list[Run]) -> Roles:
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


def quorum_of(action: AskPeople, voters: list[Person]) -> int:
    return max(len(voters), 1) if action.quorum == "all" else action.quorum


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
        _end_claim(state, wait)
        _add(state, request, [(Principal(each), Role.APPROVER) for each in wait.escalate_to or ()])
        for key in {person.key for person in asked}.intersection(wait.escalate_to or ()):
            request.amend_added(key, is_guest=False)
        voters = request.still_to_vote(state.family.directory)
        known = {person.key for person in asked}
        new = [person for person in voters if person.key not in known]
        _tell(state, wait, HistoryKind.ESCALATED, "approval_escalated", new)
    _count(state, request, voters)
    if wait.claimed_by:
        _check_claim(state, request)
    reminder_due = wait.remind_at is not None and wait.remind_at <= state.now
    if reminder_due and request.node.remind_every:
        wait.remind_at = calendars.after(state.now, request.node.remind_every, state.run)
    # Whoever was added to unblock the request has not heard of it yet.
    if asked and (reminder_due or (was_short and not wait.shortfall)):
        _tell(state, wait, HistoryKind.REMINDED, "approval_reminder", asked)
    state.changes.save(state.run, wait)


def _check_claim(state: RunState, request: Request) -> None:
    holder = rule.holder_of(request, state.now)
    if holder is None:
        _end_claim(state, request.wait)
    else:
        ends = permissions.next_end(holder, state.now)
        request.wait.recount_at = earliest(request.wait.recount_at, ends)


def _end_claim(state: RunState, wait: Wait) -> None:
    if wait.claimed_by:
        state.changes.release(state.run, wait)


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
    wait.shortfall = _shortfall(request, voters)
    wait.recount_at = state.now + (_RECOUNT_WHILE_SHORT if wait.shortfall else _RECOUNT)


def _shortfall(request: Request, voters: list[Person]) -> str | None:
    wait, able = request.wait, len(request.regular(voters))
    needed = (wait.quorum or 1) - wait.approvals
    if able < needed:
        named = ", ".join(labels(request.named[:10]).values()) or _("nobody")
        message = _(
            'Too few people can approve "%(title)s": it needs %(needed)d more, and %(able)d can. '
            "It names %(named)s; people who are barred, such as the requester, or inactive do not "
            "count. Reassign it, or add people to a group that it names."
        )
        if wait.is_task:
            message = _(
                'Nobody can do "%(title)s". It names %(named)s; people who are excluded or '
                "inactive do not count. Reassign it, or add people to a group that it names."
            )
        return message % {"title": wait.title, "needed": needed, "able": able, "named": named}
    for name in request.unable_to_add_their_yes(voters).values():
        message = _('"%(title)s" needs the yes of %(name)s, who cannot give it. Reassign it.')
        return message % {"title": wait.title, "name": name}
    return None


def _tell(
    state: RunState, wait: Wait, entry: str, kind: happenings.Kind, approvers: list[Person]
) -> None:
    state.changes.log(state.run, entry, wait.node, text=wait.title)
    state.changes.happenings.append(Happening(kind, state.run, wait, approvers=approvers))
