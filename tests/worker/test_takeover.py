"""Two workers' turns, interleaved by hand in one process, so that the order is exact."""

import pytest

import workflows
from tests.site.models import Entry
from tests.support.runs import define, node, status, step
from workflows import handler
from workflows.engine.core import workers
from workflows.engine.execution.runner import Runner
from workflows.testing import advance, drain


@pytest.fixture
def claimed(db):
    """Gives a run, and a worker that has claimed its step but not yet called the handler."""

    def claim(writes):
        @handler("numbered")
        def numbered(ctx):
            if writes:
                Entry.objects.create(run=ctx.run_id, node=ctx.node, note=ctx.attempt)
            return ctx.attempt

        define({"work": step("numbered")})
        run, worker = workflows.start("flow"), Runner()
        workers.renew({worker.cycle.worker_id: 1})
        return run, worker, worker.plan(claim=True).claims

    return claim


@pytest.mark.parametrize("writes", [True, False])
def test_a_late_report_and_its_writes_are_discarded(claimed, writes):
    run, first, late = claimed(writes)
    workers.release([first.cycle.worker_id])
    second = Runner()
    second._deliver_messages(idle=True)
    current = second.plan(claim=True).claims
    assert len(current) == 1

    first._call_all(late)
    first.work()
    assert (status(run), Entry.objects.count()) == ("running", 0)

    second._call_all(current)
    second.work()
    assert node(run, "work")["result"] == 2
    assert [entry.note for entry in Entry.objects.all()] == ["2"] * writes


def test_a_step_that_committed_just_before_its_worker_died_is_not_done_again(claimed):
    run, worker, claims = claimed(writes=True)
    worker._call_all(claims)
    workers.release([worker.cycle.worker_id])
    drain()
    assert (status(run), node(run, "work")["result"], Entry.objects.count()) == ("success", 1, 1)


@pytest.mark.only_on("postgresql", "mysql")
def test_a_step_is_taken_over_once_its_lease_has_run_out_and_not_before(claimed, settings):
    settings.WORKFLOWS = {"LEASE": "1m"}
    run, worker, _ = claimed(writes=True)
    for _ in range(3):
        workers.renew({worker.cycle.worker_id: 1})
        advance("50s")
        assert status(run) == "running"
    advance("15s")
    assert (status(run), node(run, "work")["result"]) == ("success", 2)
