"""Commands that change who decides."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.utils.translation import gettext as _

from workflows import clock
from workflows.approvals import access, naming, people
from workflows.approvals.people import Person
from workflows.approvals.requests import Request
from workflows.db.transactions import atomically
from workflows.engine.commands.runs import vet_reason
from workflows.engine.core import locks
from workflows.engine.core.locks import WaitRef
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.engine.core.versions import current_graph
from workflows.exceptions import Conflict, InvalidInput, NotAllowed
from workflows.models import Approver, Delegation, Wait
from workflows.models.approvals import Role
from workflows.models.history import HistoryKind
from workflows.notifications.happenings import Happening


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
    if not people.load(to, ()).is_active or getattr(user, "pk", None) in (None, to.pk):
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

    ``approvers`` are users, or texts such as ``"group:Legal"``. ``user`` holds
    ``reassign_approval`` and gains no vote by this. Raises ``NotAllowed``, ``NotFound``,
    ``InvalidInput``, or ``Conflict`` if the request has closed.
    """
    access.require(user, "reassign_approval")
    reason, key = vet_reason(reason), locks.id_of(wait)

    def work() -> Wait:
        if not (locked := locks.lock_requests([key])):
            raise locks.no_such_request(wait)
        request, changes = locked[key], UnitOfWork()
        if not request.wait.is_open or request.wait.is_late(changes.now):
            raise Conflict(_("This request is no longer open."), code="closed")
        before, asked = request.named, {person.key for person in request.still_to_vote()}
        _replace(changes, request, naming.principals(approvers), user and people.load(user))
        run, voters = request.run, request.still_to_vote()
        if not voters:
            raise InvalidInput(_("None of these people can decide this request."))
        request.wait.recount_at, request.wait.shortfall = changes.now, None
        changes.save(run, request.wait)
        changes.instruct(run)
        about = {"from": [*map(naming.label, before)], "to": [*map(naming.label, request.named)]}
        changes.log(
            run, HistoryKind.REASSIGNED, request.wait.node, by=user, text=reason, data=about
        )
        # Someone with no account has no inbox, and their link may have expired.
        new = [each for each in voters if each.key not in asked or not each.has_account]
        changes.happenings.append(Happening("approval_requested", run, request.wait, approvers=new))
        changes.commit()
        return request.wait

    return atomically(work)


def _replace(
    changes: UnitOfWork, request: Request, named: list[str], operator: Person | None
) -> None:
    for principal in named:
        for person in (
            people.named_by(principal) if principal.startswith(("user:", "email:")) else ()
        ):
            if operator and operator.key in {person.key, *person.aliases}:
                raise NotAllowed(_("You cannot reassign a request to yourself."), code="operator")
            if request.bar(person):
                raise NotAllowed(
                    _("%s may not decide this request.") % person.name, code="excluded"
                )
    rows = [(principal, Role.APPROVER.value) for principal in named]
    if operator and not request.names(operator) and not request.bar(operator):
        # Nor may it reach them through a group or a delegation.
        rows.append((operator.key, Role.OPERATOR.value))
    Approver.objects.filter(wait=request.wait, role=Role.APPROVER).delete()
    request.approvers = [each for each in request.approvers if each.role != Role.APPROVER]
    request.approvers += [
        changes.add(Approver, wait_id=request.wait.id, principal=principal, role=role)
        for principal, role in rows
    ]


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
