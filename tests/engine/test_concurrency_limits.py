"""A step's ``concurrency``. Each ``Runner`` is a worker that has claimed, and has yet to call."""

import pytest

import workflows
from tests.support.runs import child, define, status, step
from tests.support.turns import work_until_idle
from workflows.engine.core import workers
from workflows.engine.execution.runner import Runner
from workflows.models import Place, Run, Ticket
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


def busy_workers(count=6):
    """Those of this many that got a step, each with its claims."""
    runners = [Runner() for _ in range(count)]
    found = [(worker, worker.plan(claim=True).claims) for worker in runners]
    return [(worker, claims) for worker, claims in found if claims]


def finish(worker, claims):
    """Returns what it claims next."""
    worker._call_all(claims)
    worker.plan(claim=False)
    worker._find_lines(idle=True)
    return worker.plan(claim=True).claims


def test_it_holds_across_runs_and_versions():
    for number in range(4):
        define({"work": step(concurrency=2, config={"version": number})})
        workflows.start("flow")
    busy = busy_workers()
    assert len(busy) == 2
    for worker, claims in busy:
        worker._call_all(claims)
        work_until_idle(worker)
    drain()
    assert not Run.objects.live().exists()
    assert not Ticket.objects.exists()


def test_a_full_step_holds_up_no_other():
    define({"limited": step(concurrency=1), "free": step()})
    define({"limited": step(concurrency=1)}, "other")
    runs = workflows.start_many("flow", [{}] * 250)
    [(_worker, [claim])] = busy_workers(1)
    other = workflows.start("other")
    drain()
    assert (claim.name, status(other)) == ("limited", "success")
    done = [workflows.describe(run)["nodes"]["free"]["status"] for run in runs]
    assert set(done) == {"success"}


def test_a_pause_holds_no_place():
    define({"work": step("pause", concurrency=1)})
    runs = workflows.start_many("flow", [{}] * 3)
    drain()
    assert [status(run) for run in runs] == ["paused"] * 3


@pytest.mark.parametrize("in_children", [False, True])
def test_a_long_list_takes_turns_with_other_runs(in_children):
    define({"work": step(concurrency=1)}, "inner")
    each = child("inner") if in_children else step(concurrency=1)
    define({"work": {**each, "for_each": "input.items"}})
    long = workflows.start("flow", {"items": list(range(20))})
    [(worker, claims)] = busy_workers(1)
    short = workflows.start("flow", {"items": [1]})
    drain()
    served = []
    while claims:
        served += [claim.root_id for claim in claims]
        claims = finish(worker, claims)
    drain()
    assert served.index(short.pk) <= 3
    assert (len(served), status(long), status(short)) == (21, "success", "success")


def test_a_dead_workers_place_comes_free():
    define({"work": step(concurrency=1)})
    runs = workflows.start_many("flow", [{}] * 2)
    [(worker, _claims)] = busy_workers()
    workers.release([worker.cycle.worker_id])
    drain()
    assert [status(run) for run in runs] == ["success"] * 2


def test_a_place_comes_free_even_if_its_run_can_no_longer_be_planned():
    define({"work": step(concurrency=1)})
    workflows.start_many("flow", [{}] * 2)
    [(_worker, [claim])] = busy_workers()
    Run.objects.filter(id=claim.run_id).update(instructions=[{"do": "Upgrade"}])
    advance("1m")
    assert status(Run.objects.exclude(id=claim.run_id).get()) == "success"


def test_a_run_that_is_cancelled_in_line_makes_way():
    define({"work": step(concurrency=1)})
    runs = workflows.start_many("flow", [{}] * 5)
    [(worker, claims)] = busy_workers()
    first, *cancelled, last = sorted(runs, key=lambda run: run.pk != claims[0].run_id)
    for run in cancelled:
        workflows.cancel(run)
    worker._call_all(claims)
    worker.work()
    assert (status(first), status(last)) == ("success", "success")
    assert Place.objects.count() <= 1
