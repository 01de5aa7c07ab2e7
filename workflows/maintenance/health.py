"""Whether due work is moving. A worker can be alive, and renew its lease, yet do nothing."""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils.translation import gettext as _

from workflows import clock
from workflows.db import queries
from workflows.engine.core import workers
from workflows.models import Delivery, HistoryEntry, Worker
from workflows.notifications import endpoints, sending


@dataclass(frozen=True, kw_only=True)
class Health:
    healthy: bool
    detail: str
    workers: int  # alive
    delay: float  # seconds for which the oldest due work has waited


def examine(patience: timedelta) -> Health:
    """A backlog is healthy while workers are finishing nodes, or are all inside a step."""
    now, alive = clock.now(), Worker.objects.alive().count()
    delay = max(now - (queries.next_due() or now), timedelta())
    values = {"workers": alive, "delay": delay.total_seconds()}
    if missing := workers.missing_worker():
        healthy, detail = False, missing
    elif _stuck_deliveries(patience):
        message = _("Mail or webhooks are overdue, and no worker sends them. Workers: %(workers)d.")
        healthy, detail = False, message % values
    elif delay <= patience:
        healthy, detail = True, _("Healthy: no work is overdue. Workers: %(workers)d.") % values
    elif _has_moved(now - patience) or not _any_idle(now):
        message = _("Busy: work is moving, but some has waited %(delay)d s. Workers: %(workers)d.")
        healthy, detail = True, message % values
    else:
        message = _("Work has been due for %(delay)d s, and no worker takes it. Restart them.")
        healthy, detail = False, message % values
    return Health(healthy=healthy, detail=detail, workers=alive, delay=delay.total_seconds())


def _stuck_deliveries(patience: timedelta) -> bool:
    """A receiver that is down is not our fault: what counts is whether attempts are being made."""

    def unattended(destination: str) -> object:
        rows, now = Delivery.objects.filter(destination=destination), clock.now()
        if rows.filter(
            due_at__range=(now + sending.LEASE - patience, now + sending.LEASE)
        ).exists():
            return None  # one was claimed lately
        overdue = rows.filter(due_at__lt=now - patience).order_by("due_at", "id")
        return overdue.values_list("id", "attempts").first()

    first = {key: oldest for key in endpoints.destinations() if (oldest := unattended(key))}
    if first:
        time.sleep(0.2)  # a busy sender holds no claim between two deliveries
    return any(unattended(key) == oldest for key, oldest in first.items())


def _has_moved(since: datetime) -> bool:
    by_workers = Q(kind__startswith="node_") | Q(kind__in=["requested", "attempt_failed"])
    latest = HistoryEntry.objects.filter(by_workers).values_list("at", flat=True).last()
    return latest is not None and latest >= since


def _any_idle(now: datetime) -> bool:
    busy = {worker_id for worker_id, _root, _run in workers.holders(now)}
    return Worker.objects.alive().exclude(id__in=busy).exists()
