"""What a viewer may do now. Each refusal is the one that the command itself would raise."""

from dataclasses import dataclass

from django.utils.functional import cached_property

from workflows import clock
from workflows.approvals import rule
from workflows.approvals.requests import Request
from workflows.engine.commands import (
    approvers,
    queues,
    repairs,
    runs,
    sending_back,
    subject_checks,
    votes,
)
from workflows.engine.core.family import Family
from workflows.engine.core.state import RunState
from workflows.exceptions import Conflict, WorkflowError
from workflows.graph.statuses import BROKEN
from workflows.models import NodeRecord, Run
from workflows.models.approvals import Verdict
from workflows.people import permissions
from workflows.people.persons import Person
from workflows.reading.visibility import Sight


@dataclass(frozen=True)
class Offer:
    """True if the action would be accepted."""

    refusal: WorkflowError | None

    def __bool__(self) -> bool:
        return self.allowed

    @property
    def allowed(self) -> bool:
        return self.refusal is None

    @property
    def code(self) -> str | None:
        return self.refusal.code if self.refusal else None

    @property
    def detail(self) -> str | None:
        return str(self.refusal) if self.refusal else None


@dataclass(frozen=True, kw_only=True)
class RunActions:
    cancel: Offer
    resubmit: Offer
    comment: Offer


@dataclass(frozen=True, kw_only=True)
class Voting:
    approve: Offer
    reject: Offer
    send_back: Offer
    complete: Offer
    ways_back: list[str | None]  # that are still open: nodes, and None for the requester
    acting_for: str | None  # the name of whoever's vote it would be, if not their own
    answer: Offer  # whichever of `approve` and `complete` its kind of request takes


@dataclass(frozen=True, kw_only=True)
class RequestActions(Voting):
    claim: Offer
    release: Offer
    add_approver: Offer
    reassign: Offer
    comment: Offer


@dataclass(frozen=True, kw_only=True)
class NodeActions:
    retry: Offer
    set_result: Offer


def on_run(sight: Sight) -> RunActions:
    user, run = sight.viewer.user, sight.run
    return RunActions(
        cancel=Offer(runs.why_no_cancel(user, run)),
        resubmit=Offer(runs.why_no_resubmit(user, run)),
        comment=_commenting(sight),
    )


def voting(request: Request, person: Person) -> Voting:
    acting_for = None
    try:
        voter = rule.voter_for(request, person, clock.now())
    except WorkflowError as error:
        refusal: WorkflowError | None = error
    else:
        acting_for = voter.name if voter.key != person.key else None
        refusal = _why_outdated(request.run.outermost)
    wait, ways_back = request.wait, {} if refusal else sending_back.refusals(request)
    deciding = Offer(refusal or votes.why_wrong_kind(wait, Verdict.APPROVED))
    return Voting(
        approve=deciding,
        reject=deciding,
        send_back=Offer(deciding.refusal or sending_back.why_not_at_all(ways_back)),
        complete=Offer(refusal or votes.why_wrong_kind(wait, Verdict.COMPLETED)),
        ways_back=[to for to, is_too_late in ways_back.items() if not is_too_late],
        acting_for=acting_for,
        answer=Offer(refusal),
    )


def on_request(sight: Sight, request: Request) -> RequestActions:
    user, person, now = sight.viewer.user, sight.viewer.person, clock.now()
    return RequestActions(
        **vars(voting(request, person)),
        claim=Offer(queues.why_no_claim(request, person, now)),
        release=Offer(queues.why_no_release(request.wait, user, now)),
        add_approver=Offer(approvers.why_no_adding(request, person, now)),
        reassign=Offer(approvers.why_no_reassign(user, request.wait, now)),
        comment=_commenting(sight),
    )


class Repairs:
    """For the nodes of one run. Its family and its subject are read only if they matter."""

    def __init__(self, sight: Sight) -> None:
        self._run, self._user = sight.run, sight.viewer.user

    def on(self, record: NodeRecord) -> NodeActions | None:
        """``None`` unless it has gone wrong, or is a step or an event that waits."""
        is_waiting = record.wait_id and record.node not in self._run.graph.asking
        has_gone_wrong = record.status in BROKEN or record.in_doubt or self.is_outdated(record)
        if self._user is None or not (has_gone_wrong or is_waiting):
            return None
        return NodeActions(
            retry=Offer(permissions.why_not(self._user, "retry_run") or self._why_no_retry(record)),
            set_result=Offer(
                permissions.why_not(self._user, "set_result") or self._why_no_result(record)
            ),
        )

    def is_outdated(self, record: NodeRecord) -> bool:
        may_be = bool(record.readings and record.is_undecided)
        return may_be and repairs.is_outdated(self._state, record)

    def called_again(self, name: str, *, by_hand: bool) -> list[str]:
        """The other steps that this repair would call again."""
        record = self._state.records.get(name)
        return repairs.steps_called_again(self._state, record, by_hand=by_hand) if record else []

    def _why_no_retry(self, record: NodeRecord) -> WorkflowError | None:
        return repairs.why_no_retry(self._state, repairs.meant(self._state, record))

    def _why_no_result(self, record: NodeRecord) -> WorkflowError | None:
        way = repairs.way_to_set(self._state, repairs.meant(self._state, record), self._outdated)
        return way if isinstance(way, WorkflowError) else None

    @cached_property
    def _family(self) -> Family:
        return Family.read(self._run.outermost)

    @property
    def _state(self) -> RunState:
        return self._family.member(self._run.id)

    @cached_property
    def _outdated(self) -> Conflict | None:
        return _why_outdated(self._run.outermost)


def _commenting(sight: Sight) -> Offer:
    return Offer(runs.why_no_comment(sight.viewer.user, sight.run, lambda: bool(sight.asked)))


def _why_outdated(root: Run) -> Conflict | None:
    return subject_checks.refusal(root, subject_checks.read(root))
