"""What expressions and handlers can see of a run."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from uuid import UUID

from workflows.engine.core.state import RunState, Snapshot
from workflows.graph import expressions
from workflows.graph.statuses import Status
from workflows.graph.structure import Graph
from workflows.graph.values import digest, scrub, vet_text
from workflows.models import NodeRecord, Run, large_values
from workflows.people.directory import Directory

Records = Mapping[str, NodeRecord] | Snapshot

TITLE_LENGTH = 500
_HAS_RESULT = (Status.SUCCESS, Status.REJECTED)


@dataclass(frozen=True, slots=True)
class Scope:
    """What one node, or one item of it, is started with."""

    run: Run
    results: Mapping[str, Any]
    directory: Directory
    item: Any = None
    called: Mapping[str, list[str]] | None = None  # what its `call:` handlers gave, once they have

    @property
    def variables(self) -> dict[str, Any]:
        return {**variables(self.run), "results": self.results, "item": self.item}

    def evaluate(self, source: str) -> Any:
        return expressions.evaluate(source, self.variables)

    def holds(self, source: str) -> bool:
        return expressions.holds(source, self.variables)


class Results(Mapping[str, Any]):
    """The results upstream of a node (of every node, for ``on_end``), copied when first read."""

    def __init__(self, graph: Graph, records: Records, node: str, *, undoing: bool = False) -> None:
        self._graph, self._records, self._node = graph, records, node
        self._undoing = undoing
        self._copies: dict[str, Any] = {}
        self.readings: dict[str, str] | None = None  # if set, it gets a digest of each that is read

    def _status(self, record: NodeRecord) -> str:
        # A compensation sees what its step saw, even of a node that has since been skipped.
        return record.former if self._undoing and record.former else record.ending

    def _visible(self, name: Any) -> NodeRecord | None:
        record = self._records.get(name) if name in self._graph.nodes else None
        if record is None or self._status(record) not in (*_HAS_RESULT, Status.WAIVED):
            return None
        return record if not self._node or self._graph.is_upstream(name, of=self._node) else None

    def __contains__(self, name: Any) -> bool:
        return self._visible(name) is not None

    def __getitem__(self, name: str) -> Any:
        if name not in self._copies:
            record = self._visible(name)
            if record is None:
                raise KeyError(name)
            self._copies[name] = deepcopy(result_of(record, self._records, self._status(record)))
            if self.readings is not None:
                self.readings[name] = digest(self._copies[name])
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
    results = Results(state.graph, state.records, record.node)
    return Scope(state.run, results, state.family.directory, state.item(record), called)


def result_of(record: NodeRecord, records: Records, status: str | None = None) -> Any:
    """A for_each's result is its items' results, which are stored only once, with the items."""
    if (status or record.ending) not in _HAS_RESULT:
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
