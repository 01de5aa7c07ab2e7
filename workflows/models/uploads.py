from django.db import models

from workflows.models.fields import DataField
from workflows.models.runs import Run


class Upload(models.Model):
    """A file that a family of runs has been given. Its content is in ``WORKFLOWS["STORAGE"]``."""

    id = models.UUIDField(primary_key=True)
    root = models.ForeignKey(Run, models.CASCADE, related_name="+", db_constraint=False)
    file = DataField()  # the value that fields and results hold

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.file)
