"""Due times are the queue: nothing pending lives only in a message or a process."""

from datetime import datetime

from django.utils.translation import gettext as _

from workflows import clock
from workflows.models import Notice, Run, Worker, sql


def next_due() -> datetime | None:
    """When a worker is next needed; in the past if work is waiting."""
    runs, notices = sql.table(Run), sql.table(Notice)
    rows = sql.fetch(
        f"SELECT MIN(due_at) FROM {runs.name} WHERE due_at IS NOT NULL "
        f"UNION ALL SELECT MIN(due_at) FROM {notices.name}"
    )
    return min((runs.value("due_at", at) for (at,) in rows if at is not None), default=None)


def missing_worker(run: Run | None = None) -> str | None:
    """What to tell people if work is due, for this run or any, and no worker has been seen."""
    due_at = run.outermost.due_at if run else next_due()
    if due_at is None or due_at > clock.now() or Worker.objects.alive().exists():
        return None
    return _("Work is waiting, but no worker is running. Start one: manage.py workflows worker")
