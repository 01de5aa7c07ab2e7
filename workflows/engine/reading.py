"""What callers read about runs."""

from typing import Any

from django.db.models import Model

from workflows.db.tables import table
from workflows.engine.core import due
from workflows.engine.core.locks import RunRef, get_run
from workflows.engine.core.scope import Records, result_of
from workflows.graph.statuses import Status
from workflows.graph.values import plain
from workflows.models import NodeRecord, Run, Wait
from workflows.models.nodes import COMPARISON, ON_END, UNDO
from workflows.models.runs import RunQuerySet


def runs_for(subject: Model) -> RunQuerySet:
    """The runs about this object, newest first."""
    return Run.objects.about(subject).order_by("-created_at")


def describe(run: RunRef) -> dict[str, Any]:
    """The run's present state as plain JSON data. Raises ``NotFound``."""
    run = get_run(run)
    graph, records = run.graph, records_of(run)
    waves: dict[int, list[str]] = {}
    for name in graph.nodes:
        if name in records and (wave := records[name].wave):
            waves.setdefault(wave, []).append(name)
    nodes = {
        name: {"type": node.type, "dependencies": graph.parents(name), **_progress(name, records)}
        for name, node in graph.nodes.items()
    }
    subject = {"model": run.subject_type, "id": run.subject_id, "values": run.subject_values}
    described = {
        "id": run.id,
        "workflow": run.workflow,
        "version": run.version.number,
        "title": run.title,
        "round": run.round,
        "status": run.status,
        "reason": run.reason or due.missing_worker(run),
        "sent_back": run.stage == "sent_back",
        "requester": run.requester_username,
        "input": run.input,
        "subject": subject if run.subject_type else None,
        "parent": run.parent_id,
        "created_at": run.created_at,
        "ended_at": run.ended_at,
        "waves": [waves[wave] for wave in sorted(waves)],
        "nodes": nodes,
        "on_end": _progress(ON_END, records) if graph.header.on_end else None,
        "waits": [_wait(wait, records) for wait in run.waits.order_by("opened_at", "node")],
    }
    return dict(plain(described))


def records_of(run: Run) -> dict[str, NodeRecord]:
    records = table(NodeRecord).having("run_id", [run.id])
    return {record.name: record for record in records if record.name != COMPARISON}


def _progress(name: str, records: Records) -> dict[str, Any]:
    record = records.get(name) or table(NodeRecord).new(name=name, status=Status.QUEUED)
    progress = {
        "status": record.status,
        "result": result_of(record, records, record.status),
        "error": record.error,
        "attempts": record.attempts,
    }
    if record.outcome and record.status == Status.SUCCESS:
        progress["outcome"] = record.outcome
    if record.child_id:
        progress["run"] = record.child_id
    if record.items is not None:
        progress["items"] = [_progress(item, records) for item in record.item_names]
    if name + UNDO in records and not records[name + UNDO].is_undecided:
        progress["compensation"] = _progress(name + UNDO, records)
    return progress


def _wait(wait: Wait, records: Records) -> dict[str, Any]:
    described = {
        name: getattr(wait, name) for name in ("id", "node", "kind", "status", "round", "deadline")
    }
    if wait.kind == Wait.Kind.APPROVAL:
        described |= {"title": wait.title, "quorum": wait.quorum, "approvals": wait.approvals}
    elif wait.kind == Wait.Kind.EVENT:
        record = records.get(wait.node)
        described |= {
            "event": wait.events[0] if len(wait.events) == 1 else wait.events,
            "key": wait.key,
            "state": record.state if record and record.wait_id == wait.id else None,
        }
    return described
