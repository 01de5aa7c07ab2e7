"""What was approved is what runs: compares the subject with the run's copy of it."""

from datetime import timedelta

from django.db import InterfaceError, OperationalError, transaction
from django.utils.translation import gettext as _

from workflows.authoring import subjects
from workflows.engine import lookups
from workflows.engine.planning import attempts, children
from workflows.engine.planning.rounds import too_late
from workflows.engine.planning.state import RunState
from workflows.engine.planning.transitions import reset, sweep
from workflows.graph.statuses import Status
from workflows.graph.values import scrub
from workflows.models import NodeRecord, Run, Wait
from workflows.models.nodes import ON_END, node_of
from workflows.models.runs import Stage

_WATCHING = (Stage.FORWARD, Stage.CHANGED, Stage.SENT_BACK, Stage.RENEWING)
_ROOT_HAS_LOOKED = timedelta(seconds=1)


def _has_changed(run: Run) -> bool:
    """Whether the subject differs from the run's copy."""
    declared = run.graph.header.subject
    if declared is None:
        return False
    try:
        with transaction.atomic():
            return bool(subjects.current(declared, run.subject_id) != run.subject_values)
    except (OperationalError, InterfaceError):
        raise
    except Exception:  # it could be read when it was copied; `compare` says what is wrong
        return True


def changed_root(run: Run) -> Run | None:
    """The outermost run, if a change to its subject must hold this run up."""
    root = lookups.lineage(run)[-1]
    return root if (root is run or root.stage in _WATCHING) and _has_changed(root) else None


def guards(state: RunState, record: NodeRecord) -> bool:
    """Whether this record's handler may only see the subject as it was approved."""
    if record.name == ON_END:  # a success is not announced for something that has since changed
        return state.run.outcome == Status.SUCCESS and not too_late(state)
    return state.run.stage == Stage.FORWARD and not record.is_undo


def guarding_root(state: RunState, record: NodeRecord) -> Run | None:
    """In a child run: the outermost, if this record follows a decision about its subject."""
    if not (state.lineage and record.node and guards(state, record)):
        return None
    path = [record.node, *(node_of(str(each.parent_node)) for each in state.lineage[:-1])]
    places = zip(path, state.lineage, strict=True)
    decided = any(node in run.graph.below_approval for node, run in places)
    return state.lineage[-1] if decided else None


def compare(state: RunState) -> None:
    """Compare the subject with the run's copy, and act on a difference."""
    run, declared = state.run, state.graph.header.subject
    wait_for_root(state)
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


def explain_refusals(state: RunState) -> None:
    """A stopped run has no new round, so a request that it still has open cannot be decided."""
    asks = (wait.is_open and wait.kind == Wait.Kind.APPROVAL for wait in state.waits.values())
    if state.run.stage == Stage.STOPPED and any(asks) and _has_changed(state.run):
        state.trouble = _(
            "The subject changed after the run had stopped, so its requests cannot be decided. "
            "Restore its values, or cancel the run."
        )


def wait_for_root(state: RunState) -> None:
    """A child run starts nothing while the subject of its outermost run has changed."""
    run = state.run
    if run.parent_id is None or run.stage not in (Stage.FORWARD, Stage.CHANGED):
        return
    lineage = lookups.lineage(run)
    root = lineage[-1]
    state.lineage = lineage if root.subject_type and root.stage in _WATCHING else []
    if state.lineage and _has_changed(root):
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
    elif reason := too_late(state):
        changed = subjects.differences("subject", run.subject_values, state.subject_now)
        run.stage = Stage.CHANGED.value
        state.trouble = _(
            "The subject's %(fields)s changed too late for a new round: %(reason)s "
            "Restore the approved values, or cancel the run."
        ) % {"fields": ", ".join(each["field"] for each in changed), "reason": reason}
    else:
        run.stage = Stage.RENEWING.value
        sweep(state)
