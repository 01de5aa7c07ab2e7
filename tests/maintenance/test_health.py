import subprocess
import uuid
from datetime import timedelta

import pytest

import workflows
from tests.support.runs import begin, define, event, step
from tests.support.workers import reaches
from workflows import clock
from workflows.engine.core import workers
from workflows.engine.execution.claims import Room
from workflows.engine.execution.cycle import Cycle
from workflows.maintenance import health
from workflows.models import Delivery
from workflows.notifications import sending


def later(seconds, worker=None):
    """Time passes, and a worker renews its lease but does nothing."""
    clock.offset += timedelta(seconds=seconds)
    workers.renew({worker or uuid.uuid4(): 1})


def test_with_nothing_due_no_worker_is_needed(cli):
    begin({"a": event()})
    assert cli("health").code == 0


def test_due_work_with_no_worker_fails_and_names_the_command(cli):
    define({"a": step()})
    workflows.start("flow")
    result = cli("health", "--json")
    assert (result.code, result.json["healthy"], result.json["workers"]) == (1, False, 0)
    assert "manage.py workflows worker" in result.err


def test_a_heartbeat_without_progress_fails(cli):
    define({"a": step()})
    workflows.start("flow")
    later(30)
    assert cli("health").code == 0
    later(40)
    assert "no worker takes it" in cli("health").err
    assert cli("health", "--max-delay", "5m").code == 0


def test_a_backlog_that_is_moving_passes(cli):
    define({"a": step()})
    run = workflows.start("flow")
    later(100)
    run.history.create(at=clock.now(), round=1, kind="node_success")
    assert cli("health").out.startswith("Busy")


def test_a_backlog_behind_long_steps_passes(cli):
    define({"a": step("sleep")})
    workflows.start("flow")
    worker = Cycle()
    later(0, worker.worker_id)
    assert worker.turn([], Room()).claims
    workflows.start("flow")
    later(100, worker.worker_id)
    assert cli("health").out.startswith("Busy")


@pytest.mark.parametrize(
    ("destination", "sending_one", "code"),
    [("mail", False, 1), ("mail", True, 0), ("json:removed", False, 0)],
)
def test_overdue_deliveries_fail_unless_they_are_being_sent(cli, destination, sending_one, code):
    about = {"run": begin({"a": step()}), "created_at": clock.now(), "destination": destination}
    Delivery.objects.create(**about, due_at=clock.now())
    later(100)
    if sending_one:
        Delivery.objects.create(**about, due_at=clock.now() + sending.LEASE, attempts=1)
    assert cli("health").code == code


@pytest.mark.slow
@pytest.mark.parametrize("verbosity", [1, 2])
def test_a_real_worker_is_healthy_and_logs_transitions_only_when_asked(
    cluster, capfd, monkeypatch, verbosity
):
    popen = subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda words, **kw: popen([*words, f"-v{verbosity}"], **kw)
    )
    define({"a": step()})
    run, workers = workflows.start("flow"), cluster(1)
    reaches(run, "success")
    assert health.examine(timedelta(seconds=60)).healthy
    assert workers.stop() == 0
    log = capfd.readouterr().err
    assert "Started 1 worker" in log
    assert (f"node_success run={run.id}" in log) == (verbosity == 2)
