"""A definition's nodes and edges, indexed for the questions that the engine asks."""

import hashlib
import heapq
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any, Self

from workflows.graph.schema import (
    NODE_TYPES,
    Approval,
    Asking,
    Change,
    Child,
    Event,
    Header,
    Node,
    Race,
    Timer,
)
from workflows.graph.statuses import BAD_ENDINGS, BROKEN
from workflows.graph.values import encode

# Of a stored version. Changing what an option means, or its default, takes a new one, which must
# then go into the digest: the same document would no longer be the same version.
FORMAT = 1


@dataclass(frozen=True, slots=True)
class Edge:
    parent: str
    child: str
    outcome: str  # what follows the colon; empty for a plain edge
    option: str  # "after", "merge", or a race's "between"

    @property
    def handling(self) -> bool:
        return self.outcome in BAD_ENDINGS


def edges_into(name: str, node: Node) -> list[Edge]:
    return [
        Edge(parent, name, outcome, option)
        for option in ("after", "merge", "between")
        for parent, _, outcome in (text.partition(":") for text in getattr(node, option, ()))
    ]


class Graph:
    def __init__(self, header: Header, nodes: Mapping[str, Node]) -> None:
        self.header = header
        self.name = header.name
        self.nodes = nodes
        self.edges_in = {
            name: [edge for edge in edges_into(name, node) if edge.parent in nodes]
            for name, node in nodes.items()
        }
        self.edges_out: dict[str, list[Edge]] = {name: [] for name in nodes}
        for edge in self.edges:
            self.edges_out[edge.parent].append(edge)

    @classmethod
    def load(cls, document: Mapping[str, Any]) -> Self:
        """Rebuild the graph of a document that has already been checked."""
        header = Header.model_validate({k: v for k, v in document.items() if k != "nodes"})
        nodes = {
            name: NODE_TYPES[node.get("type", "step")].model_validate(node)
            for name, node in document["nodes"].items()
        }
        return cls(header, nodes)

    @cached_property
    def document(self) -> dict[str, Any]:
        """The canonical form: however a definition is spelled, equal content is equal here."""
        nodes = {name: node.model_dump(exclude_defaults=True) for name, node in self.nodes.items()}
        return {**self.header.model_dump(exclude_defaults=True), "nodes": nodes}

    @property
    def whole_document(self) -> dict[str, Any]:
        """The stored form, which leaves nothing to a default."""
        nodes = {name: node.model_dump() for name, node in self.nodes.items()}
        return {**self.header.model_dump(), "nodes": nodes}

    @cached_property
    def digest(self) -> str:
        return hashlib.blake2b(encode(self.document).encode(), digest_size=16).hexdigest()

    @property
    def edges(self) -> Iterable[Edge]:
        return (edge for edges in self.edges_in.values() for edge in edges)

    def parents(self, name: str) -> list[str]:
        return list(dict.fromkeys(edge.parent for edge in self.edges_in[name]))

    @cached_property
    def depth(self) -> dict[str, int]:
        """Each node's longest distance from a root, parents first. Raises ``CycleError``."""
        depth: dict[str, int] = {}
        parents = {name: self.parents(name) for name in self.nodes}
        for name in TopologicalSorter(parents).static_order():
            depth[name] = 1 + max((depth[parent] for parent in parents[name]), default=0)
        return depth

    @cached_property
    def position(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.nodes)}

    @cached_property
    def _ancestors(self) -> dict[str, int]:
        # One bit per node keeps 10,000 sets of ancestors within a few megabytes.
        bits: dict[str, int] = {}
        for name in self.depth:
            bits[name] = 0
            for parent in self.parents(name):
                bits[name] |= bits[parent] | 1 << self.position[parent]
        return bits

    def is_upstream(self, name: str, *, of: str) -> bool:
        return name in self.nodes and bool(self._ancestors[of] >> self.position[name] & 1)

    def below(
        self, edges: Iterable[Edge], *, through: Callable[[str], bool] = lambda name: True
    ) -> set[str]:
        """The nodes at or below these edges."""
        found: set[str] = set()
        todo = [edge.child for edge in edges]
        while todo:
            if (name := todo.pop()) not in found:
                found.add(name)
                if through(name):
                    todo += [edge.child for edge in self.edges_out[name]]
        return found

    def at_or_below(self, names: Collection[str]) -> set[str]:
        return self.below(edge for name in names for edge in self.edges_out[name]).union(names)

    def tolerated(self, name: str) -> Collection[str]:
        """The bad endings of this node that do not count against the run.

        In a race, a failure or a timeout counts only once the race is lost, and is then the race's.
        """
        own = self.nodes[name].tolerate
        return (*own, *BROKEN) if name in self.racing else own

    def goes_on_from(self, name: str, ending: str) -> bool:
        """Whether the node itself tolerates this ending, and has an edge for it."""
        is_handled = any(edge.outcome == ending for edge in self.edges_out[name])
        return is_handled and ending in self.nodes[name].tolerate

    def fallbacks(self, name: str) -> set[str]:
        """The nodes below this one's tolerated endings to which its success does not lead."""
        tolerated = self.tolerated(name)
        found = self.below(edge for edge in self.edges_out[name] if edge.outcome in tolerated)
        usual: set[str] = set()
        todo = [name] if found else []
        while todo:
            new = {edge.child for edge in self.edges_out[todo.pop()] if not edge.handling} - usual
            usual |= new
            todo += new
        return found - usual

    def above(self, names: Container[str]) -> set[str]:
        """The nodes that are upstream of any of these."""
        found: set[str] = set()
        for name in reversed(self.depth):
            if name in found or name in names:
                found.update(self.parents(name))
        return found

    @cached_property
    def children(self) -> dict[str, Child]:
        return {name: node for name, node in self.nodes.items() if isinstance(node, Child)}

    @cached_property
    def approvals(self) -> dict[str, Approval]:
        return {name: node for name, node in self.nodes.items() if isinstance(node, Approval)}

    @cached_property
    def asking(self) -> dict[str, Asking]:
        """The approvals and tasks."""
        return {name: node for name, node in self.nodes.items() if isinstance(node, Asking)}

    @cached_property
    def races(self) -> dict[str, Race]:
        return {name: node for name, node in self.nodes.items() if isinstance(node, Race)}

    @cached_property
    def members(self) -> dict[str, dict[str, frozenset[str]]]:
        """Of each race: the nodes that can lose it, with the contenders that each leads to.

        They are the contenders, and the nodes that lead to some of those and to nothing else.
        """
        return {name: self._members_of(race) for name, race in self.races.items()}

    @cached_property
    def racing(self) -> dict[str, list[str]]:
        """For each member of a race, its races: more than one if a race is a contender itself."""
        found: dict[str, list[str]] = {}
        for race, members in self.members.items():
            for name in members:
                found.setdefault(name, []).append(race)
        return found

    @cached_property
    def contenders(self) -> set[str]:
        return {name for race in self.races.values() for name in race.between}

    @cached_property
    def windows(self) -> set[str]:
        """The timers that race an approval. Silence about one basis says nothing about another."""
        asking = self.approvals.keys() | self.children.keys()
        rivals = (each for each in self.members.values() if not asking.isdisjoint(each))
        return {name for each in rivals for name in each if isinstance(self.nodes[name], Timer)}

    def _members_of(self, race: Race) -> dict[str, frozenset[str]]:
        found: dict[str, frozenset[str]] = {}
        todo = sorted((-self.depth[name], name) for name in set(race.between) & self.nodes.keys())
        seen = set(race.between)
        while todo:
            _depth, name = heapq.heappop(todo)  # a node comes after all that it leads to
            edges = self.edges_out[name]
            if name in race.between:
                found[name] = frozenset([name])
            elif all(edge.child in found or edge.handling for edge in edges):
                reached = frozenset().union(*(found.get(edge.child, ()) for edge in edges))
                if len(reached) < len(race.between):
                    found[name] = reached
            for parent in set(self.parents(name)) - seen if name in found else ():
                seen.add(parent)
                heapq.heappush(todo, (-self.depth[parent], parent))
        return found

    @cached_property
    def events_about_calls(self) -> dict[str, Event]:
        """The events that are awaited again when a step upstream is called again."""
        return {
            name: node
            for name, node in self.nodes.items()
            if isinstance(node, Event) and node.is_redone_after(Change.UPSTREAM_CALL)
        }

    @cached_property
    def below_approval(self) -> set[str]:
        """The nodes that follow a decision. A child run counts, as it may hold one."""
        gates = ("approval", "workflow")
        return self.below(edge for edge in self.edges if self.nodes[edge.parent].type in gates)

    @cached_property
    def below_repeated(self) -> Container[str]:
        """The nodes that may find another result upstream after a retry, or a step's own edit."""
        if self.header.subject:
            return self.nodes
        repeated = {*self.children, *self.races}
        for name, node in self.nodes.items():
            if node.compensation or node.is_redone_after(Change.UPSTREAM_ANEW):
                repeated.add(name)
        return self.below(edge for edge in self.edges if edge.parent in repeated)

    @cached_property
    def survives_stop(self) -> set[str]:
        """The nodes that handle a bad ending, which a rejection or timeout must not cancel."""
        return self.below(
            edge
            for edge in self.edges
            if edge.handling and edge.outcome not in self.tolerated(edge.parent)
        )

    @cached_property
    def only_after_bad_endings(self) -> set[str]:
        """The nodes that cannot start in a run that goes well."""
        found: set[str] = set()

        def is_bad(edge: Edge) -> bool:
            counts = edge.handling and edge.outcome not in self.tolerated(edge.parent)
            return counts or edge.parent in found

        for name in self.depth:
            after = [is_bad(edge) for edge in self.edges_in[name] if edge.option == "after"]
            merged = [is_bad(edge) for edge in self.edges_in[name] if edge.option != "after"]
            if any(after) or (merged and all(merged)):
                found.add(name)
        return found

    @cached_property
    def has_rounds(self) -> bool:
        sends_back = any(node.allow_send_back for node in self.approvals.values())
        return sends_back or self.header.subject is not None
