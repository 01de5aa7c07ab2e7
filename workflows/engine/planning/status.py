"""Sums a planned run up: its status, why it is blocked, and when it next needs a look."""

from datetime import timedelta

from django.utils.translation import gettext as _

from workflows.engine.planning import compensation
from workflows.engine.planning.state import RunState, earliest
from workflows.graph.statuses import Status
from workflows.graph.values import scrub
from workflows.models import NodeRecord
from workflows.models.history import HistoryKind
from workflows.models.nodes import ON_END
from workflows.models.runs import RunStatus, Stage
from workflows.notifications.happenings import Happening

LOOK_AGAIN = timedelta(minutes=1)


def may_claim(state: RunState, record: NodeRecord) -> bool:
    moving = state.run.stage in (Stage.FORWARD, Stage.STOPPED)
    return moving or record.is_undo or record.name == ON_END


def sum_up(state: RunState, *, more_to_claim: bool) -> None:
    run = state.run
    state.changes.save(run)
    if run.has_ended:
        run.due_at = None
        return
    was_blocked, run.reason = run.status == RunStatus.BLOCKED, _why_blocked(state)
    run.status = _status(state).value
    if run.reason and not was_blocked:
        state.log(HistoryKind.BLOCKED, text=run.reason)
        state.changes.happenings.append(Happening("run_blocked", run))
    elif was_blocked and not run.reason:
        state.log(HistoryKind.UNBLOCKED)
    run.due_at = earliest(
        state.now if more_to_claim else None,
        state.now + LOOK_AGAIN if run.reason or run.needs else None,
        state.next_wait_at if state.waits else None,
        state.check_at,
        *(record.due_at for record in state.delayed.values()),
    )


def _status(state: RunState) -> RunStatus:
    run = state.run
    if run.reason:
        return RunStatus.BLOCKED
    if run.stage == Stage.ENDING:
        undoing = run.outcome != Status.SUCCESS and compensation.remaining(state)
        return RunStatus.COMPENSATING if undoing else RunStatus.RUNNING
    about_to = run.stage != Stage.SENT_BACK and (state.ready or state.delayed)
    winding_down = run.stage in (Stage.RENEWING, Stage.CANCELLING)
    return RunStatus.RUNNING if state.running or about_to or winding_down else RunStatus.PAUSED


def _why_blocked(state: RunState) -> str | None:
    reasons = [state.trouble] if state.trouble else []
    reasons += [_failure(state, record) for record in state.held[:5]]
    reasons += [wait.shortfall for wait in list(state.short.values())[:5] if wait.shortfall]
    return scrub(" ".join(reasons)) or None


def _failure(state: RunState, record: NodeRecord) -> str:
    values = {"node": record.name.partition(":")[0] or "on_end", "error": record.error}
    if not record.is_undo:
        return _('"%(node)s" failed (%(error)s). Retry it, or set its result.') % values
    remaining = compensation.remaining(state)[::-1][:20]
    names = (each.name for each in remaining if not compensation.is_undone(state, each))
    values["rest"] = ", ".join(names)
    return _('Undoing "%(node)s" failed (%(error)s). Still to undo: %(rest)s. Retry it.') % values
