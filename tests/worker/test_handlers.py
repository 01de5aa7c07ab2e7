"""Handlers that hang, or that would damage their worker."""

import pytest
from django_q.models import OrmQ, Task

import workflows
from tests.support.runs import node
from tests.support.workers import eventually, reaches
from tests.worker.probes import PATIENT, all_end, one_step, record, roles, work_moves, writers

pytestmark = pytest.mark.slow

TOO_LONG = "longer than its attempt_timeout of 1"


def test_attempt_timeout_ends_any_stuck_handler_and_harms_no_other_step(serve, gate):
    one_step("patient")
    one_step(attempt_timeout="1s")
    cluster = serve(options=PATIENT)
    bystander = gate.start("patient")
    busy = gate.reached()
    for how in ("spin", "sleep", "swallow", "query", "stick in C", "spawn and stick"):
        run = workflows.start("flow", {"how": how})
        reaches(run, "failed")
        assert TOO_LONG in node(run, "work")["error"], how
        assert (record(run).attempts, record(run).deaths, writers(run)) == (1, None, []), how
    eventually(lambda: "sleep" not in [process.name() for process in cluster.processes()])
    gate.open()
    reaches(bystander, "success")
    assert gate.calls == writers(bystander) == [busy]


def test_a_handler_that_is_killed_for_its_timeout_uses_its_retries(serve, gate):
    one_step(attempt_timeout="1s", retries=1, retry_delay=0)
    gate.open()
    run = gate.start(how="stick in C")
    serve(options=PATIENT)
    reaches(run, "failed")
    assert len(gate.calls) == record(run).attempts == 2


def test_an_async_handler_does_not_run_on_after_its_timeout(serve):
    one_step(handler="async_misdeed", attempt_timeout="1s")
    cluster = serve(1, PATIENT)
    for how in ("await", "spin"):
        _, workers, _ = roles(cluster, 1)
        run = workflows.start("flow", {"how": how})
        reaches(run, "failed")
        assert TOO_LONG in node(run, "work")["error"], how
    all_end(workers, cluster)
    work_moves()


def test_what_a_handler_does_to_its_process_does_not_reach_the_next_step(serve):
    one_step()
    one_step("loose", atomic=False)
    cluster = serve(1, PATIENT)
    _, [worker], _ = roles(cluster, 1)

    reaches(workflows.start("flow", {"how": "terminate a fork"}), "success")
    for name in ("flow", "loose"):
        run = workflows.start(name, {"how": "leave a transaction open"})
        reaches(run, "failed")
        assert "left a transaction open" in node(run, "work")["error"]
    run = workflows.start("flow")
    reaches(run, "success")
    assert writers(run) == [worker.pid]


def test_the_hosts_own_tasks_are_left_to_its_own_cluster(serve):
    one_step()
    serve()
    reaches(workflows.start("flow", {"how": "queue a task"}), "success")
    work_moves()
    [queued] = OrmQ.objects.all()
    assert (queued.key, queued.func()) == ("default", "math.floor")
    assert not Task.objects.exists()
