"""A worker that can be stopped between any two transactions.

This is the only module here that uses the engine's internals.
"""

from datetime import timedelta

from workflows import clock
from workflows.engine.execution.runner import Runner

_PAST_THE_LEASE = timedelta(seconds=30)


class Worker:
    def __init__(self):
        clock.offset = timedelta()
        self._runner = Runner()

    @property
    def has_reports(self):
        return bool(self._runner.reports)

    def plan(self):
        """Deliver reports and claim work. Returns whether any run was due, and the claims."""
        planned = self._runner.plan(claim=True)
        return bool(planned.runs), planned.claims

    def call(self, claim):
        self._runner._call_all([claim])

    def deliver_notices(self):
        """Returns whether there were any."""
        return self._runner._deliver_notices(idle=True)

    def die(self):
        self._runner = Runner()
        self.pass_time(_PAST_THE_LEASE)

    def pass_time(self, duration):
        clock.offset += duration
