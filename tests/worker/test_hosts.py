"""What differs between projects, machines and releases."""

import json

import pytest
from django.db import connection

import workflows
from tests.support.runs import approval, define, node, step, wait, written
from tests.support.workers import eventually, reaches
from tests.worker.probes import one_step, record, roles, work_moves
from workflows.models import Run

pytestmark = pytest.mark.slow

PAYMENT = {
    "charge": step("write"),
    "approval": approval(after="charge"),
    "settle": step("pause", after="approval"),
    "ship": step("write", after="settle"),
}


def test_no_work_is_repeated_when_workers_and_the_secret_key_change_at_each_wait(serve, max_):
    define(PAYMENT)
    run = workflows.start("flow")
    first = serve(TEST_SECRET_KEY="first")
    reaches(run, "paused")
    first.kill()
    workflows.approve(wait(run, "approval"), user=max_)
    second = serve(TEST_SECRET_KEY="second")
    eventually(lambda: node(run, "settle")["status"] == "paused")
    second.kill()
    workflows.send_event("settled", run=run)
    serve(TEST_SECRET_KEY="third")
    reaches(run, "success")
    assert written(run) == ["charge", "settle", "ship"]


@pytest.mark.only_on("postgresql")
def test_it_works_with_a_connection_pool_in_the_settings(serve):
    one_step(handler="write")
    cluster = serve(TEST_DB=json.dumps({"OPTIONS": {"pool": {"min_size": 1, "max_size": 1}}}))
    sentinel, _, _ = roles(cluster)
    sentinel.kill()  # so that it forks again, after it has used the database
    for run in workflows.start_many("flow", [{}] * 20):
        reaches(run, "success")
        assert written(run) == ["work"]
    assert cluster.stop() == 0


@pytest.mark.only_on("postgresql", "mysql")
def test_two_clusters_share_the_work(serve, gate):
    one_step()
    clusters = [serve(), serve()]
    runs = [gate.start() for _ in range(4)]
    gate.reached(4)
    for each in clusters:
        assert len({process.pid for process in each.processes()} & set(gate.calls)) == 2
    gate.open()
    for run in runs:
        reaches(run, "success")
    assert len(gate.calls) == 4


@pytest.mark.only_on("sqlite")
def test_a_second_cluster_on_one_sqlite_file_is_refused(serve, capfd):
    serve()
    work_moves()
    assert serve().process.wait(30) == 1
    assert "Another worker command is serving this SQLite database" in capfd.readouterr().err
    work_moves()


def test_a_run_is_blocked_until_a_worker_has_its_handler(cluster, serve):
    one_step()
    run = workflows.start("flow")
    old = cluster()
    reaches(run, "blocked")
    assert 'No running worker has the handler "gated"' in Run.objects.get(pk=run.pk).reason
    work_moves()
    if connection.vendor == "sqlite":
        old.stop()
    serve()
    reaches(run, "success", timeout=20)  # well before the minute at which it is due anyway
    assert record(run).attempts == 1


@pytest.mark.only_on("postgresql", "mysql")
def test_a_worker_leaves_a_step_to_one_that_has_the_handler(cluster, serve, gate):
    one_step()
    busy = gate.start()
    serve(1)
    gate.reached()
    cluster()
    run = workflows.start("flow")
    eventually(lambda: Run.objects.filter(pk=run.pk, needs="gated").exists())
    gate.open()
    reaches(busy, "success"), reaches(run, "success", timeout=20)
    assert not run.history.filter(kind="blocked").exists()


def test_each_transition_is_logged_with_its_run_and_node(serve, max_, capfd, caplog):
    define({**PAYMENT, "flaky": step("fail", config={"times": 1}, retries=1, retry_delay=0)})
    caplog.set_level("INFO", "workflows.history")
    run = workflows.start("flow")
    workflows.send_event("settled", run=run)
    cluster = serve()
    reaches(run, "paused")
    workflows.approve(wait(run, "approval"), user=max_)
    reaches(run, "success")
    cluster.stop()
    logged = capfd.readouterr().err + caplog.text
    for entry in run.history.all():
        assert f"{entry.kind} run={run.pk} node={entry.node!r}" in logged
    assert logged.count(f"node_running run={run.pk} node='flaky'") == 2
