"""SIGTERM and Ctrl-C."""

import os
import signal
import time

import pytest

import workflows
from tests.support.runs import define, statuses, step
from tests.support.workers import reaches
from tests.worker.probes import one_step, record, roles, winds_down, writers
from workflows.models import Worker

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGTERM), (os.killpg, signal.SIGINT)],
    ids=["to the command", "to the group", "ctrl-c"],
)
def test_a_running_step_finishes_and_no_other_starts(serve, gate, capfd, send, number):
    define({"work": step("gated"), "next": step(after="work")})
    cluster = serve(options={"SHUTDOWN_GRACE": "1m"})
    _, _, others = roles(cluster)
    run = gate.start()
    busy = gate.reached()

    send(cluster.process.pid, number)
    winds_down(others, cluster)
    gate.open()
    assert cluster.process.wait(30) == 0
    assert cluster.processes() == []
    assert not Worker.objects.exists()
    assert statuses(run) == {"work": "success", "next": "queued"}
    assert writers(run) == [busy]
    assert "Traceback" not in capfd.readouterr().err


def test_a_step_that_outlasts_the_grace_is_killed_and_not_blamed(serve, gate):
    one_step()
    run = gate.start(write="early")
    cluster = serve(options={"SHUTDOWN_GRACE": "1s", "LEASE": "1m"})
    gate.reached()
    asked = time.monotonic()
    assert cluster.stop() == 0
    assert time.monotonic() - asked >= 1
    assert cluster.processes() == []

    gate.open()
    serve()
    reaches(run, "success")
    assert writers(run) == gate.calls[1:]
    assert (record(run).attempts, record(run).deaths) == (1, None)


def test_stopping_in_a_backlog_hands_every_unstarted_step_back(serve):
    define({f"s{n}": step("gated", after=[f"s{n - 1}"] if n else []) for n in range(10)})
    runs = workflows.start_many("flow", [{}] * 60)
    cluster = serve(options={"SHUTDOWN_GRACE": "25s"})
    while not writers(runs[0]):
        time.sleep(0.01)
    assert cluster.stop() == 0
    for run in runs:
        found = list(statuses(run).values())
        assert "running" not in found
        assert len(writers(run)) == found.count("success")
