"""Which runs a user finds, and how much of each they are shown.

Its requester and operators see a run whole. An approver sees what they were asked about and all
that led up to it, as it was then. Of the rest they see only statuses: the payment that follows a
yes, another department's branch and a later round's values are none of their business.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils.functional import cached_property
from django.utils.translation import gettext as _

from workflows.approvals.taking_part import Ties
from workflows.engine.core import locks
from workflows.exceptions import NotAllowed
from workflows.models import NodeRecord, Run, Wait
from workflows.models.nodes import UNDO, node_of
from workflows.models.runs import RunQuerySet
from workflows.people import folding, permissions, persons
from workflows.people.persons import Person
from workflows.reading.display import Snapshot

_INSTANT = timedelta(microseconds=1)
_ABOUT_TIME = ("run", "node", "round", "values_number", "opened_at", "closed_at")


class Viewer:
    """A user, for as long as one page or one call takes. ``None`` is the application itself."""

    def __init__(self, user: Any) -> None:
        self.user = user

    @cached_property
    def person(self) -> Person:
        return persons.load(self.user)

    @cached_property
    def ties(self) -> Ties:
        return Ties(self.person)

    @cached_property
    def is_operator(self) -> bool:
        return permissions.holds(self.user, "view_run")

    @property
    def sees_all(self) -> bool:
        return self.user is None or self.is_operator

    def runs(self) -> RunQuerySet:
        if self.sees_all:
            return Run.objects.all()
        if not self.person.is_active:
            return Run.objects.none()
        return Run.objects.filter(Q(requester=self.user.pk) | self.ties.to_runs())

    def searching(self, text: str, columns: Collection[str]) -> Q:
        """For runs: in these columns, and in the title unless they have not seen that round's."""
        with_title = folding.containing(text, [*columns, "title"])
        if self.sees_all or not with_title:
            return with_title
        sees_title = Q(round=1) | Q(requester=self.user.pk) | self.ties.to_present_round()
        return with_title & (sees_title | folding.containing(text, columns))

    def sights(self, runs: Collection[Run]) -> list["Sight"]:
        """For a list of runs, in one query."""
        sights = [Sight(self, run) for run in runs]
        partial = [sight for sight in sights if not sight.is_whole]
        asked = defaultdict(list)
        for wait in self.asked_in([sight.run for sight in partial]) if partial else ():
            asked[wait.run_id].append(wait)
        for sight in partial:
            sight.asked = asked[sight.run.id]
        return sights

    def asked_in(self, runs: Collection[Run]) -> list[Wait]:
        return list(self.ties.waits_in(runs).only(*_ABOUT_TIME))

    def find_run(self, given: Any, *, or_holder_of: str | None = None) -> "Sight":
        """Raises ``NotFound``, in the same way for a run that is hidden.

        ``or_holder_of``: a permission to act that needs no sight of the run.
        """
        sight = Sight(self, locks.get_run(given))
        if not self._admits(sight, or_holder_of):
            raise locks.no_such_run(getattr(given, "pk", given))
        return sight

    def find_in_run(self, given: Any, *, or_holder_of: str | None = None) -> tuple["Sight", Wait]:
        """A request in a run that they may see, to act on. Raises ``NotFound``."""
        requests = Wait.objects.requests().select_related("run")
        wait = requests.filter(id=key).first() if (key := locks.id_of(given)) else None
        if wait and self._admits(sight := Sight(self, wait.run), or_holder_of):
            return sight, wait
        raise locks.no_such_request(getattr(given, "pk", given))

    def find_request(self, given: Any) -> tuple["Sight", Wait]:
        """A request to read. Raises ``NotFound``, or ``NotAllowed`` if they see only its run."""
        sight, wait = self.find_in_run(given)
        if not sight.sees_wait(wait):
            raise NotAllowed(_("You are not an approver of this request."), code="not_approver")
        return sight, wait

    def find_requests(self, ids: Collection[UUID]) -> list[UUID]:
        """Those of these ids, each once and in order, that are in runs that they may see."""
        runs = dict(Wait.objects.filter(id__in=ids).values_list("id", "run_id"))
        shown = set(self.runs().filter(id__in=set(runs.values())).values_list("id", flat=True))
        return [key for key in dict.fromkeys(ids) if runs.get(key) in shown]

    def _admits(self, sight: "Sight", permission: str | None) -> bool:
        return bool(permission and permissions.holds(self.user, permission)) or sight.sees_run


class Sight:
    """How much of one run a viewer may see. The views ask it; interfaces need not."""

    def __init__(self, viewer: Viewer, run: Run, asked: list[Wait] | None = None) -> None:
        self.viewer = viewer
        self.run = run
        self.is_whole = viewer.sees_all or permissions.is_requester(viewer.user, run)
        if asked is not None:
            self.asked = asked

    @cached_property
    def asked(self) -> list[Wait]:
        """The run's requests in which the viewer takes part."""
        return self.viewer.asked_in([self.run])

    @property
    def sees_run(self) -> bool:
        return self.is_whole or bool(self.asked)

    @cached_property
    def last_round(self) -> int:
        if self.is_whole or self.run.round == 1:
            return self.run.round
        return max((wait.round for wait in self.asked), default=1)

    @cached_property
    def values(self) -> Snapshot:
        """The latest that they were asked about."""
        if self.is_whole:
            return Snapshot.of(self.run)
        return Snapshot.of(self.run, max((wait.values_number for wait in self.asked), default=1))

    @cached_property
    def title(self) -> str:
        return self.run.title if self.last_round == self.run.round else self.values.title

    @property
    def reason(self) -> str | None:
        """Why the run is blocked. The full reason can quote a step's error."""
        if self.run.reason and not self.is_whole:
            return _("This run needs an operator.")
        return self.run.reason

    def sees_wait(self, wait: Wait) -> bool:
        return self.was_asked(wait.id) or self.sees(wait.node, wait.opened_at)

    def was_asked(self, wait_id: UUID) -> bool:
        return not self.is_whole and wait_id in self._asked_ids

    def sees_result(self, record: NodeRecord) -> bool:
        # A node that asks people ends only after its request has closed.
        is_asking = record.node in self.run.graph.asking and not record.is_whole
        return self.sees(record.name, record.started_at if is_asking else record.ended_at)

    def sees(self, record: str, at: datetime | None) -> bool:
        """Whether they may see what this record held at that moment; with none, at any."""
        if self.is_whole:
            return True
        horizons = [self._by_record[record]] if record in self._by_record else []
        if not record.endswith(UNDO):
            horizons += self._below(node_of(record))
        return any(at is None or until is None or at <= until for until in horizons)

    @cached_property
    def _asked_ids(self) -> set[UUID]:
        return {wait.id for wait in self.asked}

    @cached_property
    def _by_record(self) -> dict[str, datetime | None]:
        return _horizons((wait.node, wait) for wait in self.asked)

    @cached_property
    def _by_node(self) -> dict[str, datetime | None]:
        return _horizons((node_of(wait.node), wait) for wait in self.asked)

    def _below(self, node: str) -> list[datetime | None]:
        is_upstream = self.run.graph.is_upstream
        return [until for each, until in self._by_node.items() if is_upstream(node, of=each)]


def _horizons(asked: Iterable[tuple[str, Wait]]) -> dict[str, datetime | None]:
    """For each name, the last moment at which it was being asked; ``None`` if it still is."""
    found: dict[str, datetime | None] = {}
    for name, wait in asked:
        # The next request may open in the very instant in which this one is withdrawn.
        until = wait.closed_at and max(wait.closed_at - _INSTANT, wait.opened_at)
        earlier = found.get(name, until)
        found[name] = earlier and until and max(earlier, until)
    return found
