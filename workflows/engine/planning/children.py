"""Sub-workflows. Planning a parent never locks its child, nor the reverse: they send notices."""

from typing import Any

from django.utils.translation import gettext as _

from workflows.authoring import fields
from workflows.engine import lookups
from workflows.engine.commands.definitions import current_graph
from workflows.engine.commands.start import new_run
from workflows.engine.planning.state import RunState
from workflows.engine.planning.transitions import end, pause, succeed, sweep
from workflows.engine.scope import Results
from workflows.exceptions import InvalidInput
from workflows.graph import limits
from workflows.graph.expressions import evaluate
from workflows.graph.schema import Child
from workflows.graph.statuses import Status
from workflows.graph.values import vet
from workflows.models import NodeRecord, Run
from workflows.models.history import HistoryKind
from workflows.models.nodes import UNDO, node_of
from workflows.models.runs import Stage


def start(state: RunState, record: NodeRecord, node: Child) -> None:
    run, graph, scope = state.run, current_graph(node.workflow), state.scope(record)
    if run.depth >= limits.CHILD_DEPTH:
        raise InvalidInput(_("Sub-workflows are limited to %d levels.") % limits.CHILD_DEPTH)
    if graph.header.subject:
        raise InvalidInput(_("A sub-workflow cannot have a subject. Pass it values as input."))
    inherited = ("requester_id", "requester_username", "requester_name")
    origin = {name: getattr(run, name) for name in inherited}
    origin |= {"parent_id": run.id, "parent_node": record.name, "depth": run.depth + 1}
    if submitters := (run.feedback or {}).get("submitters"):
        origin["feedback"] = {"submitters": submitters}
    input = {name: evaluate(source, scope) for name, source in node.input.items()}
    if record.child_id and _was_given(lookups.get_run(record.child_id), input):
        state.changes.notify(record.child_id, {"do": "reopen"})
    else:
        record.child_id = new_run(state.changes, graph, input, origin).id
    record.interrupted = None
    pause(state, record)
    state.log(HistoryKind.NODE_PAUSED, record, text=graph.name, data={"run": record.child_id})


def _was_given(child: Run, input: dict[str, Any]) -> bool:
    """After a retry: whether the node's earlier child run is still about the same thing."""
    try:
        return bool(fields.clean(child.graph.header.input, input, _("The input")) == child.input)
    except InvalidInput:
        return False


def tell_parent(state: RunState) -> None:
    run = state.run
    if run.parent_id is None:
        return
    news = {"do": "child_ended", "name": run.parent_node, "child": run.id, "status": run.status}
    if run.status == Status.SUCCESS:
        try:
            news["result"] = vet(Results(state.graph, state.records, ""), _("The child's result"))
        except InvalidInput as error:
            news["error"] = str(error)
    else:
        errors = ((name, state.records[name].error) for name in state.bad)
        news["error"] = next((f"{name}: {error}" for name, error in errors if error), None)
    state.changes.notify(run.parent_id, news)


def ended(state: RunState, news: dict[str, Any]) -> None:
    record, undo = state.records[news["name"]], state.records.get(news["name"] + UNDO)
    if record.child_id != news["child"]:
        return
    if undo and undo.status == Status.PAUSED:
        succeed(state, undo, None)
    elif record.status != Status.PAUSED:
        return
    elif "result" in news:
        succeed(state, record, news["result"])
    elif news["status"] == Status.SUCCESS:
        record.has_paused = True  # its steps are still to be undone
        end(state, record, Status.FAILED, news["error"])
    else:
        end(state, record, news["status"], news["error"])
        if news["status"] == Status.CANCELLED and not record.interrupted:
            cancel(state, _('The child run of "%s" was cancelled.') % record.name)


def heed_parents(state: RunState) -> None:
    """A cancel comes down by one notice a level. Start nothing while it is on its way."""
    run = state.run
    while run.parent_id and state.run.stage not in (Stage.CANCELLING, Stage.ENDING):
        node, run = node_of(str(run.parent_node)), lookups.get_run(run.parent_id)
        survives = run.stage == Stage.STOPPED and node in run.graph.survives_stop
        if run.stage not in (Stage.FORWARD, Stage.CHANGED) and not survives:
            dismiss(state)


def dismiss(state: RunState) -> None:
    cancel(state, _("The parent run no longer needs it."))


def cancel(state: RunState, reason: str) -> None:
    """Cancel the run on the engine's own account."""
    if state.run.stage not in (Stage.CANCELLING, Stage.ENDING):
        state.run.stage = Stage.CANCELLING.value
        state.log(HistoryKind.CANCELLED, text=reason)
        sweep(state)
