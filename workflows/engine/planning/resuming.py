"""Moves waits on as time passes, and resumes the nodes whose waits have closed."""

from datetime import datetime, timedelta

from workflows.engine import nodes
from workflows.engine.core import matching, transitions
from workflows.engine.core.state import RunState
from workflows.engine.nodes.behaviour import Finish
from workflows.engine.planning import actions, attempts, requests
from workflows.graph.statuses import Status
from workflows.models import NodeRecord, RunMessage, Wait
from workflows.models.nodes import node_of

_MATCHING_TIME = timedelta(milliseconds=100)


def pass_time(state: RunState) -> None:
    if state.next_wait_at is None or state.next_wait_at > state.now:
        return
    state.next_wait_at = None
    for wait in [wait for wait in state.waits.values() if wait.is_open]:
        if not wait.is_late(state.now):
            if wait.is_request:
                requests.chase(state, wait)
        elif (address := _unmatched_event(state, wait)) is not None:
            # An event that came in time counts, however late the worker is.
            state.changes.add(RunMessage, address=address, due_at=state.now)
            state.next_wait_at = state.now + _MATCHING_TIME
            continue
        else:
            status = Wait.Status.PASSED if wait.kind == Wait.Kind.TIMER else Wait.Status.TIMED_OUT
            state.changes.close(state.run, wait, status.value)
        state.track(wait)


def _unmatched_event(state: RunState, late: Wait) -> str | None:
    """The address of one that may have come before this wait's time was up."""
    waits = [late]
    if late.kind == Wait.Kind.TIMER and node_of(late.node) in state.graph.racing:
        waits = [each for each in state.waits.values() if node_of(each.node) in state.graph.racing]
    awaited = (matching.is_awaited(each) for each in waits if each.events and each.is_open)
    return next((address for address in awaited if address is not None), None)


def resume(state: RunState) -> None:
    while state.closed:
        wait = state.closed.popleft()
        if state.waits.pop(wait.id, None) and wait.is_request:
            state.changes.retire(wait)
        record = state.records.get(wait.node)
        if record is not None and record.wait_id == wait.id:
            record.wait_id = None
            _resume(state, record, wait)


def _resume(state: RunState, record: NodeRecord, wait: Wait) -> None:
    if wait.status == Wait.Status.CANCELLED:
        transitions.end(state, record, Status.CANCELLED)
        return
    if wait.status in (Wait.Status.SENT_BACK, Wait.Status.WITHDRAWN):
        transitions.withdraw(state, record)
        return
    node = state.node(record)
    action = nodes.behaviour_of(node).wait_closed(node, wait)
    if isinstance(action, Finish) and action.error is not None:
        record.event = None  # any further attempt starts from the top
        attempts.fail(state, record, action.error, final=not wait.start_over, status=action.status)
    else:
        actions.carry_out(state, record, action)
        if record.done and record.name in state.graph.racing:
            record.ended_at = _moment_of(wait)


def _moment_of(wait: Wait) -> datetime | None:
    """A race goes by when things happened, however late a worker hears of them."""
    if wait.status == Wait.Status.RECEIVED:
        return max(wait.opened_at, wait.result.get("at", wait.closed_at))
    if wait.status == Wait.Status.PASSED and wait.deadline:
        return max(wait.opened_at, wait.deadline)
    return wait.closed_at
