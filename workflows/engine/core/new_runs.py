"""Adds a run's first rows: for a caller's ``start``, and for a sub-workflow node."""

import uuid
from typing import Any

from workflows.engine.core.scope import title_of, variables
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.graph.structure import Graph
from workflows.models import HistoryEntry, Run
from workflows.people import persons


def add_run(changes: UnitOfWork, graph: Graph, input: dict[str, Any], **columns: Any) -> Run:
    """``input`` has been cleaned. ``columns`` say who asked, and what the run is about."""
    run = changes.add(
        Run,
        **{"id": uuid.uuid4(), **columns},
        workflow=graph.name,
        version_id=graph.digest,
        input=input,
        status=Run.Status.QUEUED.value,
        created_at=changes.now,
    )
    run.title = title_of(graph, variables(run))
    entry = changes.log(run, HistoryEntry.Kind.STARTED)
    if run.requester_id is not None:
        entry.actor = persons.account(run.requester_id)
        entry.actor_name = run.requester_name
    return run
