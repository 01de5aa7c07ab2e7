"""A locked run in memory, indexed so that the work done follows the change, not the graph."""

import weakref
from collections import defaultdict, deque
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from workflows.approvals.requests import Directory
from workflows.authoring.subjects import Values
from workflows.engine import scope
from workflows.engine.changes import Changes
from workflows.graph.planner import Planner, counts_against
from workflows.graph.schema import Node
from workflows.graph.statuses import BAD_ENDINGS, STOPPING, Status
from workflows.models import NodeRecord, Run, Wait, sql
from workflows.models.runs import Stage


class RunState:
    # Set for each transaction, by `begin`.
    changes: Changes
    now: datetime
    directory: Directory

    def __init__(self, run: Run) -> None:
        self.run = run
        self.graph = run.graph
        # Held weakly, so that a run which the worker lets go of is freed there and then.
        me = weakref.proxy(self)
        ending, undecided = partial(RunState._ending, me), partial(RunState._is_undecided, me)
        self.planner = Planner(self.graph, ending, undecided)
        self.records: dict[str, NodeRecord] = {}
        self.waits: dict[UUID, Wait] = {}

        self.ready: dict[str, NodeRecord] = {}  # for a worker to claim now
        self.delayed: dict[str, NodeRecord] = {}  # or after a retry's delay
        self.running: dict[str, NodeRecord] = {}
        self.busy: set[str] = set()  # steps and child runs that must be left to finish
        self.finished: set[str] = set()  # the graph's nodes that have ended
        self.bad: dict[str, str] = {}  # those whose ending counts against the run
        self.stuck: dict[str, NodeRecord] = {}  # failures that only an operator can clear
        self.open_items: dict[str, set[str]] = defaultdict(set)
        self.bad_items: dict[str, dict[str, str]] = defaultdict(dict)
        self.short: dict[UUID, Wait] = {}  # requests that too few people can approve
        self.next_wait_at: datetime | None = None  # no later than any wait's next moment

        self.next_item: dict[str, int] = {}  # shortcuts, dropped whenever a record is reset
        self.to_undo: list[NodeRecord] | None = None

        self.closed: deque[Wait] = deque()  # waits whose nodes have yet to follow
        self.ended: deque[NodeRecord] = deque()  # records whose dependents have yet to
        self.replan = False  # every undecided node needs a look

    def begin(self, changes: Changes, directory: Directory) -> None:
        self.changes, self.now, self.directory = changes, changes.now, directory
        self.check_at: datetime | None = None  # when a lease or a late event needs another look
        self.trouble: str | None = None  # why the run is blocked, if no record says
        self.subject_now: Values = None  # as `comparing.compare` has just read it
        self.lineage: list[Run] = []  # of a child run that is bound by the outermost's subject

    def absorb(self, records: Iterable[NodeRecord], waits: Iterable[Wait]) -> None:
        """Take in rows that were read from the database."""
        for record in records:
            self.records[record.name] = record
            self._index(record)
            self.to_undo = None
        for wait in waits:
            self.track(wait)

    def record(self, name: str) -> NodeRecord:
        if name not in self.records:
            new = sql.table(NodeRecord).new(run_id=self.run.id, name=name, status=Status.QUEUED)
            self.records[name] = new
        return self.records[name]

    def node(self, record: NodeRecord) -> Node | None:
        """``None`` for ``on_end``."""
        return self.graph.nodes.get(record.node)

    def item(self, record: NodeRecord) -> Any:
        return None if record.index is None else self.records[record.node].items[record.index]

    def scope(self, record: NodeRecord) -> dict[str, Any]:
        results = scope.Results(self.graph, self.records, record.node)
        return {**scope.variables(self.run), "results": results, "item": self.item(record)}

    def save(self, record: NodeRecord) -> None:
        self._index(record)
        self.changes.save(self.run, record)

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
    def held(self) -> list[NodeRecord]:
        """Failures that block the run. A run that is stopping holds nothing for an operator."""
        over = self.run.stage not in (Stage.FORWARD, Stage.CHANGED)
        return [
            each for name, each in self.stuck.items() if not (over and name in self.graph.nodes)
        ]

    def _ending(self, name: str) -> NodeRecord | None:
        if name not in self.finished or (name in self.stuck and self.run.stage != Stage.STOPPED):
            return None
        return self.records[name]

    def _is_undecided(self, name: str) -> bool:
        return name not in self.records or self.records[name].is_undecided

    def _index(self, record: NodeRecord) -> None:
        name, status, ended = record.name, record.status, record.has_ended
        queued = status == Status.QUEUED and record.due_at is not None
        due = queued and record.due_at is not None and record.due_at <= self.now
        _file(self.ready, name, record, due)
        _file(self.delayed, name, record, queued and not due)
        _file(self.running, name, record, record.token is not None)
        child = status == Status.PAUSED and record.child_id is not None
        (self.busy.add if child or record.token is not None else self.busy.discard)(name)
        undecided = record.is_undecided
        if undecided:
            self.next_item.clear()
            self.to_undo = None
        if name in self.graph.nodes:
            (self.finished.add if ended else self.finished.discard)(name)
            _file(self.bad, name, status, counts_against(self.graph, name, status))
            holds = status == Status.FAILED and getattr(self.node(record), "hold_on_failure", False)
            _file(self.stuck, name, record, holds)
        elif record.index is not None and not record.is_undo:
            items = self.open_items[record.node]
            (items.discard if ended or undecided else items.add)(name)
            _file(self.bad_items[record.node], name, status, status in BAD_ENDINGS)
        else:
            _file(self.stuck, name, record, status == Status.FAILED)


def earliest(*moments: datetime | None) -> datetime | None:
    return min(filter(None, moments), default=None)


def _file(index: dict[Any, Any], key: Any, value: Any, belongs: bool) -> None:
    if belongs:
        index[key] = value
    else:
        index.pop(key, None)
