"""Waits as one viewer may see them: in a list, or within their run."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import F, OuterRef, Q, Subquery
from django.utils.translation import gettext as _

from workflows.authoring.fields import label_of
from workflows.models import Approver, Decision, Wait
from workflows.models.approvals import Role
from workflows.models.waits import REQUEST_KINDS, WaitQuerySet
from workflows.people import directory, folding, persons
from workflows.people.principals import Principal
from workflows.reading.visibility import Sight, Viewer

# The columns of a run that can each hold a megabyte, which lists leave unread.
BULKY = (
    "input",
    "feedback",
    "next_round",
    "subject_values",
    "subject_keys",
    "instructions",
    "names",
)

_MOST_NAMES = 6


@dataclass(frozen=True, kw_only=True)
class WaitView:
    id: UUID
    node: str
    kind: str
    status: str
    round: int
    title: str  # if it is withheld, its node's name
    withheld: bool
    opened_at: datetime
    deadline: datetime | None
    due_at: datetime | None
    wanted_by: datetime | None  # when it is due, or else its deadline
    is_overdue: bool
    claimed_by: str | None  # their name
    closed_at: datetime | None
    closed_by: str | None

    run: UUID
    workflow: str
    run_title: str
    run_round: int
    requester: str | None
    requester_name: str | None

    quorum: int | None
    approvals: int
    rejections: int
    shortfall: str | None
    events: list[str] | None
    key: str | None

    @property
    def is_open(self) -> bool:
        return self.status == Wait.Status.OPEN

    @property
    def is_request(self) -> bool:
        return self.kind in REQUEST_KINDS

    @property
    def is_task(self) -> bool:
        return self.kind == Wait.Kind.TASK

    @property
    def status_label(self) -> str:
        return str(Wait.Status(self.status).label)


def wait_view(sight: Sight, wait: Wait) -> WaitView:
    run, is_seen = sight.run, sight.sees_wait(wait)
    return WaitView(
        id=wait.id,
        node=wait.node,
        kind=wait.kind,
        status=wait.status,
        round=wait.round,
        title=wait.title if is_seen else label_of(wait.node),
        withheld=not is_seen,
        opened_at=wait.opened_at,
        deadline=wait.deadline,
        due_at=wait.due_at,
        wanted_by=wait.wanted_by,
        is_overdue=wait.is_overdue,
        claimed_by=wait.claimed_by_name,
        closed_at=wait.closed_at,
        closed_by=wait.closed_by,
        run=run.id,
        workflow=run.workflow,
        run_title=sight.title,
        run_round=run.round,
        requester=run.requester_username,
        requester_name=run.requester_name,
        quorum=wait.quorum,
        approvals=wait.approvals,
        rejections=wait.rejections,
        shortfall=wait.shortfall if is_seen else None,
        events=wait.events,
        key=wait.key if sight.is_whole else None,
    )


def own_views(viewer: Viewer, waits: Iterable[Wait]) -> list[WaitView]:
    """For an inbox, the requests that they decided, or an operator's list of any waits."""
    return [wait_view(Sight(viewer, wait.run, asked=[wait]), wait) for wait in waits]


def for_listing(waits: WaitQuerySet) -> WaitQuerySet:
    """With their runs, and without the columns that can each hold a megabyte."""
    bulky = ("result", "description", "item", "initial", *(f"run__{name}" for name in BULKY))
    return waits.select_related("run").defer(*bulky)


def searching(viewer: Viewer, text: str, columns: Collection[str]) -> Q:
    """For ``own_views``: these columns, and the run's title unless it is a later round's."""
    with_title = folding.containing(text, [*columns, "run__title"])
    if viewer.sees_all or not with_title:
        return with_title
    return with_title & (Q(round=F("run__round")) | folding.containing(text, columns))


def decided_by(viewer: Viewer) -> WaitQuerySet:
    """The requests on which they have cast a vote."""
    votes = Decision.objects.filter(actor=persons.key_of(viewer.user))
    return Wait.objects.filter(id__in=votes.values("wait_id"))


def latest_votes_first(viewer: Viewer) -> WaitQuerySet:
    """As ``decided_by``, each with their ``verdict`` and when they ``voted_at``."""
    own = Decision.objects.filter(wait=OuterRef("id"), actor=persons.key_of(viewer.user))
    voted = decided_by(viewer).annotate(
        verdict=Subquery(own.values("verdict")), voted_at=Subquery(own.values("at"))
    )
    return voted.order_by("-voted_at", "id")


def awaited(waits: Collection[WaitView]) -> dict[UUID, str]:
    """What each is waiting for, in words. It takes a few queries, however many there are."""
    named: dict[UUID, list[Principal]] = defaultdict(list)
    rows = Approver.objects.filter(wait__in=[wait.id for wait in waits], role=Role.APPROVER)
    for wait_id, principal in rows.order_by("principal").values_list("wait_id", "principal"):
        named[wait_id].append(Principal(principal))
    labels = directory.labels({each for some in named.values() for each in some[:_MOST_NAMES]})

    def words(wait: WaitView) -> str:
        if wait.kind == Wait.Kind.TIMER:
            return _("its time")
        if wait.kind == Wait.Kind.EVENT:
            values = {"event": " / ".join(wait.events or ()), "key": wait.key}
            keyed = _("the event %(event)s, with the key %(key)s")
            return (keyed if wait.key else _("the event %(event)s")) % values
        if wait.claimed_by:
            return _("%s, who has claimed it") % wait.claimed_by
        principals = named[wait.id]
        who = ", ".join(labels[each] for each in principals[:_MOST_NAMES]) or _("nobody")
        if len(principals) > _MOST_NAMES:
            who += "…"
        votes = {"who": who, "votes": wait.approvals, "quorum": wait.quorum}
        return who if wait.quorum == 1 else _("%(who)s (%(votes)s of %(quorum)s approved)") % votes

    return {wait.id: words(wait) for wait in waits}
