"""Sums a planned family up: each run's status, why it is blocked, and when it next needs a look."""

from collections.abc import Container
from datetime import datetime, timedelta
from itertools import chain, islice

from django.utils.translation import gettext as _

from workflows.engine.core import gate, stages
from workflows.engine.core.family import Family
from workflows.engine.core.state import RunState, earliest
from workflows.engine.planning import children, compensation, stopping, subject_changes
from workflows.graph.values import scrub
from workflows.models import NodeRecord
from workflows.models.history import HistoryKind
from workflows.models.nodes import COMPARISON
from workflows.models.runs import RunStatus, Stage
from workflows.notifications.happenings import Happening

LOOK_AGAIN = timedelta(minutes=1)
_MOST_REASONS = 5


def sum_up(family: Family, with_more_to_claim: Container[RunState]) -> None:
    """Children first, since a parent is due when any of them is."""
    for state in sorted(family.planned, key=lambda each: -each.run.depth):
        run = state.run
        state.changes.save(run)
        if not run.has_ended:
            _set_status(state)
        due_at = earliest(
            state.now if state in with_more_to_claim else None,
            state.now + LOOK_AGAIN if run.reason or run.needs else None,
            state.next_wait_at if state.waits else None,
            state.check_at,
            state.next_child_at,
            *(record.due_at for record in state.delayed.values()),
        )
        if state.parent:
            _tell_parent(state, state.parent, due_at)
        else:
            run.due_at = None if run.has_ended else due_at


def _tell_parent(child: RunState, parent: RunState, due_at: datetime | None) -> None:
    link, is_held = child.link, children.waits_for_parent(child)
    # Since the child was planned, its parent may have called for it, or been set free.
    freed_at = child.now if link.child_is_held and not is_held else None
    parent.save_child_time(link, earliest(due_at, link.child_due_at, freed_at), held=is_held)


def _set_status(state: RunState) -> None:
    run = state.run
    was_blocked = run.status == RunStatus.BLOCKED
    run.reason = _why_blocked(state)
    run.status = _status(state).value
    if run.reason and not was_blocked:
        state.log(HistoryKind.BLOCKED, text=run.reason)
        state.changes.happenings.append(Happening("run_blocked", run))
    elif was_blocked and not run.reason:
        state.log(HistoryKind.UNBLOCKED)


def _status(state: RunState) -> RunStatus:
    run = state.run
    if run.reason:
        return RunStatus.BLOCKED
    if run.stage == Stage.ENDING:
        undoing = not stages.is_succeeding(run) and any(compensation.remaining(state))
        return RunStatus.COMPENSATING if undoing else RunStatus.RUNNING
    if run.stage in (Stage.RENEWING, Stage.UNDOING, Stage.CANCELLING):
        return RunStatus.RUNNING
    if any(name != COMPARISON for name in state.running):
        return RunStatus.RUNNING
    if run.stage == Stage.SENT_BACK or (state.parent and gate.is_held(state)):
        return RunStatus.PAUSED
    queued = chain(state.ready.values(), state.delayed.values())
    has_steps = any(_is_to_be_called(state, record) for record in queued)
    has_turns = gate.is_held(state) and (state.deferred or state.must_undo or not state.waits)
    return RunStatus.RUNNING if has_steps or has_turns else RunStatus.PAUSED


def _is_to_be_called(state: RunState, record: NodeRecord) -> bool:
    if not record.is_of_a_node:
        return bool(record.name != COMPARISON)
    return gate.must_finish(state, record) or not gate.is_suspended(state, record)


def _why_blocked(state: RunState) -> str | None:
    reasons = [state.trouble]
    if state.run.stage in stages.MOVING:
        reasons.append(state.run.obstacle)
    if gate.subject_trouble(state.family) and _is_stopped_by_subject(state):
        reasons.append(gate.subject_trouble(state.family))
    if state.in_doubt:
        doubts = [r for r in state.in_doubt.values() if compensation.awaits_an_answer(state, r)]
        reasons += map(_doubt, doubts[:_MOST_REASONS])
    if state.stuck:
        reasons += [_failure(state, record) for record in state.failures[:_MOST_REASONS]]
    if state.short:
        reasons += [wait.shortfall for wait in list(state.short.values())[:_MOST_REASONS]]
    return scrub(" ".join(filter(None, reasons))) or None


def _is_stopped_by_subject(state: RunState) -> bool:
    root = state.family.root
    if root.run.stage == Stage.STOPPED:
        asks = (wait.is_open and wait.is_request for wait in state.waits.values())
        calls = (gate.is_gated(state, record) for record in state.ready.values())
        return any(asks) or any(calls)
    if state is not root:
        return False
    is_unreadable = subject_changes.is_unreadable(state.family) and not state.is_stopping
    return is_unreadable or stopping.is_blocked_by_subject(state)


def _doubt(record: NodeRecord) -> str:
    message = _(
        '"%s" may have happened, but its call was lost and cannot be repeated now. Find out, and '
        "then set its result, or say that it did not happen."
    )
    return message % str(record)


def _failure(state: RunState, record: NodeRecord) -> str:
    values = {"node": record.name.partition(":")[0] or "on_end", "error": record.error}
    if not record.is_undo:
        return _('"%(node)s" failed (%(error)s). Retry it, or set its result.') % values
    values["rest"] = ", ".join(each.name for each in islice(compensation.remaining(state), 20))
    return _('Undoing "%(node)s" failed (%(error)s). Still to undo: %(rest)s. Retry it.') % values
