"""What expressions and handlers can see of a run."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from decimal import Decimal
from typing import Any
from uuid import UUID

from workflows.engine.reading import Records, result_of
from workflows.graph import expressions
from workflows.graph.statuses import Status
from workflows.graph.structure import Graph
from workflows.graph.values import scrub, vet_text
from workflows.models import Run

TITLE_LENGTH = 500


class Results(Mapping[str, Any]):
    """The results upstream of a node (of every node, for ``on_end``), copied when first read."""

    def __init__(self, graph: Graph, records: Records, node: str) -> None:
        self._graph, self._records, self._node = graph, records, node
        self._copies: dict[str, Any] = {}

    def __contains__(self, name: Any) -> bool:
        record = self._records.get(name) if name in self._graph.nodes else None
        if record is None or record.status not in (Status.SUCCESS, Status.WAIVED, Status.REJECTED):
            return False
        return not self._node or self._graph.is_upstream(name, of=self._node)

    def __getitem__(self, name: str) -> Any:
        if name not in self._copies:
            if name not in self:
                raise KeyError(name)
            self._copies[name] = deepcopy(result_of(self._records[name], self._records.__getitem__))
        return self._copies[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._graph.nodes if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))


def variables(run: Run) -> dict[str, Any]:
    return {"input": run.input, "subject": run.subject_values, "requester": run.requester_username}


def title_of(run: Run, graph: Graph) -> str:
    title = (
        expressions.fill(graph.header.title, variables(run)) if graph.header.title else graph.name
    )
    return scrub(title, TITLE_LENGTH)


def vet_key(key: Any, what: str) -> str:
    """A business key or an event's id, as text: 42 and "42" are the same key."""
    is_number = isinstance(key, int | Decimal) and not isinstance(key, bool)
    return vet_text(str(key) if is_number or isinstance(key, UUID) else key, what)
