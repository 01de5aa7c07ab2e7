"""Binds a decision to the request that was read.

What a request shows never changes: if its basis does, it is withdrawn and another opens.
"""

from django.utils.translation import gettext as _

from workflows.exceptions import Conflict
from workflows.graph.values import digest
from workflows.models import Wait


def fingerprint(wait: Wait) -> str:
    return digest([wait.id, wait.values_number])


def require_unchanged(wait: Wait, seen: str | None) -> None:
    """Raises ``Conflict`` if ``seen`` came from another request, such as this one's forerunner."""
    if seen is not None and wait.is_open and seen != fingerprint(wait):
        message = _("The details have changed since you read them. Read them, then decide.")
        raise Conflict(message, code="outdated")
