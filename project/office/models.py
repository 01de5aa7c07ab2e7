from decimal import Decimal

from django.conf import settings
from django.core.validators import MinValueValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class Status(models.TextChoices):
    OPEN = "open", _("Open")
    PAID = "paid", _("Paid")
    APPROVED = "approved", _("Approved")
    REJECTED = "rejected", _("Rejected")
    FAILED = "failed", _("Failed")
    TIMED_OUT = "timed_out", _("Timed out")
    CANCELLED = "cancelled", _("Cancelled")


class Submission(models.Model):
    """Something that a person hands in for approval. Only ``on_end`` sets its status."""

    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, verbose_name=_("owner"), related_name="+"
    )
    status = models.CharField(
        _("status"), max_length=10, choices=Status, default=Status.OPEN, editable=False
    )

    class Meta:
        abstract = True
        ordering = ("-id",)

    def get_absolute_url(self) -> str:
        return reverse(str(self._meta.model_name), args=[self.pk])

    @property
    def is_settled(self) -> bool:
        return self.status in (Status.PAID, Status.APPROVED)


class Claim(Submission):
    class Category(models.TextChoices):
        TRAVEL = "travel", _("Travel")
        MEALS = "meals", _("Meals")
        EQUIPMENT = "equipment", _("Equipment")

    purpose = models.CharField(_("purpose"), max_length=100)
    amount = models.DecimalField(
        _("amount"),
        max_digits=10,
        decimal_places=2,
        validators=[MinValueValidator(Decimal("0.01"))],
        help_text=_("Above 1,000, Finance must approve as well as a manager."),
    )
    category = models.CharField(
        _("category"), max_length=10, choices=Category, default=Category.TRAVEL
    )
    spent_on = models.DateField(_("date"), default=timezone.localdate)
    account = models.CharField(
        _("bank account"),
        max_length=34,
        default="12345678",
        help_text=_("The pretend bank refuses an account that begins with 00."),
    )

    def __str__(self) -> str:
        return self.purpose


class Contract(Submission):
    counterparty = models.CharField(_("counterparty"), max_length=100)
    value = models.DecimalField(
        _("yearly value"), max_digits=10, decimal_places=2, validators=[MinValueValidator(0)]
    )
    terms = models.TextField(_("terms"), max_length=5000)

    def __str__(self) -> str:
        return self.counterparty


class Supplier(Submission):
    name = models.CharField(_("name"), max_length=100)
    account = models.CharField(_("bank account"), max_length=34, default="87654321")
    number = models.CharField(_("supplier number"), max_length=20, blank=True, editable=False)

    def __str__(self) -> str:
        return self.name


class Transfer(models.Model):
    """The pretend bank's own record."""

    reference = models.CharField(max_length=36, unique=True)
    account = models.CharField(max_length=34)
    amount = models.DecimalField(max_digits=10, decimal_places=2)
    ordered_at = models.DateTimeField(default=timezone.now)
    status = models.CharField(max_length=10, default="ordered")  # settled, refused or recalled

    def __str__(self) -> str:
        return self.reference
