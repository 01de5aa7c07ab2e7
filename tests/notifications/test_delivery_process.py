"""With real workers."""

import time

import pytest
from django.db import connection

import workflows
from tests.notifications.servers import SECRET
from tests.support.runs import approval, define, step, wait
from tests.support.workers import eventually, reaches
from workflows.models import Delivery


def test_a_hung_mail_server_and_endpoint_delay_nothing_else(
    mailing_cluster, silent, silent_port, endpoint, configure, max_
):
    urls = [f"http://127.0.0.1:{silent_port}/", endpoint.url]
    configure(WEBHOOKS=[{"URL": url, "SECRET": SECRET} for url in urls])
    define({"a": approval(), "b": step(after="a")})
    mailing_cluster(silent_port)
    run = workflows.start("flow")
    reaches(run, "paused")
    with silent.accept()[0], silent.accept()[0]:  # the mail, and the first webhook
        workflows.approve(wait(run, "a"), user=max_)
        eventually(lambda: len(endpoint.received) == 3)
        assert endpoint.received[-1].json["type"] == "run_finished"
        hanging = Delivery.objects.filter(kind="approval_requested", status="pending", error=None)
        assert hanging.count() == 2


@pytest.mark.slow
def test_stopping_lets_the_mail_in_hand_finish(mailing_cluster, smtp, max_):
    smtp.accepting.clear()
    define({"a": approval()})
    workers = mailing_cluster(smtp.port)
    workflows.start("flow")
    eventually(lambda: smtp.received)
    workers.process.terminate()
    time.sleep(1)
    smtp.accepting.set()
    assert workers.process.wait(30) == 0
    assert Delivery.objects.get().status == "sent"


@pytest.mark.slow
@pytest.mark.only_on("postgresql", "mysql")
def test_two_machines_send_each_mail_once(mailing_cluster, smtp, max_):
    smtp.accepting.clear()
    define({"a": approval()})
    for _ in range(2):
        mailing_cluster(smtp.port)
    workflows.start_many("flow", [{}] * 60)
    eventually(lambda: len(smtp.sessions) == 2)
    smtp.accepting.set()
    eventually(lambda: Delivery.objects.filter(status="sent").count() == 60)
    assert len(smtp.received) == len({each["Message-ID"] for each in smtp.received}) == 60


@pytest.mark.slow
@pytest.mark.only_on("postgresql")
def test_losing_the_database_in_mid_send_doubles_and_loses_nothing(mailing_cluster, smtp, max_):
    smtp.accepting.clear()
    define({"a": approval()})
    mailing_cluster(smtp.port)
    workflows.start("flow")
    eventually(lambda: smtp.received)
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
    smtp.accepting.set()
    sent = Delivery.objects.filter(status="sent", attempts=1)
    eventually(lambda: sent.count() == 1)
    workflows.start("flow")
    eventually(lambda: sent.count() == 2)
    assert len(smtp.received) == 2
