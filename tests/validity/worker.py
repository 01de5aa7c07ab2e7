"""A worker that can be stopped between any two transactions.

This is the only module here that uses the engine's internals.
"""

from contextlib import ExitStack
from datetime import timedelta
from unittest import mock

from workflows import clock, models
from workflows.engine.core import workers
from workflows.engine.execution.runner import Runner

_PAST_THE_LEASE = timedelta(seconds=30)


def as_if_runs_were_large():
    """Workers then remember every run between its waits, and plan one child or item at a time."""
    patches = ExitStack()
    patches.enter_context(mock.patch("workflows.engine.execution.store._LARGE", 0))
    patches.enter_context(mock.patch("workflows.engine.core.family.MOST_ITEMS", 1))
    for module in ("core.family", "execution.claims"):
        patches.enter_context(mock.patch(f"workflows.engine.{module}.MOST_CHILDREN", 1))
    return patches


class Worker:
    """Two processes that take turns, so that each keeps meeting what the other has written."""

    def __init__(self):
        clock.offset = timedelta()
        self._start()

    def _start(self):
        self._runners = [Runner(), Runner()]
        self._claimed_by = {}
        self._renew_leases()

    def _renew_leases(self):
        workers.renew({runner.cycle.worker_id: 0 for runner in self._runners})

    @property
    def has_reports(self):
        return any(runner.reports for runner in self._runners)

    def plan(self):
        """Deliver reports and claim work. Returns whether any run was due, and the claims."""
        self._runners.reverse()
        idle, busy = sorted(self._runners, key=lambda runner: bool(runner.reports))
        delivered = idle.plan(claim=False).runs if idle.reports else set()
        planned = busy.plan(claim=True)
        self._claimed_by |= {claim.token: busy for claim in planned.claims}
        return bool(delivered or planned.runs), planned.claims

    def call(self, claim):
        self._claimed_by.pop(claim.token)._call_all([claim])

    def deliver_messages(self):
        """Returns whether there were any."""
        return self._runners[0]._deliver_messages(idle=True)

    def die(self):
        models.Worker.objects.all().delete()
        self._start()
        self.pass_time(_PAST_THE_LEASE)

    def pass_time(self, duration):
        clock.offset += duration
        self._renew_leases()
