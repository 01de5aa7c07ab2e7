"""What becomes of a claimed step: its worker reports, or is lost and the step is taken over."""

import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, NotRequired, TypedDict
from uuid import UUID

from django.utils.translation import gettext as _

from workflows import calendars, conf
from workflows.authoring.subjects import Copy
from workflows.db import queries
from workflows.engine import nodes
from workflows.engine.core import gate, readings, transitions, workers
from workflows.engine.core.scope import scope_of
from workflows.engine.core.state import RunState
from workflows.engine.core.transitions import end, queue
from workflows.engine.nodes.behaviour import AwaitEvent
from workflows.engine.planning import actions, own_edits, rewinding, subject_changes, waits
from workflows.exceptions import WorkflowError
from workflows.graph.durations import Span, Working, parse_span
from workflows.graph.expressions import ExpressionError
from workflows.graph.schema import Step
from workflows.graph.statuses import Status
from workflows.models import NodeRecord
from workflows.models.history import HistoryKind
from workflows.models.nodes import COMPARISON, Mark
from workflows.models.runs import Stage
from workflows.models.waits import address_of

DEATHS = 3
_LONGEST_DELAY = timedelta(days=1)
_SOON = timedelta(milliseconds=200)
# For on_end, the comparison and call: handlers, which have no options of their own.
_PLAIN = Step(handler="none", retries=0)


class CallReport(TypedDict):
    # "refused": the subject differed from the copy, so the handler was not let near it.
    # "spoiled": somebody changed the subject during the call, so its writes were rolled back.
    kind: Literal["result", "pause", "error", "unstarted", "refused", "spoiled", "lost"]
    value: NotRequired[Any]  # the result; the pause's arguments; or the error's text
    traceback: NotRequired[str]
    final: NotRequired[bool]  # do not retry
    declined: NotRequired[bool]  # the handler itself raised `Fail`, so it has had no effect
    blameless: NotRequired[bool]  # it was lost to a shutdown or to another step, which is no death
    blocks_loop: NotRequired[bool]  # it was lost because it held up the steps beside it
    readings: NotRequired[dict[str, str]]  # as on its record
    edit: NotRequired[dict[str, Any]]  # what the handler itself made of the subject
    subject_differs: NotRequired[bool]  # by somebody else's doing


@dataclass(frozen=True)
class Delivered:
    root_id: UUID
    run_id: UUID
    name: str
    token: int
    report: CallReport


def options(state: RunState, record: NodeRecord) -> Step:
    node = state.node(record)
    return node if isinstance(node, Step) else _PLAIN


def is_new_attempt(record: NodeRecord) -> bool:
    """Resuming after a pause continues the attempt that paused."""
    return not record.is_resuming or record.error is not None


def receive(state: RunState, reports: Iterable[Delivered]) -> None:
    for each in reports:
        record = state.running.get(each.name)
        if record is None or record.token != each.token:
            continue  # it was taken over, so this report comes too late
        report = each.report
        if report["kind"] in ("error", "lost"):
            # The handler's transaction may have committed all the same.
            stored = queries.read_record(record, "wait")
            report = (stored and stored.report) or report
        _apply(state, record, report)


def take_over(state: RunState, mine: UUID, dead: Mapping[UUID | None, bool]) -> None:
    """``dead``: the workers that are known to be gone, with whether their steps are blameless."""
    if not state.running:
        return
    lease = conf.duration("LEASE")
    expiries: dict[UUID, datetime | None] = {}
    for record in list(state.running.values()):
        if record.worker_id and record.worker_id not in dead and record.due_at:
            first_look = record.due_at + lease
            if first_look > state.now or record.worker_id == mine:
                state.look_again(first_look if first_look > state.now else state.now + lease)
                continue
            if record.worker_id not in expiries:
                expiries[record.worker_id] = workers.expiry(record.worker_id, state.now)
            if until := expiries[record.worker_id]:
                state.look_again(until)
                continue
        # Holding the row's lock, we either see the handler's commit or forestall it.
        if stored := queries.read_record(record, "skip"):
            lost = CallReport(kind="lost", blameless=dead.get(record.worker_id, False))
            _apply(state, record, stored.report or lost)
        else:
            state.look_again(state.now + _SOON)


def collect(state: RunState) -> None:
    """Apply the reports that running handlers have committed but not yet delivered."""
    for record in list(state.running.values()):
        if (stored := queries.read_record(record, "")) and stored.report:
            _apply(state, record, stored.report)


def fail(
    state: RunState, record: NodeRecord, error: str, *, final: bool, status: str = Status.FAILED
) -> None:
    step, failures = options(state, record), record.failures or 0
    if final or failures >= step.retries:
        end(state, record, status, error)
        return
    record.failures, record.error = failures + 1, error
    state.log(HistoryKind.ATTEMPT_FAILED, record, text=error)
    queue(state, record, _next_attempt(state, step.retry_delay, failures))


def _next_attempt(state: RunState, first_delay: Span, failures: int) -> datetime:
    if isinstance(first_delay, Working):  # it is meant for office hours, and does not double
        return calendars.after(state.now, first_delay, state.run)
    longest = max(first_delay, _LONGEST_DELAY).total_seconds()
    delay = min(first_delay.total_seconds() * 2.0**failures, longest)
    return state.now + timedelta(seconds=delay * random.uniform(0.8, 1))


def _apply(state: RunState, record: NodeRecord, report: CallReport) -> None:
    kind, family = report["kind"], state.family
    is_death = kind == "lost" and not (record.crowd or report.get("blameless"))
    record.largest_crowd = _largest_crowd(record, report)
    record.token = record.worker_id = record.crowd = record.report = None
    if "edit" in report:
        own_edits.adopt(state, record, report["edit"])
    elif record.is_undo and family.root.run.stage == Stage.UNDOING:
        subject_changes.discard_reading(family)
    if kind in ("lost", "spoiled") and state.node(record).calls_handler and not record.is_undo:
        record.in_doubt = True
    if "readings" in report:
        _note_readings(record, report)

    if kind == "result":
        _take_result(state, record, report["value"])
        if record.is_overtaken:
            own_edits.catch_up(state, record)
    elif kind == "pause":
        _pause(state, record, report["value"])
    elif kind == "error":
        record.traceback = report.get("traceback")
        record.declined = report.get("declined") and (record.attempts == 1 or record.declined)
        _take_error(state, record, report["value"], final=report.get("final", False))
    elif is_death:
        _count_loss(state, record, _("Its worker died while running it (%d times)."))
    elif kind == "spoiled":
        _count_loss(state, record, _("Somebody changed the subject while it ran (%d times)."))
    else:
        _hand_back(state, record)

    # A step that was handed back may be all that had made an edit too late.
    is_blocked = kind == "unstarted" and gate.subject_trouble(family)
    if kind in ("refused", "spoiled") or "subject_differs" in report or is_blocked:
        subject_changes.compare_again(family)


def _note_readings(record: NodeRecord, report: CallReport) -> None:
    before_pause = (record.is_resuming and record.readings) or {}
    read = {**report["readings"], **before_pause}
    if "edit" in report:  # its own edit does not make it outdated
        read.pop(readings.SUBJECT, None)
        read[readings.EDITED] = Copy(**report["edit"]["after"]).digest
    record.readings = read or None


def _take_result(state: RunState, record: NodeRecord, value: Any) -> None:
    node = state.node(record)
    if record.name == COMPARISON:
        subject_changes.receive(state, record, Copy(**value))
    elif not node.asks_people:
        transitions.succeed(state, record, value)
    elif gate.is_suspended(state, record):
        transitions.withdraw(state, record)
    elif not transitions.is_wanted(state, record):
        transitions.interrupt(state, record)
    else:  # its call: handlers have named people
        record.error = None
        try:
            action = nodes.behaviour_of(node).begin(node, scope_of(state, record, called=value))
        except (ExpressionError, WorkflowError) as error:
            end(state, record, Status.FAILED, str(error))
        else:
            actions.carry_out(state, record, action)


def _take_error(state: RunState, record: NodeRecord, error: str, *, final: bool) -> None:
    if record.name == COMPARISON:
        subject_changes.receive(state, record, error)
    else:
        fail(state, record, error, final=final)


def _pause(state: RunState, record: NodeRecord, pause: dict[str, Any]) -> None:
    is_called_again = record.generation and not record.has_paused
    if is_called_again and record.started_at and pause["key"] is None and record.index is None:
        # What came before this call began is a reply to the last one.
        state.changes.discard_events(state.run, [pause["event"]], before=record.started_at)
    record.state = pause["state"]
    record.has_paused = True
    record.event = record.error = record.traceback = record.in_doubt = None
    timeout = pause["timeout"]
    action = AwaitEvent(
        [pause["event"]],
        address_of(run_id=state.run.id, key=pause["key"]),
        deadline=None
        if timeout is None
        else calendars.after(state.now, parse_span(timeout), state.run),
        start_over=pause["retry"] or None,
    )
    waits.await_event(state, record, action)
    if not transitions.is_wanted(state, record):
        transitions.interrupt(state, record)  # its wait is on record all the same, for a retry
    elif record.mark == Mark.ANEW:
        rewinding.halt(state, record)


def _count_loss(state: RunState, record: NodeRecord, message: str) -> None:
    """It uses no retry, but must not go on for ever."""
    record.deaths = (record.deaths or 0) + 1
    error = message % record.deaths
    if record.deaths >= DEATHS:
        _take_error(state, record, error, final=True)
        return
    if record.name != COMPARISON:
        record.error = error
        state.log(HistoryKind.ATTEMPT_FAILED, record, text=error)
    queue(state, record)


def _largest_crowd(record: NodeRecord, report: CallReport) -> int | None:
    """How many steps its worker may have when it is next called.

    After a death every step of that worker is a suspect. They run again in crowds of half the size,
    until the one that is to blame dies alone.
    """
    if report.get("blocks_loop"):
        return 1
    if report["kind"] == "lost" and not report.get("blameless"):
        crowd = record.crowd or 1
        return max(min(crowd, record.largest_crowd or crowd) // 2, 1)
    return None if report["kind"] in ("result", "pause", "error") else record.largest_crowd


def _hand_back(state: RunState, record: NodeRecord) -> None:
    """Queue it again at no charge."""
    if is_new_attempt(record):
        record.attempts -= 1
    if not record.has_started:
        record.started_at = None
    queue(state, record)
