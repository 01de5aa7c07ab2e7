from django.conf import settings
from django.db import models


class Order(models.Model):
    amount = models.DecimalField(max_digits=10, decimal_places=2, default=100)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    watchers = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    contract = models.FileField(blank=True)

    def __str__(self):
        return f"Order {self.pk}"


class Effect(models.Model):
    """What one call of a handler did."""

    run_id = models.UUIDField()
    name = models.TextField()
    idempotency_key = models.TextField()

    def __str__(self):
        return self.name


class Mail(models.Model):
    address = models.TextField()
    body = models.TextField()

    def __str__(self):
        return self.address
