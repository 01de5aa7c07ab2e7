"""Recording one vote on a locked request, and what follows from it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from workflows import clock
from workflows.approvals import rule
from workflows.approvals.requests import Request
from workflows.authoring import fields
from workflows.authoring.subjects import Copy
from workflows.authoring.uploads import Uploads
from workflows.db.transactions import intend_to_write
from workflows.engine.commands import sending_back, subject_checks
from workflows.engine.core import locks
from workflows.engine.core.locks import WaitRef
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.exceptions import InvalidInput, NotAllowed, WorkflowError
from workflows.models import Decision, Wait
from workflows.models.approvals import Role, Verdict
from workflows.models.nodes import node_of
from workflows.notifications.happenings import Happening
from workflows.people import persons
from workflows.people.persons import Person
from workflows.people.principals import Principal

Data = Mapping[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class Vote:
    verdict: Verdict
    comment: str
    data: Data = None
    outcome: str | None = None  # of a task
    to: str | None = None  # of a send-back
    uploads: Uploads = field(default_factory=Uploads)


def write_files(given: WaitRef, user: Any, vote: Vote) -> None:
    """Before the lock is taken, and only for a vote that looks as if it will be accepted."""
    intend_to_write()
    requests, key = Wait.objects.requests().select_related("run"), locks.id_of(given)
    if key and (wait := requests.filter(id=key).first()):
        with suppress(WorkflowError):  # it is raised again under the lock
            request = Request.load(wait.run, wait)
            rule.voter_for(request, persons.load(user), clock.now())
            _fields(request, vote)
            vote.uploads.write()


def why_wrong_kind(wait: Wait, verdict: Verdict) -> NotAllowed | None:
    if wait.is_task and verdict != Verdict.COMPLETED:
        return NotAllowed(_("This is a task. It is completed, not decided."), code="is_task")
    if verdict == Verdict.COMPLETED and not wait.is_task:
        return NotAllowed(_("This is an approval. Approve or reject it."), code="not_task")
    return None


def record(
    changes: UnitOfWork,
    request: Request,
    person: Person,
    vote: Vote,
    readings: Mapping[UUID, Copy | None],
) -> bool:
    """Returns whether it is new, and no repeat."""
    run, wait, root = request.run, request.wait, request.run.outermost
    verdict, comment = vote.verdict, vote.comment
    if _is_a_repeat(request, person, vote):
        return False
    voter = rule.voter_for(request, person, changes.now)
    if wrong_kind := why_wrong_kind(wait, verdict):
        raise wrong_kind
    if root.subject_type and (refusal := subject_checks.refusal(root, readings[root.id])):
        raise refusal
    values, about = _fields(request, vote), {}
    if verdict == Verdict.COMPLETED:
        about["outcome"] = _outcome(request, vote.outcome)
    elif verdict == Verdict.SENT_BACK:
        about["to"] = sending_back.target_for(request, vote.to)
        sending_back.hand_back(changes, request, person, comment, about["to"])
    vote.uploads.keep(changes, root.id, values)

    decision = changes.add(
        Decision,
        wait_id=wait.id,
        voter=voter.key,
        voter_name=voter.name,
        actor=person.key,
        actor_name=person.name,
        usernames=[person.username, voter.username],
        verdict=verdict.value,
        comment=comment,
        data=values,
        at=changes.now,
    )
    request.decisions.append(decision)
    for principal in request.other_selves(person) | request.other_selves(voter):
        if request.add(principal, Role.VOTED):
            changes.add_approver(wait, principal, Role.VOTED)
    if verdict == Verdict.APPROVED and request.is_regular(voter):
        wait.approvals += 1
    elif verdict == Verdict.REJECTED:
        wait.rejections += 1
    details = {
        "wait": wait.id,
        "fields": values,
        "for": voter.name if voter.key != person.key else None,
        **{name: value for name, value in about.items() if value},
    }
    changes.log(run, verdict, wait.node, by=person, text=comment, data=details)
    changes.happenings.append(Happening("approval_decided", run, wait, decision))
    changes.save(run, wait)
    if verdict == Verdict.SENT_BACK:
        changes.close(run, wait, Wait.Status.SENT_BACK.value, person.name)
        if about["to"] is None:
            changes.happenings.append(Happening("sent_back", run, wait, decision))
    elif status := request.settlement():
        if wait.is_task:
            wait.result = _task_result(decision, about["outcome"])
        else:
            wait.result = _result(request.decisions)
        changes.close(run, wait, str(status), person.name)
        changes.instruct(run)
    return True


def _is_a_repeat(request: Request, person: Person, vote: Vote) -> bool:
    for earlier in request.decisions:
        if earlier.actor == person.key and earlier.verdict == vote.verdict:
            is_same_outcome = vote.outcome in (None, (request.wait.result or {}).get("outcome"))
            return is_same_outcome and (vote.data is None or earlier.data == _fields(request, vote))
    return False


def _fields(request: Request, vote: Vote) -> dict[str, Any]:
    data, wait = vote.data, request.wait
    is_rejection = vote.verdict == Verdict.REJECTED
    declared = request.node.rejection_fields if is_rejection else request.node.fields
    if vote.verdict == Verdict.SENT_BACK or not (data or declared):
        return {}
    if isinstance(data, Mapping | None) and not is_rejection:
        data = {**(wait.initial or {}), **(data or {})}
    vote.uploads.root_id = wait.root_id or wait.run_id
    what = _("The answer") if wait.is_task else _("The decision")
    return fields.clean(declared, data, what, vote.uploads)


def _outcome(request: Request, given: str | None) -> str | None:
    known = request.node.outcome_names
    if given in known or (given is None and len(known) < 2):
        return given or next(iter(known), None)
    message = (
        _("Choose an outcome: %s.") % ", ".join(known) if known else _("This task has no outcomes.")
    )
    raise InvalidInput(message, fields={"outcome": [message]})


def bar_from_other_items(
    changes: UnitOfWork, request: Request, loaded: dict[UUID | None, Request]
) -> None:
    """Where ``distinct_from`` names its own for_each. Later items look as they open."""
    run, name = request.run, node_of(request.wait.node)
    if name not in request.node.distinct_from:
        return
    yeses = [each for each in request.decisions if each.verdict == Verdict.APPROVED]
    people = {Principal(key) for each in yeses for key in (each.actor, each.voter)}
    people.update(request.roles[Role.VOTED])
    items = Wait.objects.filter(run=run, closed_at=None, node__startswith=f"{name}[")
    others = [wait for wait in items if wait.id != request.wait.id and node_of(wait.node) == name]
    unloaded = Request.load_many((run, wait) for wait in others if wait.id not in loaded)
    for other in unloaded:
        loaded[other.wait.id] = other
    for other in (loaded[wait.id] for wait in others):
        new = [
            key for key in sorted(people) if other.wait.is_open and other.add(key, Role.UPSTREAM)
        ]
        for key in new:
            changes.add_approver(other.wait, key, Role.UPSTREAM)
        if new:
            other.wait.recount_at = changes.now
            changes.save(run, other.wait)
    changes.instruct(run)


def _task_result(decision: Decision, outcome: str | None) -> dict[str, Any]:
    """It has no time, so that the same answers given again change nothing below."""
    return {
        "data": decision.data,
        "person": decision.usernames[0],
        "on_behalf_of": decision.usernames[1] if decision.is_delegated else None,
        "outcome": outcome,
        "comment": decision.comment,
    }


def _result(decisions: list[Decision]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    # What somebody wrote in rejecting it is no part of what was approved.
    counted = (Verdict.APPROVED, decisions[-1].verdict)
    for decision in (each for each in decisions if each.verdict in counted):
        for name, value in decision.data.items():
            if name not in data or value not in (None, "", []):
                data[name] = value
    return {
        "data": data,
        "decisions": [
            {
                "person": decision.usernames[0],
                "on_behalf_of": decision.usernames[1] if decision.is_delegated else None,
                "verdict": decision.verdict,
                "time": decision.at,
                "comment": decision.comment,
                "data": decision.data,
            }
            for decision in decisions
        ],
    }
