"""Moves waits on as time passes, and resumes the nodes whose waits have closed."""

from datetime import timedelta

from django.utils.translation import gettext as _

from workflows.engine import matching
from workflows.engine.planning import attempts, requests
from workflows.engine.planning.state import RunState
from workflows.engine.planning.transitions import end, interrupt, queue, succeed
from workflows.graph.schema import Step
from workflows.graph.statuses import Status
from workflows.models import NodeRecord, Notice, Wait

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
            state.changes.add(Notice, address=address, due_at=state.now)
            state.next_wait_at = state.now + _MATCHING_TIME
            continue
        else:
            status = Wait.Status.PASSED if wait.kind == Wait.Kind.TIMER else Wait.Status.TIMED_OUT
            state.changes.close(state.run, wait, status.value)
        state.track(wait)


def resume(state: RunState) -> None:
    while state.closed:
        wait = state.closed.popleft()
        record = state.records.get(wait.node)
        current = record is not None and record.wait_id == wait.id
        if current and record is not None and record.status != Status.PAUSED:
            continue  # set aside for a new round; `nodes.start` brings it back
        if state.waits.pop(wait.id, None) and wait.kind == Wait.Kind.APPROVAL:
            state.changes.retire(wait)
        if current and record is not None:
            record.wait_id = None
            _resume(state, record, wait)


def _resume(state: RunState, record: NodeRecord, wait: Wait) -> None:
    match wait.status:
        case Wait.Status.APPROVED | Wait.Status.PASSED:
            succeed(state, record, wait.result)
        case Wait.Status.SET:
            outcome = next(iter(state.graph.nodes[record.node].outcomes), None)
            succeed(state, record, wait.result["data"], outcome=outcome)
        case Wait.Status.REJECTED:
            record.result = wait.result
            end(state, record, Status.REJECTED)
        case Wait.Status.TIMED_OUT:
            _give_up(state, record, wait, Status.TIMED_OUT, _("The deadline passed."))
        case Wait.Status.RECEIVED if wait.result["error"] is not None:
            _give_up(state, record, wait, Status.FAILED, wait.result["error"])
        case Wait.Status.RECEIVED if isinstance(state.node(record), Step):
            record.event = {"name": wait.result["name"], "data": wait.result["data"]}
            queue(state, record)
        case Wait.Status.RECEIVED:
            succeed(state, record, wait.result["data"], outcome=wait.result["name"])
        case _:
            interrupt(state, record)


def _give_up(state: RunState, record: NodeRecord, wait: Wait, status: Status, error: str) -> None:
    record.event = None  # any further attempt starts from the top
    attempts.fail(state, record, error, final=not wait.start_over, status=status)
