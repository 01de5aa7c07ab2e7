"""Worker processes, and the stand-in that gives the admin a page of reports."""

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


class Report(Worker):
    """The admin lists only models, so this one stands for the reports page."""

    class Meta:
        proxy = True
        verbose_name = _("report")
        verbose_name_plural = _("reports")
        default_permissions = ()
