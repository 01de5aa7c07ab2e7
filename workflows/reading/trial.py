"""The path that an input would take if every step succeeded and everybody said yes.

No handler runs and nothing is stored. What hangs on a result that was not supplied is *unknown*.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.utils.translation import gettext as _

from workflows import clock
from workflows.approvals.requests import Request
from workflows.engine import nodes
from workflows.engine.core.scope import Scope
from workflows.engine.nodes.behaviour import Action, AskPeople, Finish, ForEach, Repeat
from workflows.engine.planning import requests
from workflows.exceptions import WorkflowError
from workflows.graph.edges import Planner
from workflows.graph.expressions import ExpressionError
from workflows.graph.schema import Asking, Node, Race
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
    result: Any = None
    ended_at: datetime | None = None
    error: str | None = None
    doubt: str | None = None  # what could not be worked out
    count: int | None = None  # of a for_each
    panels: list[Panel] = field(default_factory=list)


def forecast(graph: Graph, run: Run, results: Mapping[str, Any]) -> dict[str, Forecast]:
    """``run`` is unsaved. ``results`` holds what to suppose that some nodes return; for a node
    that waits for one of several events, the event's name; for a task, its outcome; for a race,
    its winner, or a list of them."""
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
        self.ended: dict[str, Forecast] = {}
        self.planner = Planner(graph, self.ended.get, lambda name: name not in self.ended)

    def go(self) -> dict[str, Forecast]:
        forecasts = {name: Forecast(name) for name in self.graph.nodes}
        for name in self.graph.depth:
            each, verdict = forecasts[name], self.planner.decide(name)
            if verdict and verdict.action == "skip":
                each.status, each.error = Status.SKIPPED, verdict.cause
            elif verdict:
                each.wave = verdict.wave
                self.start(each, self.graph.nodes[name])
            if each.status != UNKNOWN:
                self.ended[name] = each
        return forecasts

    def start(self, each: Forecast, node: Node) -> None:
        try:
            action = nodes.begin(node, self.scope(each.name))
            if isinstance(action, ForEach):
                each.count = len(action.items)
                for item in action.items:
                    begun = nodes.behaviour_of(node).begin(node, self.scope(each.name, item))
                    self.note_people(each, begun, item)
            elif isinstance(action, Repeat):
                nodes.behaviour_of(node).begin(node, self.scope(each.name))  # its first turn
            else:
                self.note_people(each, action)
        except (ExpressionError, WorkflowError) as error:
            if isinstance(error.__cause__, _NotKnown):
                each.doubt = _('It depends on the result of "%s".') % error.__cause__
            else:
                each.status = Status.FAILED
                each.error = str(error)
        else:
            if isinstance(node, Race) and isinstance(action, Finish) and action.result:
                self.pick_winners(each, node)
            else:
                self.finish(each, node, action)

    def scope(self, name: str, item: Any = None) -> Scope:
        """No handler runs, so each ``call:`` names nobody."""
        node = self.graph.nodes[name]
        return Scope(
            run=self.run,
            node=name,
            now=clock.now(),
            results=self.results,
            planner=self.planner,
            directory=self.directory,
            item=item,
            called={handler: [] for handler in (node.calls if isinstance(node, Asking) else ())},
        )

    def finish(self, each: Forecast, node: Node, action: Action) -> None:
        status, result = Status.SUCCESS, self.supposed.get(each.name, _NotKnown)
        outcomes = node.outcome_names
        if isinstance(action, Finish):
            status, result, each.outcome = action.status, action.result, action.outcome
        elif len(outcomes) == 1:
            [each.outcome] = outcomes
        elif result in outcomes:
            each.outcome, result = result, _NotKnown
        elif isinstance(result, dict) and result.get("outcome") in outcomes:
            each.outcome = result["outcome"]
        elif outcomes:
            which = _("It depends on which event comes first: %s.")
            if node.asks_people:
                which = _("It depends on which outcome is chosen: %s.")
            each.doubt = which % ", ".join(outcomes)
            return
        each.status = status
        each.result = self.results.found[each.name] = result

    def pick_winners(self, each: Forecast, race: Race) -> None:
        """Here every contender succeeds, so only the one who is trying can say which is first."""
        out = {name for name, ending in self.ended.items() if ending.status != Status.SUCCESS}
        able = [name for name in race.between if name not in out]
        supposed = self.supposed.get(each.name, able)
        winners = [
            name
            for name in able
            if name in (supposed if isinstance(supposed, list) else [supposed])
        ]
        if len(winners) != race.need:
            each.doubt = _("It depends on which comes first: %s.") % ", ".join(able)
            return
        self.finish(each, race, Finish(Status.SUCCESS, winners, outcome=winners[0]))

    def note_people(self, each: Forecast, action: Action, item: Any = None) -> None:
        if not isinstance(action, AskPeople):
            return
        node = self.graph.asking[each.name]
        request = Request(self.run, Wait())
        for principal, role in requests.roles_of(node, action, [self.run]):
            request.add(principal, role)
        voters = request.still_to_vote(self.directory)
        names = [person.name for person in voters]
        each.panels.append(Panel(names, requests.quorum_of(action, voters), item, node.calls))
