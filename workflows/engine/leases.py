"""A worker's row is the lease on all that it has claimed."""

import socket
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from workflows import clock, conf
from workflows.authoring import registry
from workflows.engine.changes import Changes
from workflows.engine.transactions import atomically
from workflows.models import NodeRecord, Run, Worker, sql


def renew(pids: Mapping[UUID, int]) -> None:
    workers = sql.table(Worker)
    about = {"host": socket.gethostname(), "handlers": sorted(registry.handlers)}
    # A worker that registers itself and the supervisor lock these rows in the same order.
    rows = [
        workers.new(id=key, pid=pids[key], seen_at=clock.now(), **about) for key in sorted(pids)
    ]
    sql.execute(list(workers.save(rows, ("handlers", "seen_at"))))


def claimed(now: datetime) -> QuerySet[NodeRecord]:
    """The steps that workers have, found by index: their runs are due in about one lease."""
    horizon = now + 2 * conf.duration("LEASE") + timedelta(seconds=1)  # due times are rounded up
    soon = Run.objects.filter(due_at__lte=horizon)
    return NodeRecord.objects.filter(run__in=soon, worker_id__isnull=False)


def release(worker_ids: Collection[UUID]) -> None:
    """These workers are gone: their steps need not wait for the lease to run out."""

    def work() -> None:
        changes = Changes()
        Worker.objects.filter(id__in=worker_ids).delete()
        held = claimed(changes.now).filter(worker_id__in=worker_ids)
        for run_id, worker_id in set(held.values_list("run_id", "worker_id")):
            changes.notify(run_id, {"do": "take_over", "worker": worker_id})
        changes.write(wake=True)

    atomically(work)


def expiry(worker_id: UUID, now: datetime) -> datetime | None:
    """When to ask again whether this worker lives, or ``None`` if its steps may be taken."""
    seen_at = Worker.objects.filter(id=worker_id).values_list("seen_at", flat=True).first()
    if seen_at is None:
        return None
    # On SQLite a long write delays renewals, so there a worker lives until its row is removed.
    until = (now if sql.database().vendor == "sqlite" else seen_at) + conf.duration("LEASE")
    return until if until > now else None


def report_for(run_id: UUID, token: int, report: Mapping[str, Any]) -> None:
    """Leave a report on behalf of a worker that was killed, for whoever takes its step over."""
    NodeRecord.objects.filter(run_id=run_id, token=token, report=None).update(report=report)
