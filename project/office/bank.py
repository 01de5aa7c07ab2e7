"""A pretend bank. A real one would be an HTTP call out, and a webhook back."""

from datetime import timedelta
from decimal import Decimal

from django.db import transaction
from django.utils import timezone

from project.office.models import Transfer
from workflows import send_event

DELAY = timedelta(seconds=3)


def transfer(account: str, amount: Decimal, *, reference: str) -> None:
    """Asking twice with one reference pays once."""
    Transfer.objects.get_or_create(
        reference=reference, defaults={"account": account, "amount": amount}
    )


def recall(reference: str) -> None:
    Transfer.objects.filter(reference=reference).update(status="recalled")


def answer_orders() -> None:
    """Confirm or refuse each transfer that has waited long enough. The demo calls it in a loop."""
    ordered = Transfer.objects.filter(status="ordered")
    for order in ordered.filter(ordered_at__lte=timezone.now() - DELAY):
        error = "The bank knows no such account." if order.account.startswith("00") else None
        with transaction.atomic():
            if ordered.filter(pk=order.pk).update(status="refused" if error else "settled"):
                send_event(
                    "transfer.settled", {"receipt": order.pk}, key=order.reference, error=error
                )
