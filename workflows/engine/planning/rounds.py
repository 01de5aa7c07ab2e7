"""What was approved is what runs: a changed subject, or a resubmission, starts a new round."""

from collections.abc import Iterable
from datetime import timedelta

from django.db import InterfaceError, OperationalError, transaction
from django.utils.translation import gettext as _

from workflows.authoring import subjects
from workflows.engine import lookups, reading
from workflows.engine.planning import attempts, children, compensation
from workflows.engine.planning.state import RunState
from workflows.engine.planning.transitions import reset, sweep
from workflows.engine.scope import title_of
from workflows.graph import limits
from workflows.graph.schema import Event, Step, Timer
from workflows.graph.statuses import Status
from workflows.graph.values import scrub
from workflows.models import NodeRecord, Run
from workflows.models.history import HistoryKind
from workflows.models.nodes import ON_END
from workflows.models.runs import Stage

_WATCHING = (Stage.FORWARD, Stage.CHANGED, Stage.SENT_BACK, Stage.RENEWING)
_ROOT_HAS_LOOKED = timedelta(seconds=1)


def why_no_round(run: Run, records: Iterable[NodeRecord]) -> str | None:
    if run.stage == Stage.STOPPED:
        return _("the run has stopped.")
    if run.round >= limits.ROUNDS:
        return _("a run is limited to %d rounds.") % limits.ROUNDS
    if name := _irreversible(run, records, gated=True):
        return _('"%s" has already started.') % name
    return None


def has_changed(run: Run) -> bool:
    """Whether the subject differs from the copy of a run that is still bound to it."""
    declared = run.graph.header.subject
    if declared is None or run.stage == Stage.ENDING:
        return False
    try:
        with transaction.atomic():
            return bool(subjects.current(declared, run.subject_id) != run.subject_values)
    except (OperationalError, InterfaceError):
        raise
    except Exception:  # it could be read when it was copied; `compare` says what is wrong
        return True


def guards(state: RunState, record: NodeRecord) -> bool:
    """Whether this record's handler may only see the subject as it was approved."""
    if record.name == ON_END:  # a success is not announced for something that has since changed
        return state.run.outcome == Status.SUCCESS and not _too_late(state)
    return state.run.stage == Stage.FORWARD and not record.is_undo


def compare(state: RunState) -> None:
    """Compare the subject with the run's copy, and act on a difference."""
    run, declared = state.run, state.graph.header.subject
    if run.parent_id:
        _wait_for_root(state)
    if declared is None or state.must_stop:
        return
    if run.stage not in _WATCHING and not (
        ON_END in state.ready and guards(state, state.ready[ON_END])
    ):
        return
    try:
        with transaction.atomic():
            state.subject_now = subjects.current(declared, run.subject_id)
    except Exception as error:  # a property's own code, or a value that cannot be stored
        state.trouble = scrub(_("The subject cannot be read: %s") % repr(error))
        run.stage = Stage.CHANGED.value if run.stage == Stage.FORWARD else run.stage
        return
    if state.subject_now != run.subject_values:
        attempts.collect(state)  # it may be the doing of a step that has just committed
        state.subject_now = subjects.current(declared, run.subject_id)
    if state.subject_now != run.subject_values:
        _changed(state)
    elif run.stage == Stage.CHANGED:
        run.stage, state.replan = Stage.FORWARD.value, True


def _wait_for_root(state: RunState) -> None:
    """A child run starts nothing while the subject of its outermost run has changed."""
    run = state.run
    if run.stage not in (Stage.FORWARD, Stage.CHANGED):
        return
    root = lookups.root_of(run)
    if root.stage in _WATCHING and has_changed(root):
        run.stage = Stage.CHANGED.value
        if root.stage == Stage.CHANGED:
            state.trouble = root.reason
        else:
            state.changes.notify(root.id)
            state.look_again(state.now + _ROOT_HAS_LOOKED)
    elif run.stage == Stage.CHANGED:
        run.stage, state.replan = Stage.FORWARD.value, True


def _changed(state: RunState) -> None:
    run = state.run
    if run.stage == Stage.ENDING:
        run.stage, run.outcome = Stage.FORWARD.value, None
        reset(state, state.records[ON_END], anew=True)
    if state.subject_now is None:
        children.cancel(state, _("The subject was deleted."))
    elif run.stage not in (Stage.FORWARD, Stage.CHANGED):
        return
    elif reason := _too_late(state):
        changed = subjects.differences("subject", run.subject_values, state.subject_now)
        run.stage = Stage.CHANGED.value
        state.trouble = _(
            "The subject's %(fields)s changed too late for a new round: %(reason)s "
            "Restore the approved values, or cancel the run."
        ) % {"fields": ", ".join(each["field"] for each in changed), "reason": reason}
    else:
        run.stage = Stage.RENEWING.value
        sweep(state)


def renew(state: RunState) -> None:
    """Begin the next round, once running work has finished and redone steps are undone."""
    if state.busy or state.trouble or not compensation.undo(state):
        return
    run, given = state.run, dict(state.run.next_round or {})
    input = given.pop("input", run.input)
    values = state.subject_now if state.graph.header.subject else None
    changed = subjects.differences("input", run.input, input)
    changed += subjects.differences("subject", run.subject_values, values)
    submitters = {*(run.feedback or {}).get("submitters", ()), *given.get("submitters", ())}
    run.feedback = {**given, "changes": changed, "submitters": sorted(submitters)}
    run.input, run.subject_values, run.next_round = input, values, None
    run.round, run.stage, run.title = run.round + 1, Stage.FORWARD.value, title_of(run, state.graph)
    columns = ("input", "subject_values", "feedback", "next_round", "round", "title")
    state.changes.save_columns(run, *columns)
    state.log(HistoryKind.NEW_ROUND, data={"changes": changed})
    records = [record for record in state.records.values() if not record.is_undo]
    kept = {record.node for record in records if _outlasts_round(state, record)}
    for record in records:
        if not (record.node in kept and record.done and record.index is not None):
            reset(state, record, anew=record.node not in kept)
    state.replan = True
    if run.parent_id:
        _wait_for_root(state)


def _outlasts_round(state: RunState, record: NodeRecord) -> bool:
    node = state.node(record)
    if isinstance(node, Step):
        return node.redo is False and (record.has_started or record.has_effects)
    return isinstance(node, Event | Timer) and bool(record.done)


def _too_late(state: RunState) -> str | None:
    return why_no_round(state.run, state.records.values())


def _irreversible(run: Run, records: Iterable[NodeRecord], *, gated: bool) -> str | None:
    """A started step that states no ``redo``. In a child run only those count that a decision
    led to (``gated``: one in an outer run), since the rest is simply taken afresh."""
    graph = run.graph
    for record in records:
        node = graph.nodes.get(record.node)
        decided = record.node in graph.below_approval
        if isinstance(node, Step) and node.redo is None and record.has_started:
            if decided or gated:
                return str(record.node)
        elif record.child_id and (child := Run.objects.filter(id=record.child_id).first()):
            inner = decided or (gated and run.parent_id is not None)
            if name := _irreversible(child, reading.records_of(child).values(), gated=inner):
                return f"{record.node} / {name}"
    return None
