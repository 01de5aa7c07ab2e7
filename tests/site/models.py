import uuid

from django.conf import settings
from django.db import models


class Claim(models.Model):
    """A subject."""

    amount = models.DecimalField(max_digits=12, decimal_places=2)
    purpose = models.CharField(max_length=100, default="Train")
    note = models.CharField(max_length=100, default="")
    manager = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True)

    def __str__(self):
        return f"Claim for {self.purpose}"

    @property
    def per_cent(self):
        return 100 / self.amount


class Contract(models.Model):
    """A subject whose key is not a number."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    text = models.TextField()

    def __str__(self):
        return self.text


class Entry(models.Model):
    """What handlers write, to show how often and in what order they ran."""

    run = models.CharField(max_length=36)
    node = models.CharField(max_length=220)
    note = models.CharField(max_length=200, default="")

    def __str__(self):
        return self.node
