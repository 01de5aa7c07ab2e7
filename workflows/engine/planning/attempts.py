"""What becomes of a claimed step: its worker reports, or is lost and the step is taken over."""

import random
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, NotRequired, TypedDict
from uuid import UUID

from django.utils.translation import gettext as _

from workflows import conf
from workflows.authoring import subjects
from workflows.engine import leases
from workflows.engine.planning import requests, waits
from workflows.engine.planning.state import RunState
from workflows.engine.planning.transitions import end, interrupt, is_wanted, queue, succeed
from workflows.exceptions import WorkflowError
from workflows.graph.expressions import ExpressionError
from workflows.graph.schema import Approval, Step
from workflows.graph.statuses import Status
from workflows.models import NodeRecord, sql
from workflows.models.history import HistoryKind

DEATHS = 3
_LONGEST_DELAY = timedelta(days=1)
_SOON = timedelta(milliseconds=200)
# For on_end and call: handlers, which have no options of their own.
_PLAIN = Step(handler="none", retries=0)


class Report(TypedDict):
    kind: Literal["result", "pause", "error", "unstarted", "lost"]
    value: NotRequired[Any]  # the result; the pause's arguments; or the error's text
    traceback: NotRequired[str]
    final: NotRequired[bool]  # do not retry
    blameless: NotRequired[bool]  # it was lost to a shutdown, which is no death
    subject: NotRequired[subjects.Values]  # what the step's transaction left the subject as


@dataclass(frozen=True)
class Delivered:
    run_id: UUID
    name: str
    token: int
    report: Report


def options(state: RunState, record: NodeRecord) -> Step:
    node = state.node(record)
    return node if isinstance(node, Step) else _PLAIN


def is_new_attempt(record: NodeRecord) -> bool:
    """Resuming after a pause continues the attempt that paused."""
    return record.event is None or record.error is not None


def receive(state: RunState, reports: Iterable[Delivered]) -> None:
    for each in reports:
        record = state.running.get(each.name)
        if record is None or record.token != each.token:
            continue  # it was taken over, so this report comes too late
        report = each.report
        if report["kind"] in ("error", "lost"):
            # The handler's transaction may have committed all the same.
            stored = _stored(record, "wait")
            report = (stored and stored.report) or report
        _apply(state, record, report)


def take_over(state: RunState, mine: UUID, dead: Collection[UUID]) -> None:
    lease = conf.duration("LEASE") if state.running else timedelta()
    for record in list(state.running.values()):
        if record.worker_id and record.worker_id not in dead and record.due_at:
            first_look = record.due_at + lease
            if first_look > state.now or record.worker_id == mine:
                state.look_again(first_look if first_look > state.now else state.now + lease)
                continue
            if until := leases.expiry(record.worker_id, state.now):
                state.look_again(until)
                continue
        # Holding the row's lock, we either see the handler's commit or forestall it.
        if stored := _stored(record, "skip"):
            _apply(state, record, stored.report or Report(kind="lost"))
        else:
            state.look_again(state.now + _SOON)


def collect(state: RunState) -> None:
    """Apply the reports that running handlers have committed but not yet delivered."""
    for record in list(state.running.values()):
        if (stored := _stored(record, "")) and stored.report:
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
    longest = max(step.retry_delay, _LONGEST_DELAY).total_seconds()
    delay = min(step.retry_delay.total_seconds() * 2.0**failures, longest)
    queue(state, record, state.now + timedelta(seconds=delay * random.uniform(0.8, 1)))


def _stored(record: NodeRecord, lock: sql.Lock) -> NodeRecord | None:
    table = sql.table(NodeRecord)
    key = [table.param("run_id", record.run_id), record.name]
    return next(iter(table.select("run_id = %s AND name = %s", key, lock)), None)


def _apply(state: RunState, record: NodeRecord, report: Report) -> None:
    shared, node = record.shared, state.node(record)
    record.token = record.worker_id = record.shared = record.report = None
    if "subject" in report:
        _update_subject(state, record, report["subject"])
    match report["kind"]:
        case "result" if isinstance(node, Approval):
            _ask(state, record, node, report["value"])
        case "result":
            succeed(state, record, report["value"])
        case "pause":
            _pause(state, record, report["value"])
        case "error":
            record.traceback = report.get("traceback")
            fail(state, record, report["value"], final=report.get("final", False))
        case "lost" if not (shared or report.get("blameless")):
            record.deaths = (record.deaths or 0) + 1
            record.error = _("Its worker died while running it (%d times).") % record.deaths
            if record.deaths >= DEATHS:
                end(state, record, Status.FAILED, record.error)
            else:
                state.log(HistoryKind.ATTEMPT_FAILED, record, text=record.error)
                queue(state, record)
        case kind:
            # Nobody is charged for a death in a shared claim, but each now runs alone.
            record.alone = record.alone or kind == "lost" or None
            record.attempts -= is_new_attempt(record)
            record.started_at = record.started_at if record.has_started else None
            queue(state, record)


def _ask(state: RunState, record: NodeRecord, node: Approval, called: Any) -> None:
    try:
        record.error = None
        requests.ask(state, record, node, called)
    except (ExpressionError, WorkflowError) as error:
        end(state, record, Status.FAILED, str(error))


def _pause(state: RunState, record: NodeRecord, pause: dict[str, Any]) -> None:
    record.state, record.has_paused = pause["state"], True
    record.event = record.error = record.traceback = None
    timeout = None if pause["timeout"] is None else timedelta(seconds=pause["timeout"])
    start_over = pause["retry"] or None
    waits.await_event(state, record, [pause["event"]], pause["key"], timeout, start_over=start_over)
    if not is_wanted(state, record):
        interrupt(state, record)  # its wait is on record all the same, for a retry to take up


def _update_subject(state: RunState, record: NodeRecord, values: subjects.Values) -> None:
    run = state.run
    changed = subjects.differences("subject", run.subject_values, values)
    run.subject_values = values
    state.changes.save_columns(run, "subject_values")
    state.log(HistoryKind.SUBJECT_UPDATED, record, data={"changes": changed})
