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


class Order(models.Model):
    """A subject with related rows and a file, ordered by a key that may be null."""

    discount = models.IntegerField(default=0)
    buyer = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    watchers = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    quote = models.FileField(blank=True)

    class Meta:
        ordering = ["buyer__last_login"]

    def __str__(self):
        return f"Order {self.pk}"

    @property
    def total(self):
        return sum(line.price for line in self.lines.all()) - self.discount


class RushOrder(Order):
    pass


class Line(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    price = models.IntegerField()

    def __str__(self):
        return str(self.price)


class Entry(models.Model):
    """What handlers write, to show how often and in what order they ran."""

    run = models.CharField(max_length=36)
    node = models.CharField(max_length=220)
    note = models.CharField(max_length=200, default="")

    def __str__(self):
        return self.node
