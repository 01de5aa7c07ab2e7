"""Commands that change who decides."""

from collections.abc import Container
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.contrib.auth import get_user_model
from django.utils.translation import gettext as _

from workflows import clock
from workflows.approvals import rule
from workflows.approvals.requests import Request
from workflows.db.transactions import atomically
from workflows.engine.commands.runs import vet_reason
from workflows.engine.core import locks
from workflows.engine.core.locks import WaitRef
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.engine.core.versions import current_graph
from workflows.exceptions import Conflict, InvalidInput, NotAllowed, WorkflowError
from workflows.graph import limits
from workflows.graph.values import vet_text
from workflows.models import Approver, Delegation, Wait
from workflows.models.approvals import Role
from workflows.models.history import HistoryKind
from workflows.notifications.happenings import Happening
from workflows.people import permissions, persons
from workflows.people.directory import LONGEST_NAME, Directory, find_account, find_people, labels
from workflows.people.persons import Person
from workflows.people.principals import Kind, Principal


def delegate(
    user: Any,
    to: Any,
    *,
    starts: date | None = None,
    ends: date | None = None,
    workflow: str | None = None,
) -> Delegation:
    """Let ``to`` decide for ``user``, from now and for good unless told otherwise.

    A plain date in ``ends`` includes that day. Both people must pass every exclusion, they have
    one vote between them, and it does not chain. Delete the returned row to end it.
    Raises ``InvalidInput`` or ``NotFound``.
    """
    if not persons.load(to, with_permissions=False).is_active or getattr(user, "pk", None) in (
        None,
        to.pk,
    ):
        message = _("Delegate to another person who has an active account.")
        raise InvalidInput(message, fields={"to": [message]})
    first = _moment(starts) if starts else clock.now()
    last = _moment(ends, timedelta(days=1)) if ends else None
    if last and last <= first:
        message = _("The delegation must end after it starts.")
        raise InvalidInput(message, fields={"ends": [message]})
    name = current_graph(workflow).name if workflow else ""
    values = {"user": user, "to": to, "starts": first, "ends": last, "workflow": name}
    return atomically(lambda: Delegation.objects.create(**values))


def reassign(wait: WaitRef, approvers: Any, *, user: Any = None, reason: str = "") -> Wait:
    """Replace an open request's approvers. Its quorum, its votes and its exclusions stay.

    ``approvers`` are users, groups, or their names. ``user`` holds ``reassign_approval`` and gains
    no vote by this. Raises ``NotAllowed``, ``NotFound``, ``InvalidInput`` for a name that matches
    nobody, or ``Conflict`` if the request has closed.
    """
    permissions.require(user, "reassign_approval")
    reason = vet_reason(reason)

    def work() -> Wait:
        request, changes = locks.lock_request(wait), UnitOfWork()
        if refusal := why_no_reassign(user, request.wait, changes.now):
            raise refusal
        directory, before = Directory(), request.named
        able = request.still_to_vote(directory)
        asked = {person.key for person in able}
        named = find_people(approvers)
        operator = None if user is None else persons.load(user)
        _require_unbarred(request, named, operator, directory)
        _replace(changes, request, named, operator, dropped=request.unable_to_add_their_yes(able))
        run, voters = request.run, request.still_to_vote(directory)
        if not voters:
            raise InvalidInput(_("None of these people can decide this request."))
        if request.wait.claimed_by and not rule.holder_of(request, changes.now):
            changes.release(run, request.wait, by=user)
        request.wait.recount_at, request.wait.shortfall = changes.now, None
        changes.save(run, request.wait)
        changes.instruct(run)
        about = {
            "from": list(labels(before).values()),
            "to": list(labels(named).values()),
            "keys": {"from": before, "to": named},
        }
        changes.log(
            run, HistoryKind.REASSIGNED, request.wait.node, by=user, text=reason, data=about
        )
        # Someone with no account has no inbox, and their link may have expired.
        new = [each for each in voters if each.key not in asked or not each.has_account]
        changes.happenings.append(Happening("approval_requested", run, request.wait, approvers=new))
        changes.commit()
        return request.wait

    return atomically(work)


def add_approver(wait: WaitRef, person: Any, *, user: Any, comment: str = "") -> Wait:
    """As an approver, require this person's yes as well as the quorum, in later rounds too.

    ``person`` is a user, a username or an account's address. Raises as ``approve`` does; also
    ``NotAllowed`` if the node has no ``allow_add_approver``, or if the person is barred.
    """
    comment = vet_text(comment, _("The comment"), limits.COMMENT, blank=True)

    def work() -> Wait:
        request, changes, adder = locks.lock_request(wait), UnitOfWork(), persons.load(user)
        run, locked = request.run, request.wait
        if refusal := why_no_adding(request, adder, changes.now):
            raise refusal
        added = _one_account(person)
        entry = (locked.added or {}).get(added.key)
        if entry is None or entry["is_replaced"]:
            _require_addable(request, added, adder)
            if request.require(added.key, added.name):
                changes.add_approver(locked, added.key, Role.APPROVER)
            if locked.claimed_by:
                changes.release(run, locked, by=adder)
            changes.save(run, locked)
            about = {"to": added.name, "keys": {"to": [added.key]}}
            changes.log(
                run, HistoryKind.APPROVER_ADDED, locked.node, by=adder, text=comment, data=about
            )
            changes.happenings.append(
                Happening("approval_requested", run, locked, approvers=[added])
            )
        changes.commit()
        return locked

    return atomically(work)


def why_no_adding(request: Request, person: Person, now: datetime) -> WorkflowError | None:
    """Somebody who has voted may still add one."""
    refusal = rule.why_no_vote(request, person, now)
    if refusal and not (refusal.code == "already_voted" and request.names(person)):
        return refusal
    if not request.node.allow_add_approver:
        return NotAllowed(_("No approver can be added to this request."), code="no_adding")
    return None


def _one_account(given: Any) -> Person:
    if isinstance(given, str):
        given = find_account(vet_text(given, _("The name"), LONGEST_NAME))
    person = persons.load(given if isinstance(given, get_user_model()) else None)
    if not person.is_active:
        message = _("Name one person who has an active account.")
        raise InvalidInput(message, fields={"person": [message]})
    return person


def _require_addable(request: Request, added: Person, adder: Person) -> None:
    if added.key == adder.key:
        raise NotAllowed(_("You cannot add yourself."), code="excluded")
    if request.vote_of(added):
        raise Conflict(_("%s has already voted.") % added.name, code="already_voted")
    if request.other_selves(added):  # a vote by that link would not prove to be theirs
        message = _("%s is already asked, by their mail address.") % added.name
        raise NotAllowed(message, code="excluded")
    if request.bar(added):
        raise NotAllowed(_("%s may not decide this request.") % added.name, code="excluded")


def why_no_reassign(user: Any, wait: Wait, now: datetime) -> WorkflowError | None:
    return permissions.why_not(user, "reassign_approval") or rule.why_closed(wait, now)


def _require_unbarred(
    request: Request, named: list[Principal], operator: Person | None, directory: Directory
) -> None:
    individuals = [each for each in named if each.kind in (Kind.ACCOUNT, Kind.ADDRESS)]
    found = [person for some in directory.members(individuals).values() for person in some]
    accounts = persons.load_many([person.user for person in found if person.has_account])
    for person in (*found, *accounts):
        if operator and operator.key in {person.key, *person.aliases}:
            raise NotAllowed(_("You cannot reassign a request to yourself."), code="operator")
        if request.bar(person):
            raise NotAllowed(_("%s may not decide this request.") % person.name, code="excluded")


def _replace(
    changes: UnitOfWork,
    request: Request,
    named: list[Principal],
    operator: Person | None,
    *,
    dropped: Container[str],
) -> None:
    """Those who were added stay, but for the ``dropped``, in whose place one more yes is needed."""
    rows = [(principal, Role.APPROVER) for principal in named]
    if operator and not request.names(operator) and not request.bar(operator):
        # Nor may it reach them through a group or a delegation.
        rows.append((operator.key, Role.OPERATOR))
    Approver.objects.filter(wait=request.wait, role=Role.APPROVER).delete()
    request.roles[Role.APPROVER].clear()
    for principal, role in rows:
        request.add(principal, role)
        changes.add_approver(request.wait, principal, role)
    wait, added = request.wait, request.wait.added or {}
    for key, entry in added.items():
        if key in dropped:
            wait.quorum = max(wait.quorum or 1, wait.approvals) + 1
            request.amend_added(key, is_replaced=True, is_guest=False)
        elif not entry["is_replaced"] and request.require(Principal(key), entry["name"]):
            changes.add_approver(wait, key, Role.APPROVER)


def _moment(value: date, rest_of_day: timedelta = timedelta()) -> datetime:
    if not isinstance(value, date):
        raise InvalidInput(_("A delegation starts and ends at a date or a datetime."))
    try:
        if not isinstance(value, datetime):
            value = datetime.combine(value, time()) + rest_of_day
        moment = clock.storable(value)
        return moment.astimezone(UTC) if moment.tzinfo else moment
    except OverflowError:
        raise InvalidInput(_("This day is too far away.")) from None
