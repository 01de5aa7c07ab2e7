"""Workers on PostgreSQL by other ways than psycopg 3 and a direct connection."""

import json

import pytest
from django.db import connection

import workflows
from tests.support.runs import approval, define, step, written
from tests.support.workers import eventually, reaches
from tests.worker.servers import pgbouncer

pytestmark = [pytest.mark.slow, pytest.mark.only_on("postgresql")]

NODES = {
    "first": step("write"),
    "call": step("side.async", after="first", concurrency=3),
    "gate": approval(after="call"),
    "last": step("write", after="gate"),
}


def all_run_once(approver):
    define(NODES)
    runs = workflows.start_many("flow", [{}] * 20)
    eventually(lambda: workflows.inbox(approver).count() == 20)
    workflows.approve_many(workflows.inbox(approver), user=approver)
    for run in runs:
        reaches(run, "success")
        assert written(run) == ["first", "last"]


@pytest.mark.parametrize("threads", [1, 4])
def test_psycopg2(serve, max_, threads):
    serve(options={"THREADS": threads}, TEST_PSYCOPG2="1")
    all_run_once(max_)


def test_pgbouncer_gets_no_prepared_statement_and_no_listen(serve, max_, capfd):
    with pgbouncer(connection.settings_dict) as port:
        cluster = serve(options={"THREADS": 2}, TEST_DB=json.dumps({"PORT": port}))
        all_run_once(max_)
        assert cluster.stop() == 0
        pooled = connection.copy()
        pooled.settings_dict["PORT"] = port
        left = "SELECT name FROM pg_prepared_statements UNION SELECT pg_listening_channels()"
        with pooled.cursor() as cursor:
            for _ in range(12):  # each of its sessions in turn
                cursor.execute(left)
                assert cursor.fetchall() == []
        pooled.close()
    assert "lost" not in capfd.readouterr().err
