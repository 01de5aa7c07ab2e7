"""Rounds: when a new one may begin, and what it keeps of the last."""

from collections.abc import Iterable

from django.utils.translation import gettext as _

from workflows.authoring import subjects
from workflows.engine import reading
from workflows.engine.planning import compensation
from workflows.engine.planning.state import RunState
from workflows.engine.planning.transitions import reset
from workflows.engine.scope import title_of
from workflows.graph import limits
from workflows.graph.schema import Event, Step, Timer
from workflows.models import NodeRecord, Run
from workflows.models.history import HistoryKind
from workflows.models.runs import Stage


def why_no_round(run: Run, records: Iterable[NodeRecord]) -> str | None:
    if run.stage == Stage.STOPPED:
        return _("the run has stopped.")
    if run.round >= limits.ROUNDS:
        return _("a run is limited to %d rounds.") % limits.ROUNDS
    if name := _irreversible(run, records, gated=True):
        return _('"%s" has already started.') % name
    return None


def too_late(state: RunState) -> str | None:
    return why_no_round(state.run, state.records.values())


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


def _outlasts_round(state: RunState, record: NodeRecord) -> bool:
    node = state.node(record)
    if isinstance(node, Step):
        return node.redo is False and (record.has_started or record.has_effects)
    return isinstance(node, Event | Timer) and bool(record.done)


def _irreversible(
    run: Run, records: Iterable[NodeRecord], *, gated: bool, afresh: bool = False
) -> str | None:
    """A started step that states no ``redo``. In a child run only those count that a decision
    led to (``gated``: one in an outer run), since the rest is simply taken ``afresh``. There
    ``redo: false`` cannot be kept to, so it counts as well, unless the step can be undone."""
    graph = run.graph
    for record in records:
        node = graph.nodes.get(record.node)
        decided = record.node in graph.below_approval
        if isinstance(node, Step):
            final = node.redo is None or (afresh and not node.redo and not node.compensate)
            if final and record.has_started and (decided or gated):
                return str(record.node)
        elif record.child_id and (child := Run.objects.filter(id=record.child_id).first()):
            inner = decided or (gated and run.parent_id is not None)
            its = reading.records_of(child).values()
            if name := _irreversible(child, its, gated=inner, afresh=True):
                return f"{record.node} / {name}"
    return None
