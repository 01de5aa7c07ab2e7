from django.db import models
from django.utils.translation import gettext_lazy as _

from workflows.graph import limits
from workflows.models.fields import DataField, ExactField
from workflows.models.waits import Wait


class Event(models.Model):
    """Something that happened outside, kept until a wait uses it or it expires."""

    name = ExactField(_("name"), max_length=limits.NAME)
    address = ExactField(max_length=255)
    data = DataField()
    error = models.TextField(null=True)
    broadcast = models.BooleanField(default=False)
    source = ExactField(max_length=limits.NAME)
    sender_id = ExactField(max_length=limits.NAME, null=True)
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)

    is_duplicate = False  # set on the answer to an id that was seen before

    class Meta:
        verbose_name = _("event")
        default_permissions = ("add",)
        indexes = [models.Index(fields=["address", "used_at"], name="workflows_event_address")]
        constraints = [
            models.UniqueConstraint(fields=["sender_id", "source"], name="workflows_one_event")
        ]

    def __str__(self) -> str:
        return str(self.name)

    def ends(self, wait: Wait) -> bool:
        """Whether this event, were it unused, could end the wait."""
        last_opening = self.created_at if self.broadcast else self.expires_at
        return (
            self.address in ("", wait.address)
            and self.name in wait.events
            and wait.opened_at <= last_opening
            and not wait.is_late(self.created_at)
        )
