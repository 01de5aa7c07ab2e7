import threading
from datetime import timedelta

import pytest
from django.apps import apps
from django.db import connection, models, transaction
from django.test.utils import isolate_apps

import workflows
from tests.site.models import Claim, Entry
from tests.support.runs import approval, approve, begin, define, event, send, status, step
from workflows import clock
from workflows.maintenance.purge import purge as purge_batches
from workflows.models import Delivery, Event, PastValues, Run
from workflows.testing import advance, drain

CHILD = {"type": "workflow", "workflow": "child"}


def purge(cli, *words, age="1d"):
    return cli("purge", "--older-than", age, "--noinput", "--json", *words).json


def rows():
    ours = apps.get_app_config("workflows").get_models()
    return {model.__name__ for model in ours if model.objects.exists()}


def test_an_old_ended_run_goes_with_all_that_belongs_to_it(cli, ana, max_):
    run = begin({"a": approval(), "b": step(after="a")}, user=ana)
    approve(run, "a", max_)
    history = run.history.count()
    advance("2d")
    answer = purge(cli)
    assert (answer["runs"], answer["history"]) == (1, history)
    assert rows() <= {"Definition", "DefinitionVersion", "Worker"}


def test_live_runs_and_lately_ended_ones_stay(cli):
    live, late = begin({"a": event()}), begin({"a": event()})
    advance("2d")
    send(late)
    assert purge(cli)["runs"] == 0
    assert (status(live), status(late)) == ("paused", "success")


@pytest.mark.parametrize(
    ("words", "stdin", "code", "left"),
    [([], "yes\n", 0, 0), ([], "y\n", 1, 1), ([], "", 1, 1), (["--dry-run", "--yes"], "", 0, 1)],
)
def test_it_says_what_it_will_delete_and_needs_a_yes(cli, words, stdin, code, left):
    begin({"a": step()})
    advance("2d")
    result = cli("purge", "--older-than", "1d", *words, stdin=stdin)
    assert "runs: 1, history entries: 3, events: 0" in result.out + result.err
    assert (result.code, Run.objects.count()) == (code, left)


def test_a_child_goes_only_with_its_parent(cli):
    define({"a": step()}, name="grandchild")
    define({"a": {**CHILD, "workflow": "grandchild"}}, name="child")
    parent = begin({"c": CHILD, "wait": event(after="c")})
    advance("2d")
    assert purge(cli)["runs"] == 0
    send(parent)
    assert purge(cli)["runs"] == 0
    advance("2d")
    assert purge(cli, "--workflow", "child")["runs"] == 0
    assert purge(cli, "--workflow", "flow")["runs"] == 3
    assert not Run.objects.exists()


def test_a_child_that_has_been_through_rounds_goes_too(cli, max_):
    define({"a": step(redo=True)}, name="child")
    run = begin({"c": CHILD, "boss": approval(after="c", allow_send_back=True)})
    workflows.send_back(run.waits.get(), user=max_, comment="Again")
    workflows.resubmit(run, user=None)
    drain()
    approve(run, "boss", max_)
    advance("2d")
    assert (Run.objects.count(), purge(cli)["runs"], Run.objects.count()) == (2, 2, 0)
    assert not PastValues.objects.exists()


def test_more_runs_than_one_batch_all_go(cli):
    define({"a": step()})
    workflows.start_many("flow", [{}] * 300)
    drain()
    assert (purge(cli, age="0s")["runs"], Run.objects.count()) == (300, 0)


def test_a_run_stays_until_its_mail_has_been_sent(cli):
    run = begin({"a": step()})
    advance("2d")
    for destination, deleted in (("mail", 0), ("json:removed", 1)):
        Delivery.objects.all().delete()
        Delivery.objects.create(run=run, created_at=clock.now(), destination=destination)
        assert purge(cli)["runs"] == deleted


def test_the_run_that_replaced_a_failed_one_stays_for_as_long_as_that_does(cli):
    claim = Claim.objects.create(amount=1)
    subject = {"model": "testsite.Claim", "fields": "amount"}
    old = begin({"pay": step("fail")}, about=claim, subject=subject)
    begin({"pay": step()}, about=claim, subject=subject)
    advance("2d")
    pending = Delivery.objects.create(run=old, created_at=clock.now(), destination="mail")
    assert purge(cli)["runs"] == 0
    pending.delete()
    assert purge(cli)["runs"] == 2


def test_an_events_id_stays_a_duplicate_until_the_event_expires(cli):
    send(begin({"a": event()}))
    begin({"a": event(key="'k'")})
    workflows.send_event("go", key="k", id="e1")
    workflows.send_event("early", key="later")
    drain()
    advance("2d")
    assert purge(cli)["events"] == 1
    assert workflows.send_event("go", key="k", id="e1").is_duplicate
    advance("29d")
    assert (purge(cli)["events"], Event.objects.count()) == (2, 0)


def test_an_event_that_came_in_time_outlasts_a_long_stop_of_the_workers(cli):
    run = begin({"a": event()})
    workflows.send_event("go", run=run)
    clock.offset += timedelta(days=31)
    assert purge(cli)["events"] == 0
    drain()
    assert status(run) == "success"


def test_a_run_reopened_after_the_question_is_not_deleted(cli, monkeypatch):
    run = begin({"a": step("fail")})
    advance("2d")
    confirm = "workflows.management.maintenance._confirm"
    monkeypatch.setattr(confirm, lambda *_: workflows.retry(run, "a"))
    assert cli("purge", "--older-than", "1d", "--json").json["runs"] == 0
    assert status(run) == "running"


@pytest.mark.only_on("postgresql", "mysql")
def test_a_run_that_is_being_retried_is_left_alone(transactional_db):
    run, other = begin({"a": step("fail")}), begin({"a": step("fail")})
    advance("2d")

    def purge_meanwhile():
        list(purge_batches(clock.now()))
        connection.close()

    with transaction.atomic():
        workflows.retry(run, "a")
        thread = threading.Thread(target=purge_meanwhile)
        thread.start()
        thread.join(20)
    assert list(Run.objects.values_list("id", flat=True)) == [run.id], other
    assert run.history.filter(kind="started").exists()


@isolate_apps("tests.site")
def test_a_run_to_which_the_host_refers_is_kept(transactional_db, monkeypatch):
    class Invoice(models.Model):  # noqa: DJ008
        run = models.ForeignKey(Run, models.CASCADE, related_name="+")

        class Meta:
            app_label = Entry._meta.app_label

    links = (*Run._meta.get_fields(include_hidden=True), Invoice.run.field.remote_field)
    monkeypatch.setattr(Run._meta, "get_fields", lambda **_: links)
    with connection.schema_editor() as editor:
        editor.create_model(Invoice)
    try:
        invoice, _other = Invoice.objects.create(run=begin({"a": step()})), begin({"a": step()})
        advance("2d")
        list(purge_batches(clock.now()))
        assert Run.objects.get() == Invoice.objects.get().run == invoice.run
    finally:
        with connection.schema_editor() as editor:
            editor.delete_model(Invoice)
