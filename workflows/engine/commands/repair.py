"""What an operator does about a node that failed or is stuck."""

from typing import Any

from django.db import IntegrityError
from django.utils.translation import gettext as _

from workflows.approvals import access
from workflows.engine import lookups, reading
from workflows.engine.changes import Changes
from workflows.engine.commands.runs import vet_reason
from workflows.engine.commands.start import live_key, subject_is_taken
from workflows.engine.lookups import RunRef
from workflows.engine.reading import Records
from workflows.engine.transactions import atomically
from workflows.exceptions import Conflict, NotAllowed, NotFound
from workflows.graph.planner import counts_against
from workflows.graph.schema import Event, Step
from workflows.graph.statuses import Status
from workflows.graph.validation.spelling import suggest
from workflows.graph.values import vet, vet_text
from workflows.models import NodeRecord, Run, Wait
from workflows.models.history import HistoryKind
from workflows.models.nodes import ON_END, UNDO, node_of
from workflows.models.runs import Stage


def retry(run: RunRef, node: str, *, user: Any = None, reason: str = "") -> Run:
    """Reopen a failed or timed-out node, with what was skipped, cancelled or undone because of
    it; or try a failed compensation or ``"on_end"`` again. A rejection is never reopened.
    Other timeouts that stopped the run are reopened too, since nothing could run beside them.

    ``user`` holds ``retry_run``. Raises ``NotAllowed``, ``NotFound`` or ``Conflict``.
    """
    access.require(user, "retry_run")
    reason = vet_reason(reason)

    def work() -> Run:
        locked, changes = lookups.lock_run(run), Changes()
        records = reading.records_of(locked)
        record = _find(locked, records, node)
        _reopen(changes, locked, records, record, {"do": "retry", "node": record.name})
        changes.log(locked, HistoryKind.RETRIED, record.name, by=user, text=reason)
        return _commit(changes, locked)

    return atomically(work)


def set_result(run: RunRef, node: str, result: Any, *, user: Any = None, reason: str = "") -> Run:
    """End a failed or paused step or event by hand, as a success. It never decides an approval.

    ``user`` holds ``set_result``. Raises ``NotAllowed``, ``NotFound``, ``InvalidInput`` or
    ``Conflict``.
    """
    access.require(user, "set_result")
    reason, result = vet_reason(reason), vet(result, _("The result"))

    def work() -> Run:
        locked, changes = lookups.lock_run(run), Changes()
        records = reading.records_of(locked)
        record = _find(locked, records, node)
        if refusal := why_no_result(locked, record):
            raise NotAllowed(refusal, code="not_settable")
        waits = [wait for wait in lookups.open_waits(locked) if wait.id == record.wait_id]
        for wait in waits:
            wait.result = {"data": result}
            changes.close(locked, wait, Wait.Status.SET.value)
            changes.instruct(locked)
        if not waits:
            instruction = {"do": "retry", "node": record.name, "result": result}
            _reopen(changes, locked, records, record, instruction)
        about = {"result": result}
        changes.log(locked, HistoryKind.RESULT_SET, record.name, by=user, text=reason, data=about)
        return _commit(changes, locked)

    return atomically(work)


def why_no_result(run: Run, record: NodeRecord) -> str | None:
    """Why this kind of node cannot be given a result by hand."""
    node = run.graph.nodes.get(record.node)
    if node and not isinstance(node, Step | Event):
        return _("Only a step or an event can be given a result by hand.")
    if isinstance(node, Event) and len(node.event) > 1:
        return _("This node waits for one of several events. Send the event instead.")
    if isinstance(node, Step) and node.for_each and record.index is None:
        return _('Name one item of this node, as in "%s[0]".') % str(record)
    return None


def why_no_retry(run: Run, records: Records, record: NodeRecord) -> str | None:
    """Why this record cannot be reopened now."""
    graph, failed = run.graph, (Status.FAILED, Status.TIMED_OUT)
    if record.status not in failed:
        values = {"node": record.name, "status": record.status}
        return _('"%(node)s" is %(status)s, not failed or timed out.') % values
    if any(each.get("node") == record.name for each in run.pending or ()):
        return _("This is already being retried.")
    if record.is_undo or record.name == ON_END:
        return None
    if run.outcome in (Run.Status.REJECTED, Run.Status.CANCELLED):
        return _("A run that was rejected or cancelled cannot be reopened.")
    if run.has_ended and run.parent_id:
        return _("This child run has ended. Retry its node in the parent run.")
    whole = records[record.node]
    if whole.has_ended and not counts_against(graph, record.node, whole.status):
        return _("This ending is tolerated, and the run has gone on from it.")
    if run.stage == Stage.ENDING and run.status == Run.Status.BLOCKED:
        return _("A compensation or on_end has failed. Retry that first.")
    below = graph.below(graph.edges_out[record.node]) | {record.node}
    others = (each for each in records.values() if each.node in below)
    busy = any(not each.has_ended and not each.is_undecided for each in others)
    if not run.has_ended and (busy or run.stage not in (Stage.FORWARD, Stage.CHANGED)):
        return _("The run is still dealing with this. Retry once it has finished.")
    return None


def _find(run: Run, records: Records, name: str) -> NodeRecord:
    """The record that an operator means: a node's failed compensation comes before the node."""
    name = vet_text(name, _("The node's name"), 220)
    if name == "on_end" and name not in run.graph.nodes:
        name = ON_END
    for each in records.values():
        if each.is_undo and each.status == Status.FAILED and name in (each.node, each.name[:-5]):
            return each
    if name in records:
        return records[name]
    if node_of(name.removesuffix(UNDO)) in run.graph.nodes or name == ON_END:
        raise Conflict(_('"%s" has not started.') % name, code="not_retryable")
    values = {"name": name, "remedy": suggest(name, run.graph.nodes)}
    raise NotFound(_('There is no node "%(name)s". %(remedy)s') % values)


def _reopen(
    changes: Changes, run: Run, records: Records, record: NodeRecord, instruction: dict[str, Any]
) -> None:
    if refusal := why_no_retry(run, records, record):
        raise Conflict(refusal, code="not_retryable")
    if run.has_ended:
        run.stage, run.outcome, run.ended_at = Stage.FORWARD.value, None, None
        run.status = Run.Status.RUNNING.value
        run.live_key = live_key(run.workflow, run.subject_type, run.subject_id)
    changes.instruct(run, instruction)


def _commit(changes: Changes, run: Run) -> Run:
    try:
        changes.commit()
    except IntegrityError:
        raise subject_is_taken() from None
    return run
