"""One request, with all that a decision page needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from workflows import clock
from workflows.approvals import rule
from workflows.approvals.requests import Request, fingerprint
from workflows.authoring.fields import label_of
from workflows.engine.core import workers
from workflows.graph.schema import Asking, FormField
from workflows.graph.statuses import Status
from workflows.models import Decision, NodeRecord, Run, Wait
from workflows.models.nodes import node_of
from workflows.people import directory
from workflows.people.persons import Person
from workflows.reading import actions, display, history
from workflows.reading.display import Change, Snapshot, Value
from workflows.reading.visibility import Sight
from workflows.reading.waits import WaitView, wait_view

_MOST_RESULTS = 20


@dataclass(frozen=True, kw_only=True)
class FieldView:
    name: str
    type: str
    label: str
    help: str
    required: bool
    default: Any
    min: Any
    max: Any
    choices: list[str]
    multiline: bool
    multiple: bool
    max_size: int | None
    extensions: list[str] | None


@dataclass(frozen=True, kw_only=True)
class Returned:
    """Why a later approver sent the run back to this node, or to one above it."""

    by: str
    comment: str


@dataclass(frozen=True, kw_only=True)
class Question:
    """What is being asked. It is all that the holder of a link may see."""

    title: str
    description: str | None
    values: Snapshot
    has_item: bool
    item: Any
    node: Asking
    initial: dict[str, Any]
    seen: str
    is_task: bool

    @property
    def outcomes(self) -> list[str]:
        return self.node.outcome_names

    @property
    def rejection_fields(self) -> list[FieldView]:
        return field_views(self.node.rejection_fields, {})

    @property
    def fields(self) -> list[FieldView]:
        return field_views(self.node.fields, self.initial)

    @property
    def details(self) -> list[Value]:
        """Its item in a for_each, and then its values."""
        return [*self._item, *self.values.labelled]

    @property
    def glance(self) -> list[Value]:
        """The first few plain values, for a list. It makes no query."""
        return [*self._item, *self.values.plain][:3]

    @property
    def _item(self) -> list[Value]:
        return [display.value_of(_("Item"), self.item)] if self.has_item else []


@dataclass(frozen=True, kw_only=True)
class News:
    """Why somebody is being asked again."""

    changes: list[Change]
    is_since_own_decision: bool
    redone: list[str]  # the nodes upstream that have a new result
    new_results: list[Value]
    returned: Returned | None


@dataclass(frozen=True, kw_only=True)
class VoteView:
    verdict: str
    label: str
    person: str  # a username
    name: str
    on_behalf_of: str | None  # a username
    on_behalf_of_name: str | None
    at: datetime
    comment: str
    data: dict[str, Any]
    fields: list[Value]  # the data, as people read it
    is_own: bool


@dataclass(frozen=True, kw_only=True)
class RequestView(WaitView):
    question: Question
    news: News
    approvers: list[str]
    added: list[str]  # the names of those whose yes is needed too, and is still to come
    deciders: list[str]
    decisions: list[VoteView]
    activity: list[history.Said]  # in the rest of the run
    actions: actions.RequestActions
    warning: str | None

    @property
    def earlier(self) -> list[history.Said]:
        """The votes on other requests that came before this one's end, oldest first."""
        return [
            each
            for each in reversed(self.activity)
            if each.request and not each.withheld
            if self.closed_at is None or each.at < self.closed_at
        ]

    @property
    def own_vote(self) -> VoteView | None:
        return next((vote for vote in self.decisions if vote.is_own), None)


def request_view(sight: Sight, wait: Wait) -> RequestView:
    """For a request that the viewer may see."""
    run, person = sight.run, sight.viewer.person
    request, asked = Request.load(run, wait), question(run, wait)
    return RequestView(
        **vars(wait_view(sight, wait)),
        question=asked,
        news=news(run, wait, asked.values, person),
        approvers=list(directory.labels(request.named).values()),
        added=list(request.still_required.values()),
        deciders=[each.name for each in rule.deciders(request, clock.now())],
        decisions=[_vote(request, decision, person) for decision in request.decisions],
        activity=[each for each in history.activity(sight) if each.request != wait.id],
        actions=actions.on_request(sight, request),
        warning=workers.missing_worker(run),
    )


def question(run: Run, wait: Wait) -> Question:
    return Question(
        title=wait.title,
        description=wait.description,
        values=Snapshot.of(run, wait.values_number),
        has_item=wait.node != node_of(wait.node),
        item=wait.item,
        node=run.graph.asking[node_of(wait.node)],
        initial=wait.initial or {},
        seen=fingerprint(wait),
        is_task=wait.is_task,
    )


def news(run: Run, wait: Wait, values: Snapshot, person: Person) -> News:
    own = _last_decided(run, wait, person) if wait.values_number > 1 else None
    number = own or _last_shown(run, wait)
    changes = []
    if number != wait.values_number:
        changes = display.changes_between(Snapshot.of(run, number), values)
    records = _redone(run, wait)
    results = [_new_result(values, record) for record in records[:_MOST_RESULTS]]
    if _follows_an_outer_change(run, wait):  # which its approvers may not see
        results = [Value(_("The outer run"), _("Its values or its results have changed."))]
    return News(
        changes=changes,
        is_since_own_decision=own is not None,
        redone=[record.name for record in records],
        new_results=results,
        returned=wait.returned
        and Returned(by=wait.returned["by"], comment=wait.returned["comment"]),
    )


def field_views(fields: Mapping[str, FormField], initial: Mapping[str, Any]) -> list[FieldView]:
    return [
        FieldView(
            **field.model_dump(include={"type", "help", "min", "max", "choices"}),
            **field.model_dump(include={"multiline", "multiple"}),
            extensions=field.extensions or None,
            max_size=field.max_size if field.type == "file" else None,
            name=name,
            label=label_of(name, field),
            required=field.required and initial.get(name, field.default) is None,
            default=initial.get(name, field.default),
        )
        for name, field in fields.items()
    ]


def _new_result(values: Snapshot, record: NodeRecord) -> Value:
    label = values.title_of(record.node) if record.index is None else label_of(record.name)
    if record.node not in values.graph.asking:
        return display.value_of(label, record.result)
    answers = display.decision_fields(values.graph, record.node, record.result["data"])
    outcome = label_of(record.result["outcome"] or "")
    if not answers:
        return Value(label, outcome or display.NOTHING)
    return Value(f"{label}: {outcome}" if outcome else label, parts=tuple(answers))


def _vote(request: Request, decision: Decision, viewer: Person) -> VoteView:
    actor, voter = decision.usernames
    outcome = request.wait.result["outcome"] if request.wait.is_task else None
    return VoteView(
        verdict=decision.verdict,
        label=label_of(outcome) if outcome else decision.get_verdict_display(),
        person=actor,
        name=decision.actor_name,
        on_behalf_of=voter if decision.is_delegated else None,
        on_behalf_of_name=decision.voter_name if decision.is_delegated else None,
        at=decision.at,
        comment=decision.comment,
        data=decision.data,
        fields=display.decision_fields(request.run.graph, request.wait.node, decision.data),
        is_own=decision.actor == viewer.key,
    )


def _last_decided(run: Run, wait: Wait, person: Person) -> int | None:
    """The number of the values that this person last voted on, before this request."""
    votes = Decision.objects.filter(actor=person.key, wait__run=run).exclude(wait=wait)
    votes = votes.filter(wait__values_number__lte=wait.values_number)
    if wait.closed_at:
        votes = votes.filter(at__lt=wait.closed_at)
    return votes.order_by("at").values_list("wait__values_number", flat=True).last()


def _last_shown(run: Run, wait: Wait) -> int:
    """For somebody who has not voted yet: the older values that anybody last voted on, or if
    nobody has, the first that were asked about."""
    if wait.values_number == 1:
        return 1
    older = run.waits.requests().filter(values_number__lt=wait.values_number)
    older = older.filter(Q(round__lt=wait.round) | Q(node=wait.node))
    numbers = older.order_by("values_number").values_list("values_number", flat=True)
    first = 1 if wait.round > 1 else wait.values_number
    return numbers.filter(decisions__isnull=False).last() or numbers.first() or first


def _others_in_round(run: Run, wait: Wait) -> QuerySet[Wait]:
    return run.waits.filter(node=wait.node, round=wait.round).exclude(id=wait.id)


def _redone(run: Run, wait: Wait) -> list[NodeRecord]:
    """Of an open request that is asked again within its round: the nodes upstream that have given
    a result since it was last asked. Approvals are left out, as their votes are shown anyway."""
    last = _others_in_round(run, wait).order_by("opened_at").last() if wait.is_open else None
    if last is None:
        return []
    graph = run.graph
    since = run.nodes.filter(ended_at__gt=last.opened_at, status=Status.SUCCESS)
    return [
        record
        for record in since.order_by("ended_at", "name")
        if record.is_of_a_node and not record.is_whole and record.node not in graph.approvals
        if graph.is_upstream(record.node, of=node_of(wait.node))
    ]


def _follows_an_outer_change(run: Run, wait: Wait) -> bool:
    """Whether this is the first open request of a round that the run's parent began."""
    if not (run.parent_id and wait.is_open and wait.round > 1) or "by" in (run.feedback or {}):
        return False
    return not _others_in_round(run, wait).exists()
