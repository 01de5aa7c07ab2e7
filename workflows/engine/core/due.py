"""Due times are the queue: nothing pending lives only in a message or a process."""

from django.utils.translation import gettext as _

from workflows import clock
from workflows.db import queries
from workflows.models import Run, Worker


def missing_worker(run: Run | None = None) -> str | None:
    """What to tell people if work is due, for this run or any, and no worker has been seen."""
    due_at = run.outermost.due_at if run else queries.next_due()
    if due_at is None or due_at > clock.now() or Worker.objects.alive().exists():
        return None
    return _("Work is waiting, but no worker is running. Start one: manage.py workflows worker")
