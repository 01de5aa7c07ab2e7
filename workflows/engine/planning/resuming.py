"""Moves waits on as time passes, and resumes the nodes whose waits have closed."""

from datetime import timedelta

from workflows.engine import nodes
from workflows.engine.core import matching, transitions
from workflows.engine.core.state import RunState
from workflows.engine.nodes.behaviour import Finish
from workflows.engine.planning import actions, attempts, requests
from workflows.graph.statuses import Status
from workflows.models import NodeRecord, RunMessage, Wait

_MATCHING_TIME = timedelta(milliseconds=100)


def pass_time(state: RunState) -> None:
    if state.next_wait_at is None or state.next_wait_at > state.now:
        return
    state.next_wait_at = None
    for wait in [wait for wait in state.waits.values() if wait.is_open]:
        if not wait.is_late(state.now):
            if wait.kind == Wait.Kind.APPROVAL:
                requests.chase(state, wait)
        elif wait.kind == Wait.Kind.EVENT and (address := matching.is_awaited(wait)) is not None:
            # An event that came in time counts, however late the worker is.
            state.changes.add(RunMessage, address=address, due_at=state.now)
            state.next_wait_at = state.now + _MATCHING_TIME
            continue
        else:
            status = Wait.Status.PASSED if wait.kind == Wait.Kind.TIMER else Wait.Status.TIMED_OUT
            state.changes.close(state.run, wait, status.value)
        state.track(wait)


def resume(state: RunState) -> None:
    while state.closed:
        wait = state.closed.popleft()
        if state.waits.pop(wait.id, None) and wait.kind == Wait.Kind.APPROVAL:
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
