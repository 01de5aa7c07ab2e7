"""Carries out what a node's behaviour has answered."""

from workflows.engine.core import transitions
from workflows.engine.core.state import RunState
from workflows.engine.nodes.behaviour import (
    Action,
    AskPeople,
    AwaitEvent,
    AwaitTime,
    CallHandler,
    Finish,
    StartChild,
)
from workflows.engine.planning import children, requests, waits
from workflows.graph.statuses import Status
from workflows.models import NodeRecord


def carry_out(state: RunState, record: NodeRecord, action: Action) -> None:
    if not isinstance(action, CallHandler):  # a step starts when a worker claims it
        record.started_at = record.started_at or state.now
    match action:
        case CallHandler():
            record.event = action.event
            transitions.queue(state, record)
        case AskPeople():
            requests.ask(state, record, action)
        case AwaitEvent():
            waits.await_event(state, record, action)
        case AwaitTime():
            waits.await_time(state, record, action)
        case StartChild():
            children.start(state, record, action)
        case Finish(status=Status.SUCCESS):
            transitions.succeed(state, record, action.result, action.outcome)
        case Finish():
            record.result = action.result
            transitions.end(state, record, action.status, action.error)
