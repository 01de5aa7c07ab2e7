"""Opening waits, for any kind of node."""

import uuid
from typing import Any

from workflows.authoring.fields import label_of
from workflows.engine.core.scope import TITLE_LENGTH, scope_of
from workflows.engine.core.state import RunState
from workflows.engine.core.transitions import pause
from workflows.engine.nodes.behaviour import AwaitEvent, AwaitTime
from workflows.graph.expressions import fill
from workflows.graph.values import scrub
from workflows.models import NodeRecord, RunMessage, Wait
from workflows.models.history import HistoryKind


def open_wait(state: RunState, record: NodeRecord, kind: str, **details: Any) -> Wait:
    run, written = state.run, state.node(record).title
    title = fill(written, scope_of(state, record).variables) if written else label_of(record.node)
    wait = state.changes.add(
        Wait,
        id=uuid.uuid4(),
        run_id=run.id,
        root_id=run.root_id,
        node=record.name,
        round=run.round,
        values_number=run.values_number,
        kind=str(kind),
        status=Wait.Status.OPEN.value,
        title=scrub(title, TITLE_LENGTH),
        opened_at=state.now,
        **details,
    )
    state.changes.save(run, wait)
    state.track(wait)
    record.wait_id = wait.id
    pause(state, record)
    if not wait.is_request:
        state.log(HistoryKind.NODE_PAUSED, record, text=", ".join(wait.events or ()))
    return wait


def await_event(state: RunState, record: NodeRecord, action: AwaitEvent) -> None:
    record.awaited = action.address
    open_wait(
        state,
        record,
        Wait.Kind.EVENT,
        events=action.names,
        address=action.address,
        start_over=action.start_over,
        deadline=action.deadline,
    )
    state.changes.add(RunMessage, address=action.address, due_at=state.now)


def await_time(state: RunState, record: NodeRecord, action: AwaitTime) -> None:
    record.awaited = action.awaited
    open_wait(state, record, Wait.Kind.TIMER, deadline=action.until)


def await_again(state: RunState, record: NodeRecord) -> bool:
    """Take up a pause that was cancelled and not undone: the part before it must not run twice."""
    if not record.has_paused or record.is_resuming:
        return False
    last = state.changes.last_wait(record) or (
        Wait.objects.filter(run_id=record.run_id, node=record.name).order_by("revision").last()
    )
    if last is None or last.status != Wait.Status.CANCELLED:
        return False
    deadline = state.now + (last.deadline - last.opened_at) if last.deadline else None
    await_event(state, record, AwaitEvent(last.events, last.address, deadline, last.start_over))
    return True
