import uuid

from django.db import models
from django.utils.translation import gettext_lazy as _

from workflows.models.fields import DataField, ExactField
from workflows.models.runs import Run

MAIL = "mail"


class DeliveryStatus(models.TextChoices):
    PENDING = "pending", _("Pending")
    SENT = "sent", _("Sent")
    DROPPED = "dropped", _("Dropped")  # by its turn, there was nothing or nobody to tell
    FAILED = "failed", _("Failed")  # every attempt failed


class Delivery(models.Model):
    """One mail or webhook call. It holds facts, and no text, link, URL or secret."""

    Status = DeliveryStatus

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    run = models.ForeignKey(Run, models.CASCADE, related_name="deliveries", db_constraint=False)
    kind = models.CharField(max_length=20)  # of the happening
    facts = DataField()  # as they were when it happened
    created_at = models.DateTimeField()

    destination = models.CharField(max_length=40)  # MAIL, or a webhook's digest
    # A mail is stored once, with the principals that it is for, and later split by recipient.
    audience = DataField()
    recipient = ExactField(max_length=255, null=True)

    status = models.CharField(
        max_length=8, choices=DeliveryStatus, default=DeliveryStatus.PENDING.value
    )
    due_at = models.DateTimeField(null=True)  # the next attempt, or the end of a sender's lease
    attempts = models.PositiveSmallIntegerField(default=0)
    error = models.TextField(null=True)

    class Meta:
        verbose_name = _("delivery")
        verbose_name_plural = _("deliveries")
        default_permissions = ()
        indexes = [models.Index(fields=["destination", "due_at"], name="workflows_delivery_due")]

    def __str__(self) -> str:
        return f"{self.kind} → {self.recipient or self.destination}"
