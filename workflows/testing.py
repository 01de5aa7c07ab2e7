"""For your own tests: drive the real engine in the calling process, with no worker.

These work inside a test's transaction. The ``workflows`` pytest plugin puts the clock back after
each test; with ``unittest``, use ``self.addCleanup(reset_clock)``.
"""

from datetime import timedelta

from workflows import calendars, clock
from workflows.engine.commands import subject_checks
from workflows.engine.execution.calls import Outcome
from workflows.engine.execution.claims import Claim
from workflows.engine.execution.runner import Runner
from workflows.graph import durations
from workflows.models.deliveries import MAIL
from workflows.notifications import sending

__all__ = ["advance", "drain", "reset_clock"]


class _TestRunner(Runner):
    def __init__(self, raise_errors: bool) -> None:
        super().__init__()
        self.raise_errors = raise_errors
        self.error: BaseException | None = None

    def is_stopping(self) -> bool:
        return self.error is not None

    def execute(self, claim: Claim) -> Outcome:
        report, error = super().execute(claim)
        self.error = error if self.raise_errors else None
        return report, error


def drain(*, raise_errors: bool = False, webhooks: bool = False) -> None:
    """Do all the work that is due now, and send the mail that is due.

    ``raise_errors`` lets a handler's exception out, once the failure has been recorded. Webhooks
    are posted only with ``webhooks=True``: Django's tests catch mail, but a URL is real.
    """
    subject_checks.write_unconfirmed()
    runner = _TestRunner(raise_errors)
    runner.work()
    if runner.error:
        raise runner.error
    for destination in sending.due_destinations():
        if webhooks or destination == MAIL:
            sending.send_due(destination)


def advance(duration: durations.Duration, *, raise_errors: bool = False) -> None:
    """Move the engine's clock forward in one jump, and drain. ``timezone.now()`` stays put.

    Raises ``ValueError`` for anything that is not a duration.
    """
    now = clock.now()
    clock.offset += calendars.after(now, durations.parse_span(duration), None) - now
    drain(raise_errors=raise_errors)


def reset_clock() -> None:
    """Undo every ``advance``."""
    clock.offset = timedelta()
