"""A database that is down, restarts, or stays locked."""

import sqlite3
import time
from contextlib import closing, suppress

import dj_database_url
import pytest
from django.core.management import call_command
from django.db import Error, connection, transaction

import workflows
from tests.support.runs import define, step, written
from tests.support.workers import eventually, reaches
from tests.worker.probes import all_end, one_step, record, roles, work_moves, writers
from tests.worker.servers import Server
from workflows.models import Run

pytestmark = pytest.mark.slow

CHAIN = {f"s{n}": step("write", after=[f"s{n - 1}"] if n else []) for n in range(10)}


def answers():
    connection.close()
    with suppress(Error):
        connection.ensure_connection()
        return True


@pytest.fixture
def server(transactional_db, monkeypatch):
    """Points this test, and the workers that it starts, at a server of its own."""
    scratch, original = Server(connection.vendor), dict(connection.settings_dict)
    try:
        scratch.install()
        scratch.start()
        monkeypatch.setenv("DATABASE_URL", scratch.url)
        parsed = dj_database_url.parse(scratch.url)
        connection.settings_dict |= {
            key: parsed[key] for key in ("NAME", "USER", "PASSWORD", "HOST", "PORT")
        }
        eventually(answers)
        call_command("migrate", verbosity=0)
        yield scratch
    finally:
        connection.close()
        connection.settings_dict |= original
        scratch.remove()


@pytest.mark.only_on("postgresql", "mysql")
def test_workers_outlast_a_database_that_is_down_at_first_and_then_crashes(
    server, serve, gates, capfd
):
    define(CHAIN)
    one_step("atomic")
    one_step("loose", atomic=False)
    atomic, loose = gates(), gates()
    cut_off, unharmed = atomic.start("atomic", write="early"), loose.start("loose", write="never")

    server.crash()
    cluster = serve(4)
    eventually(lambda: "database is unavailable" in capfd.readouterr().err)
    server.start()
    eventually(answers)
    atomic.reached(), loose.reached()

    runs = workflows.start_many("flow", [{"seconds": 0.005}] * 30)
    eventually(lambda: written(runs[0]))
    server.crash()
    time.sleep(4)  # every lease runs out
    server.start()
    eventually(answers)
    for run in runs:
        reaches(run, "success")
        assert written(run) == list(CHAIN)

    atomic.open(), loose.open()
    reaches(cut_off, "success"), reaches(unharmed, "success")
    assert writers(cut_off) == atomic.calls[1:]
    assert record(cut_off).failures is None
    assert len(loose.calls) == 1
    assert cluster.process.poll() is None
    if connection.vendor == "postgresql":
        assert "LISTEN workflows" in server.log.read_text()  # the log is new since the restart
        eventually(lambda: seconds_to_wake() < 0.4)


def seconds_to_wake():
    """Without a notification it would be most of the one-second poll."""
    work_moves()
    time.sleep(0.2)
    began = time.monotonic()
    reaches(workflows.start("probe"), "success")
    return time.monotonic() - began


@pytest.mark.only_on("postgresql")
def test_a_process_whose_query_never_returns_is_replaced(serve):
    cluster = serve(TEST_PATIENCE="3")
    _, _, others = roles(cluster)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(f"LOCK TABLE {Run._meta.db_table}")
        all_end(others, cluster)
    work_moves()


@pytest.mark.only_on("sqlite")
def test_workers_outlast_a_file_that_is_locked_at_first_and_then_again(serve, capfd):
    define(CHAIN)
    runs = workflows.start_many("flow", [{"seconds": 0.005}] * 30)
    name = connection.settings_dict["NAME"]
    with closing(sqlite3.connect(name, isolation_level=None, timeout=30)) as other:
        other.execute("BEGIN EXCLUSIVE")
        serve(TEST_DB='{"OPTIONS": {"timeout": 1}}')
        eventually(lambda: "database is unavailable" in capfd.readouterr().err)
        other.execute("ROLLBACK")
        eventually(lambda: written(runs[0]))
        other.execute("BEGIN EXCLUSIVE")
        time.sleep(4)  # longer than the lease
    for run in runs:
        reaches(run, "success")
        assert written(run) == list(CHAIN)


@pytest.mark.only_on("sqlite")
def test_a_step_that_holds_the_write_lock_does_not_keep_the_command_from_stopping(serve, gate):
    one_step()
    gate.start(write="early")
    cluster = serve(options={"SHUTDOWN_GRACE": "1s"}, TEST_DB='{"OPTIONS": {"timeout": 120}}')
    gate.reached()
    time.sleep(1)  # a renewal is now waiting for the lock
    assert cluster.stop() == 0
