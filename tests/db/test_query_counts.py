"""The hot paths stay short, and what a worker reads follows the change."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

import workflows
from tests.support.runs import approval, define, status, step
from workflows.db.tables import Table
from workflows.engine.execution import claims
from workflows.testing import drain

pytestmark = pytest.mark.django_db

FLOW = {"prepare": step(), "review": approval(after="prepare"), "publish": step(after="review")}


def statements(action):
    """PostgreSQL is sent several statements at once, and SQLite an extra one for its lock."""
    with CaptureQueriesContext(connection) as queries:
        action()
    sent = [part for query in queries for part in query["sql"].split(";")]
    return [each for each in sent if "workflows_" in each and not each.endswith("WHERE 0")]


def test_a_start_is_three_statements(ana):
    define(FLOW)
    workflows.start("flow", user=ana)
    assert len(statements(lambda: workflows.start("flow", user=ana))) == 3


def test_a_decision_is_at_most_eight_statements_on_our_tables(max_):
    define(FLOW)
    workflows.start("flow")
    drain()
    wait = workflows.inbox(max_).get()
    assert len(statements(lambda: workflows.approve(wait, user=max_))) <= 8


def test_a_batch_of_runs_takes_no_more_statements_than_a_few(ana, max_, monkeypatch):
    # Handlers share a claim when they are quick, which on a busy machine none is.
    monkeypatch.setattr(claims, "QUICK", 60)
    monkeypatch.setattr(claims, "_BUDGET", 60)
    define(FLOW)

    def whole_life(runs):
        workflows.start_many("flow", [{}] * runs, user=ana)
        drain()
        workflows.approve_many(workflows.inbox(max_), user=max_)
        drain()

    whole_life(1)
    # Were anything done run by run, 100 runs would take hundreds more.
    assert len(statements(lambda: whole_life(100))) < len(statements(lambda: whole_life(3))) + 80


def test_a_chain_never_reads_its_earlier_steps_again(monkeypatch):
    define({f"s{index}": step(after=[f"s{index - 1}"] if index else []) for index in range(200)})
    run = workflows.start("flow")
    read, rows = Table.read, []
    monkeypatch.setattr(Table, "read", lambda self, got: rows.extend(got) or read(self, got))
    drain()
    assert len(rows) < 10
    assert status(run) == "success"


def test_a_new_worker_batches_runs_while_it_has_yet_to_time_their_later_steps():
    workflows.handler("later")(lambda ctx: None)
    define({"a": step(), "b": step("later", after="a")})
    workflows.start_many("flow", [{}] * 300)
    with CaptureQueriesContext(connection) as captured:
        drain()
    locking = [each for each in captured if "ORDER BY due_at" in each["sql"]]
    assert 0 < len(locking) < 100
