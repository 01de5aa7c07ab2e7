"""A worker of the released version that can stop between two transactions.

Only the process that stores the runs imports this, so it may use that version's internals.
"""

from contextlib import contextmanager
from datetime import timedelta

from django.db.models import F

from workflows import clock
from workflows.engine import notices
from workflows.engine.execution.runner import Runner
from workflows.models import Delivery, Notice, Run

_LONG_TIME = timedelta(days=1000)


class _RunnerWithoutNotices(Runner):
    def _deliver_notices(self, *, idle):
        return False


def plan():
    """Deliver notices and plan the one due run, but claim nothing."""
    notices.deliver()
    runner = Runner()
    # A worker that will not claim looks for no due runs, but it does plan its suspects.
    runner.cycle._suspects = [Run.objects.get(due_at__lte=clock.now()).id]
    runner.plan(claim=False)


def claim():
    """Claim the one step that is ready, and die before calling it."""
    [claimed] = Runner().plan(claim=True).claims
    return claimed


def claim_and_call():
    """Commit one step's writes and report, and die before the planner hears of it."""
    report, _error = Runner().execute(claim())
    assert report["kind"] == "result"


def do_one_step():
    """Call one step and record its result, but claim no other."""
    runner = Runner()
    [claimed] = runner.plan(claim=True).claims
    runner._call_all([claimed])
    runner.plan(claim=False)


def work_without_notices():
    """Do all that is due, but carry no news between a parent and its child."""
    _RunnerWithoutNotices().work()
    assert Notice.objects.filter(due_at__lte=clock.now()).exists()


def work_without_mail():
    Runner().work()


@contextmanager
def turns():
    """Gives a function that begins a scenario's turn, an hour ago.

    A worker takes whatever is due, so what earlier scenarios left is put off until the block ends.
    """
    queues = (Run.objects, Notice.objects, Delivery.objects)
    horizon = clock.now() + _LONG_TIME / 2

    def begin_turn():
        clock.offset = timedelta(hours=-1)
        for rows in queues:
            rows.filter(due_at__lt=horizon).update(due_at=F("due_at") + _LONG_TIME)

    yield begin_turn
    clock.offset = timedelta()
    for rows in queues:
        rows.filter(due_at__gt=horizon).update(due_at=F("due_at") - _LONG_TIME)
