"""Opening waits, for any kind of node."""

import uuid
from datetime import timedelta
from typing import Any

from workflows.authoring.fields import label_of
from workflows.engine.planning.state import RunState
from workflows.engine.planning.transitions import pause
from workflows.engine.scope import TITLE_LENGTH
from workflows.graph.expressions import fill
from workflows.graph.values import scrub
from workflows.models import NodeRecord, Notice, Wait
from workflows.models.history import HistoryKind
from workflows.models.waits import address_of


def open_wait(state: RunState, record: NodeRecord, kind: str, **details: Any) -> Wait:
    written = state.graph.nodes[record.node].title
    title = fill(written, state.scope(record)) if written else label_of(record.node)
    wait = state.changes.add(
        Wait,
        id=uuid.uuid4(),
        run_id=state.run.id,
        node=record.name,
        round=state.run.round,
        kind=str(kind),
        status=Wait.Status.OPEN.value,
        title=scrub(title, TITLE_LENGTH),
        opened_at=state.now,
        **details,
    )
    state.changes.save(state.run, wait)
    state.track(wait)
    record.wait_id = wait.id
    pause(state, record)
    if kind != Wait.Kind.APPROVAL:
        state.log(HistoryKind.NODE_PAUSED, record, text=", ".join(wait.events or ()))
    return wait


def await_event(
    state: RunState,
    record: NodeRecord,
    events: list[str],
    key: str | None,
    timeout: timedelta | None,
    *,
    start_over: bool | None = None,
) -> None:
    address = address_of(run_id=state.run.id, key=key)
    deadline = None if timeout is None else state.now + timeout
    details = {"events": events, "address": address, "start_over": start_over}
    open_wait(state, record, Wait.Kind.EVENT, deadline=deadline, **details)
    state.changes.add(Notice, address=address, due_at=state.now)


def await_again(state: RunState, record: NodeRecord) -> bool:
    """Take up a pause that was cancelled and not undone: the part before it must not run twice."""
    if not record.has_paused or record.event is not None:
        return False
    last = Wait.objects.filter(run_id=record.run_id, node=record.name).order_by("revision").last()
    if last is None or last.status != Wait.Status.CANCELLED:
        return False
    timeout = last.deadline - last.opened_at if last.deadline else None
    await_event(state, record, last.events, last.key, timeout, start_over=last.start_over)
    return True
