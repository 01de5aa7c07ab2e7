"""A root and its child runs in memory. They share the root's lock, and are planned as one graph.

A child is read only when something needs it, and then only its rows that have changed.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator
from uuid import UUID

from workflows.authoring.subjects import Copy
from workflows.db import queries
from workflows.engine.core.levels import first_level
from workflows.engine.core.state import Place, RunState
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.models import NodeRecord, Run, Wait
from workflows.people.directory import Directory

MOST_CHILDREN = 200  # of each depth, that one transaction plans only because they are due
MOST_ITEMS = 500  # that one transaction starts, so that a long list holds up no other run


class Family:
    def __init__(self, run: Run) -> None:
        self.root = RunState(run, self)
        self.members = {run.id: self.root}
        self.appetite = MOST_CHILDREN

    @classmethod
    def read(cls, root: Run, changes: UnitOfWork | None = None) -> "Family":
        """For a command or a page, which asks what a rewind would do."""
        family = cls(root)
        family.begin(changes or UnitOfWork(), Directory())
        [(_run, records, waits)] = queries.read_runs({root.id: None})
        family.root.absorb(root, records, waits)
        return family

    def begin(self, changes: UnitOfWork, directory: Directory) -> None:
        self.changes = changes
        self.directory = directory
        self.root.begin(changes)
        self._up_to_date = {self.root.run.id}
        self.awake: dict[RunState, None] = {}  # those that need planning, in order
        self.planned: dict[RunState, None] = {}
        self.children_taken: dict[int, int] = defaultdict(int)  # because they were due, by depth
        self.items_to_start = MOST_ITEMS
        self.has_counted_rewind = False
        self.additions: dict[object, list[Wait]] = {}  # see `earlier_requests`
        self.reading: Copy | None = None  # the subject, as a comparison has just found it
        self.reading_is_final = False  # it was asked for after every node had ended
        self.has_followed_reading = False

    def wake(self, state: RunState) -> None:
        self.awake[state] = None

    def add(self, run: Run, parent: RunState) -> RunState:
        """Take in a child run that is not in memory."""
        state = self.members[run.id] = RunState(run, self, parent)
        state.begin(self.changes)
        self._up_to_date.add(run.id)
        return state

    def member(self, run_id: UUID) -> RunState:
        return self.load([run_id])[0]

    def load(self, run_ids: Collection[UUID]) -> list[RunState]:
        """These members, as the database has them now."""
        if wanted := {key for key in run_ids if key not in self._up_to_date}:
            self._read(wanted)
        return [self.members[key] for key in run_ids]

    def children_of(self, links: Iterable[NodeRecord]) -> list[RunState]:
        return self.load([link.child_id for link in links if link.child_id])

    def within(
        self, state: RunState, records: Iterable[NodeRecord], *, past_turns: bool = True
    ) -> Iterator[Place]:
        """These records, their items, and the same of their child runs, outermost first."""
        places = [(state, record) for record in records]
        while places:
            places += [
                (each, item)
                for each, whole in places
                for item in (each.items_of(whole) if past_turns else self.that_count(each, whole))
            ]
            yield from places
            children = self.children_of(record for _state, record in places)
            places = [(child, record) for child in children for record in child.nodes()]

    def that_count(self, state: RunState, whole: NodeRecord) -> list[NodeRecord]:
        """A for_each's items. Of a loop, the turns from the first whose yes may still be used."""
        items = state.items_of(whole)
        if whole.turn is None:
            return items
        self.children_of(items)  # all in one query
        turns = items[: whole.turn + 1]
        first = first_level([list(self.within(state, [turn])) for turn in turns])
        return turns[first:]

    def live_within(self, links: Iterable[NodeRecord]) -> list[RunState]:
        """The child runs of these links, and their live descendants, outermost first."""
        found: list[RunState] = []
        while children := self.children_of(links):
            found += children
            links = [link for child in children for link in child.live_links()]
        return found

    def live(self, state: RunState) -> list[RunState]:
        """This run and its live descendants."""
        return [state, *self.live_within(state.live_links())]

    def keep(self, run_ids: Container[UUID]) -> None:
        """Forget the other child runs."""
        if len(self.members) == 1:
            return
        wanted = (state for key, state in self.members.items() if key in run_ids)
        kept = {each for state in (self.root, *wanted) for each in state.lineage()}
        self.members = {state.run.id: state for state in kept}
        self.awake = {}
        self.planned = {}

    def _read(self, run_ids: set[UUID]) -> None:
        known = {key: self.members[key].run.revision for key in run_ids if key in self.members}
        now = queries.revisions_of(known)
        unchanged = {key for key, revision in known.items() if now.get(key) == revision}
        found = queries.read_runs({key: known.get(key) for key in run_ids - unchanged})
        runs = [*(self.members[key].run for key in unchanged), *(run for run, _, _ in found)]
        self.load({run.parent_id for run in runs if run.parent_id} - run_ids)
        for run in sorted(runs, key=lambda run: run.depth):
            run.root = self.root.run
            if run.id in self.members:
                self.members[run.id].begin(self.changes)
                self._up_to_date.add(run.id)
            elif run.parent_id:
                self.add(run, self.members[run.parent_id])
        for run, records, waits in found:
            self.members[run.id].absorb(run, records, waits)
