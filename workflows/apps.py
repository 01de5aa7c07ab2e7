from django.apps import AppConfig
from django.db.models.signals import post_migrate
from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext_lazy as _


class WorkflowsConfig(AppConfig):
    name = "workflows"
    verbose_name = _("Workflows")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from workflows import checks
        from workflows.checks.options import is_readable
        from workflows.engine.core import departures, watching
        from workflows.management.after_migrate import after_migrate

        checks.register_all()
        autodiscover_modules("workflows")
        departures.watch()
        if is_readable():  # if not, a system check says why
            watching.watch_declared()
        post_migrate.connect(after_migrate, sender=self)
