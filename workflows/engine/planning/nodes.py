"""Starting a node. A new node type needs a class in ``graph.schema`` and a case here."""

from collections.abc import Mapping
from datetime import date, datetime, time
from typing import Any

from django.utils.translation import gettext as _

from workflows import clock
from workflows.engine.planning import children, requests, waits
from workflows.engine.planning.state import RunState
from workflows.engine.planning.transitions import end, pause, queue, succeed
from workflows.engine.scope import vet_key
from workflows.exceptions import InvalidInput, WorkflowError
from workflows.graph import limits
from workflows.graph.expressions import ExpressionError, evaluate, holds
from workflows.graph.schema import Approval, Child, Choice, Event, Repeatable, Step, Timer
from workflows.graph.statuses import Status
from workflows.graph.values import vet
from workflows.models import NodeRecord, Wait


def start(state: RunState, record: NodeRecord, wave: int | None) -> None:
    """Start a node whose edges allow it, or one item of a for_each."""
    record.wave = wave
    node, whole = state.graph.nodes[record.node], record.index is None
    try:
        if record.replay:
            end(state, record, record.replay, record.error, log=False)
        elif whole and node.when and not holds(node.when, state.scope(record)):
            end(state, record, Status.WAIVED)
        elif record.done:
            end(state, record, Status.SUCCESS, log=False)
        elif record.wait_id:
            pause(state, record)
            state.track(state.waits[record.wait_id])
        elif whole and isinstance(node, Repeatable) and node.for_each:
            _start_items(state, record, node, node.for_each)
        else:
            _start_work(state, record)
    except (ExpressionError, WorkflowError) as error:
        end(state, record, Status.FAILED, str(error))


def _start_work(state: RunState, record: NodeRecord) -> None:
    node = state.node(record)
    if isinstance(node, Step) or (isinstance(node, Approval) and node.calls):
        if not waits.await_again(state, record):
            queue(state, record)
        return
    record.started_at, scope = state.now, state.scope(record)
    match node:
        case Approval():
            requests.ask(state, record, node, {})
        case Event():
            key = vet_key(evaluate(node.key, scope), _("The key")) if node.key else None
            waits.await_event(state, record, node.event, key, node.timeout)
        case Timer():
            until = _moment(evaluate(node.until, scope)) if node.until else None
            deadline = state.now + node.delay if node.delay is not None else until
            waits.open_wait(state, record, Wait.Kind.TIMER, deadline=deadline)
        case Choice():
            case = case_of(node, scope)
            succeed(state, record, case, outcome=case)
        case Child():
            children.start(state, record, node)


def _start_items(state: RunState, record: NodeRecord, node: Repeatable, source: str) -> None:
    if record.items is None:
        record.items = items_of(node, source, state.scope(record))
    record.status = Status.RUNNING if isinstance(node, Step) else Status.PAUSED
    record.started_at = state.now
    state.save(record)
    state.ended.append(record)  # so that `items` takes it from here


def case_of(node: Choice, scope: Mapping[str, Any]) -> str:
    for name, test in node.cases.items():
        if holds(test, scope):
            return name
    raise InvalidInput(_("No case is true. Add one whose condition is `true`."))


def items_of(node: Repeatable, source: str, scope: Mapping[str, Any]) -> list[Any]:
    items = evaluate(source, scope)
    if not isinstance(items, list | tuple):
        raise InvalidInput(_('for_each needs a list, which "%s" is not.') % source)
    if len(items) > limits.ITEMS:
        raise InvalidInput(_("for_each is limited to %s items.") % f"{limits.ITEMS:,}")
    if not items and not isinstance(node, Step):
        raise InvalidInput(_('"%s" is empty, so nothing would be decided.') % source)
    return list(vet(items, _("The for_each list")))


def _moment(value: object) -> datetime:
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        if isinstance(moment, date):
            full = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
            if 1900 < full.year < 9999:  # beyond these, a change of zone can overflow
                return clock.storable(full)
    except ValueError:
        pass
    raise InvalidInput(_("`until` needs a date or a time, but got %.80r.") % (value,))
