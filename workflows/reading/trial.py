"""The path that an input would take if every step succeeded and everybody said yes.

No handler runs and nothing is stored. What hangs on a result that was not supplied is *unknown*.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext as _

from workflows.approvals.requests import Request
from workflows.engine import nodes
from workflows.engine.core.scope import Scope
from workflows.engine.nodes.behaviour import Action, AskPeople, Finish, ForEach
from workflows.engine.planning import requests
from workflows.exceptions import WorkflowError
from workflows.graph.edges import Planner
from workflows.graph.expressions import ExpressionError
from workflows.graph.schema import Approval, Node
from workflows.graph.statuses import Status
from workflows.graph.structure import Graph
from workflows.models import Run, Wait
from workflows.people.directory import Directory

UNKNOWN = "unknown"


@dataclass
class Panel:
    """Who would be asked, in one request."""

    names: list[str]
    quorum: int
    item: Any = None
    calls: list[str] = field(default_factory=list)  # handlers that would name or bar others

    @property
    def is_short(self) -> bool:
        return not self.calls and len(self.names) < self.quorum


@dataclass
class Forecast:
    name: str
    status: str = UNKNOWN
    wave: int | None = None
    outcome: str | None = None
    error: str | None = None
    doubt: str | None = None  # what could not be worked out
    count: int | None = None  # of a for_each
    panels: list[Panel] = field(default_factory=list)


def forecast(graph: Graph, run: Run, results: Mapping[str, Any]) -> dict[str, Forecast]:
    """``run`` is unsaved. ``results`` holds what to suppose that some nodes return; for a node
    that waits for one of several events, the event's name."""
    return _Trial(graph, run, results).go()


class _NotKnown(Exception):
    pass


class _Results(Mapping[str, Any]):
    def __init__(self) -> None:
        self.found: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if self.found[name] is _NotKnown:
            raise _NotKnown(name)
        return self.found[name]

    def __contains__(self, name: object) -> bool:
        return name in self.found

    def __iter__(self) -> Iterator[str]:
        return iter(self.found)

    def __len__(self) -> int:
        return len(self.found)


class _Trial:
    def __init__(self, graph: Graph, run: Run, supposed: Mapping[str, Any]) -> None:
        self.graph, self.run, self.supposed, self.results = graph, run, supposed, _Results()
        self.directory = Directory()

    def go(self) -> dict[str, Forecast]:
        forecasts = {name: Forecast(name) for name in self.graph.nodes}
        ended: dict[str, Forecast] = {}
        planner = Planner(self.graph, ended.get, lambda name: name not in ended)
        for name in self.graph.depth:
            each, verdict = forecasts[name], planner.decide(name)
            if verdict and verdict.action == "skip":
                each.status, each.error = Status.SKIPPED, verdict.cause
            elif verdict:
                each.wave = verdict.wave
                self.start(each, self.graph.nodes[name])
            if each.status != UNKNOWN:
                ended[name] = each
        return forecasts

    def start(self, each: Forecast, node: Node) -> None:
        try:
            action = nodes.begin(node, self.scope(node))
            if isinstance(action, ForEach):
                each.count = len(action.items)
                for item in action.items:
                    begun = nodes.behaviour_of(node).begin(node, self.scope(node, item))
                    self.note_people(each, begun, item)
            else:
                self.note_people(each, action)
        except (ExpressionError, WorkflowError) as error:
            if isinstance(error.__cause__, _NotKnown):
                each.doubt = _('It depends on the result of "%s".') % error.__cause__
            else:
                each.status = Status.FAILED
                each.error = str(error)
        else:
            self.finish(each, node, action)

    def scope(self, node: Node, item: Any = None) -> Scope:
        """No handler runs, so each ``call:`` names nobody."""
        calls = node.calls if isinstance(node, Approval) else ()
        return Scope(self.run, self.results, self.directory, item, {name: [] for name in calls})

    def finish(self, each: Forecast, node: Node, action: Action) -> None:
        status, result = Status.SUCCESS, self.supposed.get(each.name, _NotKnown)
        if isinstance(action, Finish):
            status, result, each.outcome = action.status, action.result, action.outcome
        elif len(node.outcomes) == 1:
            [each.outcome] = node.outcomes
        elif result in node.outcomes:
            each.outcome, result = result, _NotKnown
        elif node.outcomes:
            each.doubt = _("It depends on which event comes first: %s.") % ", ".join(node.outcomes)
            return
        each.status = status
        self.results.found[each.name] = result

    def note_people(self, each: Forecast, action: Action, item: Any = None) -> None:
        if not isinstance(action, AskPeople):
            return
        node = self.graph.approvals[each.name]
        request = Request(self.run, Wait())
        for principal, role in requests.roles_of(node, action, [self.run]):
            request.add(principal, role)
        voters = request.still_to_vote(self.directory)
        names = [person.name for person in voters]
        each.panels.append(Panel(names, requests.quorum_of(node, voters), item, node.calls))
