"""A run in memory, indexed so that the work done follows the change, not the graph."""

import heapq
import weakref
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import UUID

from workflows.db.tables import table
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.graph.edges import Planner, counts_against
from workflows.graph.schema import Change, Node
from workflows.graph.statuses import BAD_ENDINGS, STOPPING, Status
from workflows.models import NodeRecord, Run, Wait
from workflows.models.nodes import COMPARISON, UNDO, Mark
from workflows.models.runs import Stage

if TYPE_CHECKING:
    from workflows.engine.core.family import Family

_NO_NODE = Node()  # for on_end and the comparison


class Snapshot:
    """A run's records as they were when a step was claimed, for that step's handler to read.

    Its worker may rewind the run meanwhile. Copying every record for every step would take too
    long, so one is copied here only when it is about to change.
    """

    def __init__(self, records: dict[str, NodeRecord]) -> None:
        self._records = records
        self.kept: dict[str, NodeRecord] = {}

    def get(self, name: str) -> NodeRecord | None:
        present = self._records.get(name)
        present = present and present.__copy__()  # first, since it is kept before it changes
        return self.kept.get(name, present)


class RunState:
    # Set for each transaction, by `begin`.
    changes: UnitOfWork
    now: datetime

    def __init__(self, run: Run, family: "Family", parent: "RunState | None" = None) -> None:
        self.run = run
        self.graph = run.graph
        self.parent = parent
        # Held weakly, so that a run which the worker lets go of is freed there and then.
        self.family: Family = weakref.proxy(family)
        me = weakref.proxy(self)
        ending, undecided = partial(RunState._ending, me), partial(RunState._is_undecided, me)
        self.planner = Planner(self.graph, ending, undecided)
        self.records: dict[str, NodeRecord] = {}
        self.waits: dict[UUID, Wait] = {}
        self._snapshots: list[weakref.ref[Snapshot]] = []  # oldest first

        # Indexes of the records, which `_index` keeps true.
        self.ready: dict[str, NodeRecord] = {}  # for a worker to claim now
        self.delayed: dict[str, NodeRecord] = {}  # or after a retry's delay
        self.running: dict[str, NodeRecord] = {}
        self.busy: dict[str, NodeRecord] = {}  # steps and child runs that must be left to finish
        self.finished: dict[str, NodeRecord] = {}  # the graph's nodes that have ended
        self.bad: dict[str, str] = {}  # those whose ending counts against the run
        self.stuck: dict[str, NodeRecord] = {}  # failures that only an operator can clear
        self.reopened: dict[str, NodeRecord] = {}  # nodes that wait to be decided again
        self.reopened_finals: dict[str, NodeRecord] = {}  # those that may hold a point of no return
        self.must_undo: dict[str, NodeRecord] = {}
        self.in_doubt: dict[str, NodeRecord] = {}
        self.held_children: dict[str, NodeRecord] = {}
        self.open_items: dict[str, dict[str, NodeRecord]] = defaultdict(dict)
        self.reopened_items: dict[str, dict[str, NodeRecord]] = defaultdict(dict)  # of the open
        self.bad_items: dict[str, dict[str, str]] = defaultdict(dict)
        self._paused_undos: dict[str, NodeRecord] = {}
        self._child_times: dict[str, datetime] = {}
        self._child_heap: list[tuple[datetime, str]] = []

        self.short: dict[UUID, Wait] = {}  # requests that too few people can approve
        self.next_wait_at: datetime | None = None  # no later than any wait's next moment

        # Shortcuts, dropped whenever they could be wrong.
        self.next_item: dict[str, int] = {}
        self.to_undo: dict[str, NodeRecord] | None = None
        self.items_stopped: set[str] = set()  # the for_each nodes whose open items have been told
        self.digests: dict[str, str] = {}
        self.values_digest: tuple[int, str] | None = None  # with the number of those values
        self.forced_below: dict[Change, set[str]] = defaultdict(set)

        # What planning has yet to follow up.
        self.closed: deque[Wait] = deque()  # waits whose nodes have not heard
        self.ended: deque[NodeRecord] = deque()  # records whose dependents have not heard
        self.deferred: set[str] = set()  # nodes whose turn has come, but that could not take it
        self.has_new_work_waiting = False  # one of those waits for a step, maybe in another run
        self.replan = True  # every undecided node needs a look
        self.swept_stage: str | None = None  # the stage for which unwanted work was last stopped

    def begin(self, changes: UnitOfWork) -> None:
        self.changes = changes
        self.now = changes.now
        self.check_at: datetime | None = None  # when a lease or a late event needs another look
        self.trouble: str | None = None  # why the run is blocked, if no record says

    def absorb(self, run: Run, records: Iterable[NodeRecord], waits: Iterable[Wait]) -> None:
        """Take in rows that were read from the database."""
        self.run = run
        self.swept_stage = self.to_undo = None
        self.items_stopped.clear()
        is_first_reading = not self.records
        for record in records:
            if self._snapshots and record.name in self.records:
                self.keep_for_running_steps(self.records[record.name])
            self.records[record.name] = record
            self._index(record)
            if record.is_undecided and record.node:
                self.replan = True
                self.forced_below.clear()
            elif record.has_ended and not is_first_reading:
                self.ended.append(record)  # its writer may have been held from following it up
            elif record.is_whole and not is_first_reading:
                self.deferred.add(record.name)  # its writer may have left items to start
        for wait in waits:
            self.track(wait)

    def record(self, name: str) -> NodeRecord:
        if name not in self.records:
            new = table(NodeRecord).new(run_id=self.run.id, name=name, status=Status.QUEUED)
            self.records[name] = new
        return self.records[name]

    def snapshot(self) -> Snapshot:
        newest = self._snapshots[-1]() if self._snapshots else None
        if newest is None or newest.kept:
            newest = Snapshot(self.records)
            self._snapshots = [*(each for each in self._snapshots if each()), weakref.ref(newest)]
        return newest

    def keep_for_running_steps(self, record: NodeRecord) -> None:
        """Call this before changing a record whose result a running step may read."""
        if not (self._snapshots and (record.has_ended or record.former)):
            return
        twin = record.__copy__()
        for each in self._snapshots:
            if snapshot := each():
                snapshot.kept.setdefault(record.name, twin)

    def node(self, record: NodeRecord) -> Node:
        return self.graph.nodes.get(record.node, _NO_NODE)

    def item(self, record: NodeRecord) -> Any:
        return None if record.index is None else self.records[record.node].items[record.index]

    def items_of(self, whole: NodeRecord) -> list[NodeRecord]:
        """The items that have a record. Empty for a node that is not a for_each."""
        return [self.records[name] for name in whole.item_names if name in self.records]

    def nodes(self) -> list[NodeRecord]:
        """The records of the graph's nodes, without items and compensations."""
        return [self.records[name] for name in self.graph.nodes if name in self.records]

    def live_links(self) -> list[NodeRecord]:
        """The records whose child runs are being waited for, or being undone."""
        undone = (self.records[name.removesuffix(UNDO)] for name in self._paused_undos)
        links = {link.name: link for link in (*self.busy.values(), *undone) if link.child_id}
        return list(links.values())

    def is_undone(self, record: NodeRecord) -> bool:
        undo = self.records.get(record.name + UNDO)
        return undo is not None and undo.status == Status.SUCCESS

    @property
    def link(self) -> NodeRecord:
        """Of a child run: the record, in its parent, that started it."""
        assert self.parent
        return self.parent.records[self.run.parent_node]

    def lineage(self) -> Iterator["RunState"]:
        """This run and its parents, ending with the root."""
        state: RunState | None = self
        while state:
            yield state
            state = state.parent

    def path(self, record: NodeRecord) -> Iterator[tuple["RunState", NodeRecord]]:
        """This record, and then the link to it in each outer run."""
        state = self
        yield state, record
        while state.parent:
            record = state.link
            state = state.parent
            yield state, record

    def save(self, record: NodeRecord) -> None:
        self._index(record)
        self.changes.save(self.run, record)
        self.family.wake(self)

    def save_child_time(self, link: NodeRecord, due_at: datetime | None, *, held: bool) -> None:
        """Note when a child run next needs a look. Nothing else about its link has changed."""
        if (link.child_due_at, bool(link.child_is_held)) != (due_at, held):
            link.child_due_at = due_at
            link.child_is_held = held or None
            self.changes.save(self.run, link)
        self._index_child(link)

    def take_due_children(self, most: int) -> list[NodeRecord]:
        """The links whose child runs are due, longest waiting first."""
        links: list[NodeRecord] = []
        while len(links) < most and (at := self.next_child_at) and at <= self.now:
            _at, name = heapq.heappop(self._child_heap)
            del self._child_times[name]
            links.append(self.records[name])
        return links

    @property
    def next_child_at(self) -> datetime | None:
        heap = self._child_heap
        while heap and self._child_times.get(heap[0][1]) != heap[0][0]:
            heapq.heappop(heap)  # its time has changed since
        return heap[0][0] if heap else None

    def track(self, wait: Wait) -> None:
        self.waits[wait.id] = wait
        _file(self.short, wait.id, wait, bool(wait.shortfall))
        if wait.is_open:
            moments = (wait.deadline, wait.remind_at, wait.escalate_at, wait.recount_at)
            self.next_wait_at = earliest(self.next_wait_at, *moments)
        else:
            self.closed.append(wait)

    def look_again(self, at: datetime) -> None:
        self.check_at = earliest(self.check_at, at)

    def log(self, kind: str, record: NodeRecord | None = None, **details: Any) -> None:
        self.changes.log(self.run, kind, record.name if record else None, **details)

    @property
    def must_stop(self) -> bool:
        return not STOPPING.isdisjoint(self.bad.values())

    @property
    def is_stopping(self) -> bool:
        """Whether the run can only end badly, or has."""
        if self.run.stage == Stage.ENDING:
            return self.run.outcome != Status.SUCCESS
        return self.run.stage in (Stage.STOPPED, Stage.CANCELLING) or self.must_stop

    @property
    def failures(self) -> list[NodeRecord]:
        """Those that block the run. A run that is stopping holds no node for an operator."""
        over = self.run.stage != Stage.FORWARD
        return [each for each in self.stuck.values() if not (over and each.is_of_a_node)]

    def _ending(self, name: str) -> NodeRecord | None:
        if name in self.stuck and self.run.stage != Stage.STOPPED:
            return None
        return self.finished.get(name)

    def _is_undecided(self, name: str) -> bool:
        return name not in self.records or self.records[name].is_undecided

    def _index(self, record: NodeRecord) -> None:
        name, status = record.name, record.status
        queued = status == Status.QUEUED and record.due_at is not None
        due = queued and record.due_at is not None and record.due_at <= self.now
        _file(self.ready, name, record, due)
        _file(self.delayed, name, record, queued and not due)
        _file(self.running, name, record, record.token is not None)
        if name == COMPARISON:
            return
        has_live_child = status == Status.PAUSED and record.child_id is not None
        _file(self.busy, name, record, has_live_child or record.token is not None)
        if not record.is_of_a_node:
            _file(self.stuck, name, record, status == Status.FAILED)
            _file(self._paused_undos, name, record, status == Status.PAUSED)
            if record.is_undecided:
                self.to_undo = None
            return
        # These are nearly always empty, and this is the planner's hottest path.
        if record.must_undo or self.must_undo:
            _file(self.must_undo, name, record, bool(record.must_undo))
        if record.in_doubt or self.in_doubt:
            _file(self.in_doubt, name, record, bool(record.in_doubt))
        if record.child_id:
            self._index_child(record)
        if self.to_undo is not None and name not in self.to_undo:
            self.to_undo = None
        if record.index is None:
            self._index_node(record)
        else:
            self._index_item(record)

    def _index_node(self, record: NodeRecord) -> None:
        name, status = record.name, record.status
        if self.digests.pop(name, None) and not record.is_undecided:
            self.digests.clear()  # a node that was skipped early may have included this one
        _file(self.finished, name, record, record.has_ended)
        if record.basis is not None or self.reopened:
            self._index_reopened(record)
        if status in BAD_ENDINGS or self.bad or self.stuck:
            self._index_bad_ending(record)

    def _index_reopened(self, record: NodeRecord) -> None:
        name = record.name
        is_reopened = record.basis is not None and record.is_undecided
        _file(self.reopened, name, record, is_reopened)
        is_skipped = record.status == Status.SKIPPED and record.error is not None
        is_put_off = is_skipped or (record.status == Status.CANCELLED and record.basis is not None)
        may_be_final = record.has_parts or (record.has_started and self.node(record).is_final)
        may_be_final = may_be_final and not record.has_lost
        _file(self.reopened_finals, name, record, (is_reopened or is_put_off) and may_be_final)

    def _index_bad_ending(self, record: NodeRecord) -> None:
        name, status = record.name, record.status
        counts = counts_against(self.graph, name, status) and not _is_held(record)
        _file(self.bad, name, status, counts)
        holds = status == Status.FAILED and getattr(self.node(record), "hold_on_failure", False)
        _file(self.stuck, name, record, (holds and not record.has_lost) or _is_held(record))

    def _index_item(self, record: NodeRecord) -> None:
        name, node, status = record.name, record.node, record.status
        is_open = record.is_under_way or _is_held(record)
        _file(self.open_items[node], name, record, is_open)
        _file(self.reopened_items[node], name, record, is_open and record.is_undecided)
        _file(self.bad_items[node], name, status, status in BAD_ENDINGS and record.mark is None)
        _file(self.stuck, name, record, _is_held(record))
        if record.is_undecided and node in self.next_item:
            self.next_item[node] = min(self.next_item[node], record.index or 0)

    def _index_child(self, link: NodeRecord) -> None:
        _file(self.held_children, link.name, link, bool(link.child_is_held))
        if link.child_due_at and self._child_times.get(link.name) != link.child_due_at:
            heapq.heappush(self._child_heap, (link.child_due_at, link.name))
        _file(self._child_times, link.name, link.child_due_at, link.child_due_at is not None)


Place = tuple[RunState, NodeRecord]


def earliest(*moments: datetime | None) -> datetime | None:
    return min(filter(None, moments), default=None)


def _is_held(record: NodeRecord) -> bool:
    return record.mark == Mark.HELD and record.status == Status.TIMED_OUT


def _file(index: dict[Any, Any], key: Any, value: Any, belongs: bool) -> None:
    if belongs:
        index[key] = value
    else:
        index.pop(key, None)
