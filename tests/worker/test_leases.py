"""Steps that take long, and processes that freeze."""

import json
import os
import signal
import time

import psutil
import pytest
from django.db import connection

import workflows
from tests.site.models import Claim
from tests.support.runs import approval, define, node, status, step
from tests.support.workers import eventually, reaches
from tests.worker.probes import all_end, one_step, record, roles, work_moves, writers
from workflows.models import Worker

pytestmark = pytest.mark.slow


def test_a_step_longer_than_the_lease_is_not_taken_over(serve, gate):
    one_step()
    run = gate.start()
    serve()
    gate.reached()
    time.sleep(7)  # two leases and more
    work_moves()
    gate.open()
    reaches(run, "success")
    assert gate.calls == writers(run)
    assert len(gate.calls) == record(run).attempts == 1


def test_a_frozen_worker_is_killed_so_that_its_locks_are_freed(serve, gate):
    one_step()
    run = gate.start(write="early")
    cluster = serve()
    frozen = psutil.Process(gate.reached())
    frozen.suspend()
    all_end([frozen], cluster)
    second = gate.reached(2)
    gate.open()
    reaches(run, "success")
    assert writers(run) == [second]


def test_a_frozen_helper_or_sentinel_is_replaced(serve):
    cluster = serve()
    _, _, others = roles(cluster)
    for process in others:
        process.suspend()
    all_end(others, cluster)
    sentinel, _, _ = roles(cluster)
    sentinel.suspend()
    all_end([sentinel], cluster)
    work_moves()


def test_workers_do_not_carry_on_while_nobody_renews_their_leases(serve, gate):
    one_step()
    cluster = serve()
    _, workers, _ = roles(cluster)
    run = gate.start()
    gate.reached()
    cluster.process.send_signal(signal.SIGSTOP)
    all_end(workers, cluster)
    cluster.process.send_signal(signal.SIGCONT)
    gate.open()
    reaches(run, "success")
    assert writers(run) == gate.calls[1:]


@pytest.mark.only_on("postgresql", "mysql")
def test_a_machine_frozen_past_its_lease_records_nothing_when_it_thaws(serve, gates):
    """One of its steps has written, one has not; both report while their successors run."""
    one_step()
    first = serve(options={"SHUTDOWN_GRACE": "25s"})
    held = {}
    for write in ("early", "never"):
        gate = gates()
        held[gate] = gate.start(write=write)
        gate.reached()
    time.sleep(1)  # let it finish any planning, whose locks a frozen machine would keep
    os.killpg(first.process.pid, signal.SIGSTOP)
    serve(3)
    for gate in held:
        gate.reached(2)
        gate.open(only=gate.calls[0])

    os.killpg(first.process.pid, signal.SIGCONT)
    assert first.stop() == 0  # so its steps have run to their ends, and reported
    for gate, run in held.items():
        assert (status(run), writers(run)) == ("running", [])
        gate.open()
        reaches(run, "success")
        assert node(run, "work")["result"] == gate.calls[1]
    assert [writers(run) for run in held.values()] == [next(iter(held)).calls[1:], []]


@pytest.mark.only_on("postgresql")
def test_a_frozen_machine_keeps_its_row_locks_until_its_connection_ends(serve, gate):
    subject = {"model": Claim._meta.label, "fields": ["amount"]}
    define({"ask": approval(when="false"), "work": step("gated", after="ask")}, subject=subject)
    claim = Claim.objects.create(amount=1)
    run = workflows.start("flow", {"gate": str(gate.path)}, subject=claim)
    first = serve(TEST_DB=json.dumps({"OPTIONS": {"application_name": str(run.pk)}}))
    gate.reached()
    time.sleep(1)
    os.killpg(first.process.pid, signal.SIGSTOP)
    gate.open()
    serve()
    eventually(lambda: record(run).attempts == 2)
    work_moves()
    assert len(gate.calls) == 1  # the second attempt is waiting for the subject's lock

    with connection.cursor() as cursor:
        ends = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = %s"
        cursor.execute(ends, [str(run.pk)])
    reaches(run, "success")
    assert writers(run) == gate.calls[1:]


@pytest.mark.only_on("sqlite")
def test_a_frozen_cluster_on_sqlite_carries_on_where_it_was(serve, gate):
    one_step()
    run = gate.start(write="early")
    cluster = serve()
    busy = gate.reached()
    os.killpg(cluster.process.pid, signal.SIGSTOP)
    time.sleep(4)
    os.killpg(cluster.process.pid, signal.SIGCONT)
    time.sleep(1)
    gate.open()
    reaches(run, "success")
    assert gate.calls == writers(run) == [busy]


def test_a_slow_step_in_a_shared_claim_hands_its_neighbours_back(serve, gate):
    one_step()
    serve(1)
    quick = {"write": "never"}
    for run in workflows.start_many("flow", [quick] * 3):
        reaches(run, "success")
    others = workflows.start_many("flow", [quick] * 10 + [{"gate": str(gate.path)}] + [quick] * 10)
    slow = others.pop(10)
    gate.reached()
    # With one worker, and that one busy, only a hand-back can leave none of these running.
    eventually(lambda: all(node(run, "work")["status"] != "running" for run in others))
    assert Worker.objects.count() == 1
    gate.open()
    for run in (slow, *others):
        reaches(run, "success")
        assert record(run).attempts == 1
