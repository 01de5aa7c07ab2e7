"""Which workers are alive. A worker's row is the lease on all that it has claimed."""

import socket
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models.functions import Coalesce
from django.utils.translation import gettext as _

from workflows import clock, conf
from workflows.authoring import registry
from workflows.db import queries
from workflows.db.statements import database, execute
from workflows.db.tables import table
from workflows.db.transactions import atomically, intend_to_write
from workflows.engine.core.instructions import TakeOver
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.models import NodeRecord, Run, Worker


def renew(pids: Mapping[UUID, int]) -> None:
    workers = table(Worker)
    about = {"host": socket.gethostname(), "handlers": sorted(registry.handlers)}
    # A worker that registers itself and the supervisor lock these rows in the same order.
    rows = [
        workers.new(id=key, pid=pids[key], seen_at=clock.now(), **about) for key in sorted(pids)
    ]
    execute(list(workers.save(rows, ("handlers", "seen_at"))))


def holders(now: datetime) -> set[tuple[UUID, UUID, UUID]]:
    """Each worker that has a step, with the step's root and its run."""
    # Found by index: such a root is due in about one lease.
    horizon = now + 2 * conf.duration("LEASE") + timedelta(seconds=1)  # due times are rounded up
    soon = Run.objects.filter(due_at__lte=horizon)
    claimed = NodeRecord.objects.filter(worker_id__isnull=False)
    in_roots = claimed.filter(run__in=soon).values_list("worker_id", "run_id", "run_id")
    in_children = claimed.filter(run__root__in=soon).values_list("worker_id", "run__root", "run_id")
    return {*in_roots, *in_children}  # type: ignore[arg-type]


def release(worker_ids: Collection[UUID], blameless: Collection[UUID] = ()) -> None:
    """These workers are gone: their steps need not wait for the lease to run out."""

    def work() -> None:
        changes = UnitOfWork()
        Worker.objects.filter(id__in=worker_ids).delete()
        for worker_id, root_id, run_id in holders(changes.now):
            if worker_id in worker_ids:
                changes.notify(root_id, TakeOver(run_id, worker_id, worker_id in blameless))
        changes.write(wake=True)

    atomically(work)


def expiry(worker_id: UUID, now: datetime) -> datetime | None:
    """When to ask again whether this worker lives, or ``None`` if its steps may be taken."""
    seen_at = Worker.objects.filter(id=worker_id).values_list("seen_at", flat=True).first()
    if seen_at is None:
        return None
    # On SQLite a long write delays renewals, so there a worker lives until its row is removed.
    until = (now if database().vendor == "sqlite" else seen_at) + conf.duration("LEASE")
    return until if until > now else None


def report_for(run_id: UUID, token: int, report: Mapping[str, Any]) -> None:
    """Leave a report on behalf of a worker that was killed, for whoever takes its step over."""
    NodeRecord.objects.filter(run_id=run_id, token=token, report=None).update(report=report)


def note_crash(root_ids: Collection[UUID]) -> set[UUID]:
    """A worker died while planning these. Returns those that are locked, to be noted later."""
    runs = Run.objects.filter(id__in=root_ids)
    with transaction.atomic():
        intend_to_write()
        free = set(runs.select_for_update(skip_locked=True).values_list("id", flat=True))
        Run.objects.filter(id__in=free).update(crashes=Coalesce("crashes", 0) + 1)
    return set(runs.values_list("id", flat=True)) - free


def missing_worker(run: Run | None = None) -> str | None:
    """What to tell people if work is due, for this run or any, and no worker has been seen."""
    due_at = run.outermost.due_at if run else queries.next_due()
    is_due = due_at is not None and due_at <= clock.now()
    if not (is_due or (run is None and queries.lines_in_use())) or Worker.objects.alive().exists():
        return None
    return _("Work is waiting, but no worker is running. Start one: manage.py workflows worker")
