"""The part of ``send_back`` that concerns the run rather than the vote."""

from django.utils.translation import gettext as _

from workflows import calendars
from workflows.approvals.requests import Request
from workflows.engine.core import stages
from workflows.engine.core.family import Family
from workflows.engine.core.instructions import SendBack
from workflows.engine.core.rewind import NewRound, Return, TooLate, at_or_below, rewind
from workflows.engine.core.stages import Move
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.exceptions import Conflict, InvalidInput, NotAllowed, WorkflowError
from workflows.graph.values import scrub
from workflows.models import Wait
from workflows.models.nodes import node_of
from workflows.people.persons import Person

Target = str | None  # a node, or the requester


def targets(request: Request) -> list[Target]:
    node = request.node
    return [*([None] if node.allow_send_back else []), *node.send_back_to]


def target_for(request: Request, to: Target) -> Target:
    """With no ``to``: the requester, or else the only node. Raises if there is no such way back."""
    known = targets(request)
    if not known:
        raise _no_way_back()
    if to in known:
        return to
    if to is None and len(known) == 1:
        return known[0]
    message = _('This request cannot be sent back to "%s".') % scrub(str(to), 80)
    if nodes := request.node.send_back_to:
        message = _("Say which of these it goes back to: %s.") % ", ".join(nodes)
    raise InvalidInput(message, fields={"to": [message]})


def refusals(request: Request) -> dict[Target, Conflict | None]:
    """For each way back, why it is too late, if it is."""
    family = Family.read(request.run.outermost) if targets(request) else None
    return {to: _why_too_late(request, family, to) for to in targets(request) if family}


def why_not_at_all(found: dict[Target, Conflict | None]) -> WorkflowError | None:
    return next(iter(found.values()), _no_way_back()) if all(found.values()) else None


def hand_back(changes: UnitOfWork, request: Request, person: Person, text: str, to: Target) -> None:
    run, family = request.run, Family.read(request.run.outermost, changes)
    if refusal := _why_too_late(request, family, to):
        raise refusal
    why = {"by": person.name, "comment": text}
    if to is None:
        within = run.graph.header.resubmit_within
        until = {"until": calendars.after(changes.now, within, run)} if within else {}
        run.next_round = {**why, **until}
        changes.save_columns(run, "next_round")
        stages.make(run, Move.SEND_BACK)
        changes.instruct(run)
    else:
        run.returned = {**why, "from": node_of(request.wait.node), "to": to}
        changes.save_columns(run, "returned")
        changes.instruct(run, SendBack(run.id, to))
    _withdraw_others(family, request, person, to)


def _withdraw_others(family: Family, request: Request, person: Person, to: Target) -> None:
    """At once, so that nobody completes a task that is about to be asked for again."""
    changes, own = family.changes, family.member(request.run.id)
    nodes = {each.name for each in at_or_below(own, [to])} if to else own.graph.nodes
    links = [link for link in own.live_links() if link.node in nodes]
    for state in (own, *family.live_within(links)):
        for wait in state.waits.values():
            is_affected = state is not own or node_of(wait.node) in nodes
            # One whose deadline has passed is left to time out, as it would under a prompt worker.
            in_time = wait.is_open and not wait.is_late(changes.now)
            if wait.is_request and is_affected and in_time and wait.id != request.wait.id:
                run = request.run if state is own else state.run
                changes.close(run, wait, Wait.Status.WITHDRAWN.value, person.name)


def _why_too_late(request: Request, family: Family, to: Target) -> Conflict | None:
    late = rewind(family.member(request.run.id), NewRound() if to is None else Return(to))
    if not isinstance(late, TooLate):
        return None
    return Conflict(_("This request can no longer be sent back: %s") % late.reason, code="too_late")


def _no_way_back() -> NotAllowed:
    return NotAllowed(_("This request cannot be sent back."), code="no_send_back")
