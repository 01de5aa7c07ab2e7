from django.db import models
from django.utils.translation import gettext_lazy as _

from workflows import clock, conf
from workflows.models.fields import DataField


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> "WorkerQuerySet":
        return self.filter(seen_at__gt=clock.now() - conf.duration("LEASE"))


class Worker(models.Model):
    """A worker process. Renewing this row renews the lease on every step that it has claimed."""

    id = models.UUIDField(primary_key=True)
    host = models.TextField(_("host"))
    pid = models.PositiveIntegerField(_("process"))
    handlers = DataField()
    seen_at = models.DateTimeField(_("last seen"))

    objects = WorkerQuerySet.as_manager()

    class Meta:
        verbose_name = _("worker")
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.host}:{self.pid}"
