"""What a race's ending means for its members. Nothing here writes."""

from workflows.engine.core.state import RunState
from workflows.graph.edges import counts_against
from workflows.graph.statuses import BROKEN, Status
from workflows.models import NodeRecord


def losers(state: RunState, race: NodeRecord) -> list[str]:
    """Of a race that has ended. If nobody won, they are the members that have not ended."""
    members = state.graph.members[race.name]
    if race.status == Status.SUCCESS:
        return [name for name, reach in members.items() if reach.isdisjoint(race.result)]
    if race.status == Status.CANCELLED:
        return []  # the run is stopping, and sees to them itself
    return [name for name in members if name not in state.finished]


def lost_to(state: RunState, name: str) -> NodeRecord | None:
    """The race that is over without this node."""
    races = filter(None, map(state.finished.get, state.graph.racing[name]))
    return next((race for race in races if name in losers(state, race)), None)


def winner_may_stand(state: RunState, loser: NodeRecord) -> bool:
    """After a rewind, a race is run again only once some of its winners' work is."""
    for race in filter(None, map(state.reopened.get, state.graph.racing[loser.name])):
        if race.former != Status.SUCCESS:
            continue
        members, winners = state.graph.members[race.name], race.result
        lanes = [state.record(name) for name in members if not members[name].isdisjoint(winners)]
        if loser not in lanes and all(_may_stand(each, winners) for each in lanes):
            return True
    return False


def has_cost_its_race(state: RunState, name: str) -> bool:
    """Whether this node's failure or timeout is among those for which the run goes wrong."""
    for race in filter(None, map(state.records.get, state.graph.racing.get(name, ()))):
        counts = counts_against(state.graph, race.name, race.ending)
        if race.ending in BROKEN and (counts or has_cost_its_race(state, race.name)):
            return True
    return False


def is_in_the_running(state: RunState, record: NodeRecord) -> bool:
    """Whether this member's ending, which it does not tolerate itself, has yet to matter."""
    races = state.graph.racing.get(record.name, ())
    is_open = bool(races) and not any(race in state.finished for race in races)
    return is_open and not record.has_lost and record.ending not in state.node(record).tolerate


def _may_stand(record: NodeRecord, winners: list[str]) -> bool:
    if record.is_undecided:
        return True
    return record.status == Status.SUCCESS if record.name in winners else record.has_ended
