"""SIGKILL, for every process of a cluster."""

import os
import signal
from contextlib import suppress

import psutil
import pytest

import workflows
from tests.support.runs import node
from tests.support.workers import eventually, reaches
from tests.worker.probes import (
    PATIENT,
    all_end,
    one_step,
    record,
    roles,
    winds_down,
    work_moves,
    writers,
)
from workflows.models import Worker
from workflows.worker.process_table import ProcessTable

pytestmark = pytest.mark.slow


def test_any_idle_process_can_be_killed_and_a_running_step_is_unharmed(serve, gates):
    one_step()
    cluster = serve(options=PATIENT)
    for victim in range(
        ProcessTable.HELPERS + 2
    ):  # monitor, pusher, deliveries, idle worker, sentinel
        sentinel, workers, others = roles(cluster)
        gate = gates()
        run = gate.start()
        busy = gate.reached()
        [idle] = [worker for worker in workers if worker.pid != busy]

        [*others, idle, sentinel][victim].kill()
        winds_down([*others, idle], cluster)
        work_moves()
        gate.open()
        reaches(run, "success")
        assert gate.calls == writers(run) == [busy]
        all_end([sentinel, *workers, *others], cluster)
    assert cluster.stop() == 0
    assert cluster.processes() == []
    assert not Worker.objects.exists()


def test_a_killed_workers_step_is_done_again_without_waiting_for_its_lease(serve, gate):
    one_step()
    run = gate.start(write="early")
    serve(options=PATIENT)
    os.kill(gate.reached(), signal.SIGKILL)
    second = gate.reached(2)
    gate.open()
    reaches(run, "success")
    assert writers(run) == [second]
    assert node(run, "work")["result"] == second


@pytest.mark.parametrize("also", ["nobody", "sentinel", "group"])
def test_the_command_can_be_killed_and_leaves_no_orphan(serve, gate, also):
    one_step()
    first = serve()
    sentinel, _, _ = roles(first)
    run = gate.start(write="early")
    gate.reached()
    if also == "group":
        os.killpg(first.process.pid, signal.SIGKILL)
    else:
        first.process.send_signal(signal.SIGSTOP)  # so that it cannot react in between
        if also == "sentinel":
            sentinel.kill()
        first.process.kill()

    serve()
    second = gate.reached(2)
    eventually(lambda: not first.processes())
    gate.open()
    reaches(run, "success")
    assert writers(run) == [second]


@pytest.mark.parametrize("first", ["command", "sentinel"])
def test_a_worker_stuck_in_c_does_not_outlive_both_its_parents(serve, gate, first):
    one_step()
    cluster = serve()
    sentinel, _, others = roles(cluster)
    parents = {"command": cluster.process, "sentinel": sentinel}
    gate.open()
    gate.start(how="spawn and stick", write="never")
    eventually(psutil.Process(gate.reached()).children)
    parents.pop(first).kill()
    winds_down(others, cluster)
    with suppress(psutil.NoSuchProcess):  # on a slow machine the sentinel may have finished
        parents.popitem()[1].kill()
    eventually(lambda: not cluster.processes())


@pytest.mark.parametrize("how", ["die", "exit"])
def test_a_step_that_kills_its_worker_fails_on_its_third_try(serve, gate, how):
    """It is waiting when each cluster starts, so its worker may be dead before anyone sees it."""
    one_step(retries=5)
    gate.open()
    poison = gate.start(how=how)
    others = workflows.start_many("flow", [{}] * 10)
    serve(options=PATIENT)
    reaches(poison, "failed")
    assert len(gate.calls) == 3
    assert "worker died" in node(poison, "work")["error"]
    assert writers(poison) == []
    for run in others:
        reaches(run, "success")
        assert (record(run).attempts, record(run).deaths, len(writers(run))) == (1, None, 1)


@pytest.mark.parametrize(("how", "deaths"), [("die", 3), ("stick in C", None)])
def test_the_steps_that_share_a_claim_with_a_killed_step_lose_no_attempt(serve, gate, how, deaths):
    one_step(attempt_timeout="2s")
    serve(1, PATIENT)
    for run in workflows.start_many("flow", [{"write": "never"}] * 3):  # now it is known as quick
        reaches(run, "success")
    gate.open()
    inputs = [{}] * 10 + [{"gate": str(gate.path), "how": how}] + [{}] * 10
    others = workflows.start_many("flow", inputs)
    poison = others.pop(10)
    reaches(poison, "failed")
    assert record(poison).deaths == deaths
    for run in others:
        reaches(run, "success")
        assert (record(run).attempts, record(run).deaths, len(writers(run))) == (1, None, 1)
