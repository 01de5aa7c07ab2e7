"""Sends what is due at one destination. Any number of processes may do so at once."""

import logging
import random
import time
from collections.abc import Callable
from contextlib import closing
from datetime import timedelta
from typing import Any, Protocol

from django.db import Error, connections, transaction

from workflows import clock
from workflows.db import queries
from workflows.db.statements import database
from workflows.graph.values import scrub
from workflows.models import Delivery
from workflows.models.deliveries import MAIL
from workflows.notifications import endpoints, mail
from workflows.notifications.mail import Mailer
from workflows.notifications.webhooks import Poster

logger = logging.getLogger("workflows.notifications")

LEASE = timedelta(minutes=3)  # longer than any attempt that keeps to its timeouts
ATTEMPTS = 80  # over about three days
_FIRST_DELAY, _LONGEST_DELAY = 5, 3600  # seconds
_BATCH = 50


class Sender(Protocol):
    def send(self, delivery: Delivery) -> bool:
        """Returns whether there was still anything to tell. Raises if it could not be told."""

    def close(self) -> None: ...


def due_destinations() -> list[str]:
    """Of those in this process's settings. During a deployment, other machines may have more."""
    now = clock.now()
    return [each for each in endpoints.destinations() if queries.is_any_delivery_due(each, now)]


def send_due(destination: str, go_on: Callable[[], bool] = lambda: True) -> None:
    """``go_on`` is asked before each delivery."""
    waiting = Delivery.objects.filter(destination=destination).order_by("due_at")
    with closing(_sender(destination)) as sender:
        while batch := list(waiting.filter(due_at__lte=clock.now())[:_BATCH]):
            for delivery in batch:
                if not go_on():
                    return
                if _claim(delivery):
                    _attempt(delivery, sender)


def _sender(destination: str) -> Sender:
    if destination == MAIL:
        return Mailer()
    return Poster(next(each for each in endpoints.configured() if each.destination == destination))


def _update(delivery: Delivery, **values: Any) -> bool:
    """The count of attempts is the claim's token: whoever has been overtaken writes nothing."""
    row = Delivery.objects.filter(id=delivery.id, attempts=delivery.attempts)
    return bool(row.filter(status=Delivery.Status.PENDING).update(**values))


def _claim(delivery: Delivery) -> bool:
    claimed = _update(delivery, attempts=delivery.attempts + 1, due_at=clock.now() + LEASE)
    delivery.attempts += 1
    return claimed


def _attempt(delivery: Delivery, sender: Sender) -> None:
    try:
        if delivery.audience is not None and not _split(delivery):
            return
        status = Delivery.Status.SENT if sender.send(delivery) else Delivery.Status.DROPPED
    except Exception as error:
        _record_failure(delivery, scrub(f"{type(error).__name__}: {error}", 1000))
    else:
        _record(delivery, status=status, due_at=None, error=None)


def _split(delivery: Delivery) -> bool:
    """Make this the first recipient's mail, and store one for each of the others, so that a bad
    address holds up nobody else. Returns whether the claim still holds."""
    keys = mail.recipients_of(delivery)
    first, others = next(iter(keys), None), keys[1:]
    shared = ("run_id", "kind", "facts", "created_at", "destination")
    copy = {name: getattr(delivery, name) for name in shared}
    with transaction.atomic():
        if not _update(delivery, audience=None, recipient=first):
            return False
        rows = [Delivery(**copy, recipient=key, due_at=delivery.created_at) for key in others]
        Delivery.objects.bulk_create(rows, batch_size=500)
    delivery.recipient = first
    return True


def _record_failure(delivery: Delivery, error: str) -> None:
    about = (delivery.run_id, delivery, delivery.attempts, error)
    if delivery.attempts >= ATTEMPTS:
        logger.error("run=%s: gave up on %s after %d attempts. %s", *about)
        _record(delivery, status=Delivery.Status.FAILED, due_at=None, error=error)
        return
    logger.warning("run=%s: %s failed on attempt %d, and will be tried again. %s", *about)
    delay = min(_FIRST_DELAY * 2 ** (delivery.attempts - 1), _LONGEST_DELAY)
    due_at = clock.now() + timedelta(seconds=delay * random.uniform(0.8, 1))
    _record(delivery, due_at=due_at, error=error)


def _record(delivery: Delivery, **values: Any) -> None:
    """Outlasts a database restart, since what is sent but not recorded is sent again."""
    give_up = time.monotonic() + LEASE.total_seconds() / 3
    while True:
        try:
            _update(delivery, **values)
            return
        except Error:
            if database().in_atomic_block or time.monotonic() > give_up:
                raise
            connections.close_all()
            time.sleep(0.5)
