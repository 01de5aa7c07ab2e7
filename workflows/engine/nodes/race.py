"""A race names its winners. If too few can win, it takes on the worst of its members' endings."""

from workflows.engine.core.scope import Scope
from workflows.engine.nodes.behaviour import Behaviour, Finish
from workflows.graph.edges import setbacks, worst
from workflows.graph.schema import Race
from workflows.graph.statuses import Status


class RaceBehaviour(Behaviour[Race]):
    def begin(self, node: Race, scope: Scope) -> Finish:
        planner, times = scope.planner, {}
        for name in node.between:
            if (ending := planner.ending(name)) and ending.status == Status.SUCCESS:
                times[name] = ending.ended_at or scope.now
        if len(times) >= node.need:
            winners = sorted(times, key=times.__getitem__)[: node.need]
            return Finish(Status.SUCCESS, winners, outcome=winners[0])
        endings = setbacks(planner.graph, scope.node, planner.ending)
        status = worst(each.status for each in endings.values())
        name, ending = next(each for each in endings.items() if each[1].status == status)
        return Finish(status, error=f"{name}: {ending.error or status}")
