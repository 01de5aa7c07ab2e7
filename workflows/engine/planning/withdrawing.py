"""Withdraws the losers of a race, and has their steps undone once all of them have stopped."""

from workflows.engine.core import races, stages, transitions
from workflows.engine.core.state import RunState
from workflows.engine.planning import rewinding, turns
from workflows.graph.statuses import BAD_ENDINGS, Status
from workflows.models import NodeRecord, Wait
from workflows.models.history import HistoryKind


def follow(state: RunState, ended: NodeRecord) -> None:
    """After any node has ended, in a graph that has races."""
    if ended.name in state.graph.races:
        for name in races.losers(state, ended):
            _withdraw(state, state.record(name), ended)
        _undo_losers(state, ended.name)
    if ended.has_lost:
        for race in state.graph.racing[ended.name]:
            _undo_losers(state, race)


def _withdraw(state: RunState, loser: NodeRecord, race: NodeRecord) -> None:
    if loser.is_undecided:
        if not turns.skip_loser(state, loser, race):
            state.deferred.add(loser.name)
        return
    if loser.has_lost:
        return
    loser.has_lost = True
    state.save(loser)
    if loser.status in (Status.SKIPPED, *BAD_ENDINGS):
        state.ended.append(loser)  # a failure may have been held until now
        return
    state.log(HistoryKind.NODE_LOST, loser)
    if loser.has_ended:
        transitions.conclude(state, loser, loser.status)
        return
    for part in list(state.open_items[loser.name].values()) if loser.is_whole else [loser]:
        if (wait := state.waits.get(part.wait_id) if part.wait_id else None) and wait.is_request:
            wait.result = {"race": race.name}
            transitions.drop_wait(state, part, Wait.Status.WITHDRAWN)
    transitions.interrupt(state, loser)


def _undo_losers(state: RunState, race: str) -> None:
    """Not before, since a step must be undone after those that depend on it."""
    members = filter(None, map(state.records.get, state.graph.members[race]))
    losers = [each for each in members if each.has_lost]
    is_over = race in state.finished and all(each.has_ended for each in losers)
    for loser in losers if is_over and state.run.stage not in stages.WINDING_UP else ():
        for part in state.items_of(loser) if loser.is_whole else [loser]:
            rewinding.undo(state, part, for_good=True)
