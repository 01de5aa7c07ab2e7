from django.utils.translation import gettext_lazy as _

from workflows.models.workers import Worker


class Report(Worker):
    """The admin lists only models, so this one stands for the reports page."""

    class Meta:
        proxy = True
        verbose_name = _("report")
        verbose_name_plural = _("reports")
        default_permissions = ()
