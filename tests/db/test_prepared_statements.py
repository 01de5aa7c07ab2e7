"""The quick way to PostgreSQL, which goes round Django's cursor."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction

import workflows
from tests.site.models import Entry
from tests.support.runs import approval, begin, define, status, step, wait
from workflows.db import statements
from workflows.models import Run
from workflows.testing import drain

pytestmark = [pytest.mark.only_on("postgresql"), pytest.mark.django_db(transaction=True)]


@pytest.fixture(autouse=True)
def new_session(monkeypatch):
    monkeypatch.setattr(statements, "_statements_get_lost", False)
    connection.close()


def ask(sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchone()[0] if cursor.description else None


def prepared():
    return ask("SELECT COUNT(*) FROM pg_prepared_statements")


def test_they_are_used_and_bounded():
    for number in range(300):
        assert statements.fetch(f"SELECT {number}, %s::text", ["it's 100%"]) == [
            (number, "it's 100%")
        ]
    assert 50 < prepared() <= 102


def test_the_hosts_transaction_is_neither_committed_nor_given_any(max_):
    run = begin({"gate": approval()})
    request = wait(run, "gate")
    ask("DEALLOCATE ALL")
    with transaction.atomic():
        Entry.objects.create(run=run.pk)
        workflows.approve(request, user=max_)
        workflows.start("flow")
        assert prepared() == 0
        transaction.set_rollback(True)
    assert (Entry.objects.count(), Run.objects.count(), workflows.inbox(max_).count()) == (0, 1, 1)


def test_nor_is_it_if_the_host_has_turned_autocommit_off(max_):
    request = wait(begin({"gate": approval()}), "gate")
    transaction.set_autocommit(False)
    workflows.approve(request, user=max_)
    transaction.rollback()
    transaction.set_autocommit(True)
    assert workflows.inbox(max_).count() == 1


@pytest.mark.parametrize("first", ["start", "approve"])
def test_a_session_that_was_reset_loses_nothing(max_, first):
    define({"gate": approval(), "work": step(after="gate")})
    earlier, run = workflows.start_many("flow", [{}] * 2)
    drain()
    workflows.approve(wait(earlier, "gate"), user=max_)
    request = wait(run, "gate")
    ask("DEALLOCATE ALL")
    if first == "start":
        workflows.start("flow")
    workflows.approve(request, user=max_)
    drain()
    assert (status(run), Run.objects.count()) == ("success", 3 if first == "start" else 2)


def test_an_interrupt_while_waiting_leaves_a_usable_connection():
    def interrupt(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        with ThreadPoolExecutor(1) as pool, pytest.raises(TimeoutError):
            pool.submit(lambda: (time.sleep(0.3), os.kill(os.getpid(), signal.SIGVTALRM)))
            statements.fetch("SELECT pg_sleep(3)")
    finally:
        signal.signal(signal.SIGVTALRM, before)
    assert statements.fetch("SELECT 1") == [(1,)]


@pytest.mark.parametrize("use_tz", [True, False])
def test_times_are_read_as_the_orm_reads_them(settings, use_tz):
    settings.USE_TZ, settings.TIME_ZONE = use_tz, "Asia/Tokyo"
    run = begin({"gate": approval()})
    assert workflows.cancel(run).created_at == Run.objects.get().created_at == run.created_at
