"""Binds a decision to the values that were read.

A step on another branch may update the subject with no new round, and so with no new request.
"""

from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from workflows.exceptions import Conflict
from workflows.graph.values import encode
from workflows.models import Run, Wait


def fingerprint(run: Run) -> str:
    return salted_hmac("workflows.seen", encode(run.subject_values), algorithm="sha256").hexdigest()


def require_unchanged(run: Run, wait: Wait, seen: str | None) -> None:
    """Raises ``Conflict`` if ``seen`` is the fingerprint of other values than the run now has."""
    if seen is not None and wait.is_open and seen != fingerprint(run):
        message = _("The details have changed since you read them. Read them, then decide.")
        raise Conflict(message, code="outdated")
