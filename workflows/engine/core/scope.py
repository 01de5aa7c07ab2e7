"""What expressions and handlers can see of a run."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from workflows import calendars
from workflows.engine.core.state import RunState, Snapshot
from workflows.exceptions import InvalidInput
from workflows.graph import durations, expressions
from workflows.graph.durations import Computed, Span
from workflows.graph.edges import Planner
from workflows.graph.statuses import BROKEN, Status
from workflows.graph.structure import Graph
from workflows.graph.values import digest, scrub, vet_text
from workflows.models import NodeRecord, Run, large_values
from workflows.people.directory import Directory

Records = Mapping[str, NodeRecord] | Snapshot

TITLE_LENGTH = 500
_HAS_RESULT = (Status.SUCCESS, Status.REJECTED)


@dataclass(frozen=True, slots=True, kw_only=True)
class Scope:
    """What one node, or one item of it, is started with."""

    run: Run
    node: str
    now: datetime
    results: Mapping[str, Any]
    planner: Planner  # which knows how the other nodes have ended
    directory: Directory
    item: Any = None
    previous: Any = None  # in a loop: the result of the turn before
    called: Mapping[str, list[str]] | None = None  # what its `call:` handlers gave, once they have

    @property
    def variables(self) -> dict[str, Any]:
        own = {"results": self.results, "item": self.item, "previous": self.previous}
        return {**variables(self.run), **own}

    def evaluate(self, source: str) -> Any:
        return expressions.evaluate(source, self.variables)

    def holds(self, source: str) -> bool:
        return expressions.holds(source, self.variables)

    def span(self, given: Span | Computed) -> Span:
        if not isinstance(given, Computed):
            return given
        try:
            span = durations.parse_span(self.evaluate(given.source))
        except ValueError as error:
            raise InvalidInput(scrub(f'"{given.source}": {error}')) from None
        if not span:
            raise InvalidInput(_('"%s" must be longer than 0 seconds.') % given.source)
        return span

    def after(self, given: Span | Computed | None) -> datetime | None:
        """When so much time, counted from now, is over."""
        return None if given is None else calendars.after(self.now, self.span(given), self.run)


class Results(Mapping[str, Any]):
    """The results upstream of a node (of every node, for ``on_end``), copied when first read."""

    def __init__(
        self,
        graph: Graph,
        records: Records,
        node: str,
        *,
        undoing: bool = False,
        copy: Callable[[Any], Any] = deepcopy,
    ) -> None:
        self._graph, self._records, self._node = graph, records, node
        self._undoing = undoing
        self._copy = copy
        self._upstream: set[str] | None = None
        self._copies: dict[str, Any] = {}
        self.readings: dict[str, str] | None = None  # if set, it gets a digest of each that is read

    def _status(self, record: NodeRecord) -> str:
        # A compensation sees what its step saw, even of a node that has since been skipped.
        return record.former if self._undoing and record.former else record.ending

    def _visible(self, name: Any) -> NodeRecord | None:
        record = self._records.get(name) if name in self._graph.nodes else None
        if record is None:
            return None
        if (status := self._status(record)) != Status.WAIVED and not has_result(record, status):
            return None
        return record if not self._node or self._is_upstream(name) else None

    def _is_upstream(self, name: str) -> bool:
        if not self._graph.races:
            return self._graph.is_upstream(name, of=self._node)
        if self._upstream is None:
            self._upstream, todo = set(), self._graph.parents(self._node)
            while todo:
                if (each := todo.pop()) not in self._upstream:
                    self._upstream.add(each)
                    todo += parents_that_count(self._graph, self._records, each)
        return name in self._upstream

    def __contains__(self, name: Any) -> bool:
        return self._visible(name) is not None

    def __getitem__(self, name: str) -> Any:
        if name not in self._copies:
            record = self._visible(name)
            if record is None:
                raise KeyError(name)
            result = result_of(record, self._records, self._status(record))
            if self.readings is not None:
                self.readings[name] = digest(result)
            self._copies[name] = self._copy(result)
        return self._copies[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._graph.nodes if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))


def scope_of(
    state: RunState, record: NodeRecord, called: Mapping[str, list[str]] | None = None
) -> Scope:
    previous = None
    if record.index and state.node(record).is_loop:
        previous = state.records[f"{record.node}[{record.index - 1}]"].result
    return Scope(
        run=state.run,
        node=record.node,
        now=state.now,
        results=Results(state.graph, state.records, record.node),
        planner=state.planner,
        directory=state.family.directory,
        item=state.item(record),
        previous=previous,
        called=called,
    )


def parents_that_count(graph: Graph, records: Records, name: str) -> list[str]:
    """A node's parents; of a race, only its winners. What leads to a loser may not have ended."""
    race = records.get(name) if name in graph.races else None
    return list(race.result) if race and race.done and race.result else graph.parents(name)


def has_result(record: NodeRecord, status: str) -> bool:
    """A for_each that kept going has its items' results, however it ended."""
    return status in _HAS_RESULT or (status in BROKEN and record.is_whole and bool(record.done))


def result_of(record: NodeRecord, records: Records, status: str | None = None) -> Any:
    """A for_each's result is its items' results, which are stored only once, with the items."""
    if not has_result(record, status or record.ending):
        return None
    if not record.is_whole:
        return record.result
    items = map(records.get, record.item_names)
    stored = [
        vars(item)["result"] if item and item.ending in _HAS_RESULT else None for item in items
    ]
    return large_values.resolve(stored)


def variables(run: Run) -> dict[str, Any]:
    return {"input": run.input, "subject": run.subject_values, "requester": run.requester_username}


def title_of(graph: Graph, values: Mapping[str, Any]) -> str:
    """A run's title. ``values`` are its ``variables``."""
    title = expressions.fill(graph.header.title, values) if graph.header.title else graph.name
    return scrub(title, TITLE_LENGTH)


def vet_key(key: Any, what: str) -> str:
    """A business key or an event's id, as text: 42 and "42" are the same key."""
    is_number = isinstance(key, int | Decimal) and not isinstance(key, bool)
    return vet_text(str(key) if is_number or isinstance(key, UUID) else key, what)
