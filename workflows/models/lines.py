"""Steps that have a ``concurrency`` limit, and runs whose steps wait in line for a place."""

from django.db import models

from workflows.models.fields import ExactField
from workflows.models.runs import Run


class StepLimit(models.Model):
    """Its row is the lock under which one step's places are counted."""

    line = ExactField(primary_key=True, max_length=32)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.line)


class Place(models.Model):
    """It is taken only for as long as its node's record has this token, so it cannot leak."""

    pk = models.CompositePrimaryKey("line", "token")
    line = ExactField(max_length=32)
    token = models.BigIntegerField()
    run_id = models.UUIDField()
    name = ExactField(max_length=220)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.name)


class Ticket(models.Model):
    """A run with a step that is ready, but has no place. A root stands in line for its family."""

    pk = models.CompositePrimaryKey("line", "run_id")
    line = ExactField(max_length=32)
    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_constraint=False)
    root_id = models.UUIDField(null=True)  # of a child run only
    since = models.DateTimeField(null=True)  # of a root only
    limit = models.PositiveIntegerField(null=True)  # the step's `concurrency`, in its version

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["line", "since"], name="workflows_ticket_since"),
            models.Index(fields=["line", "root_id"], name="workflows_ticket_root"),
        ]

    def __str__(self) -> str:
        return str(self.run_id)
