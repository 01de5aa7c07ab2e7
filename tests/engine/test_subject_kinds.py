"""Subjects with users, files, related rows and parent models, and hosts that complicate them."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage
from django.db import connection, transaction

import workflows
from tests.engine.rewinds.support import asked, say_yes
from tests.site.models import Claim, Line, Order, RushOrder
from tests.support.runs import approval, begin, define, event, person, send, status, step, wait
from workflows import Conflict, handler
from workflows.engine.execution.runner import Runner
from workflows.models import Run
from workflows.testing import drain

pytestmark = pytest.mark.django_db

TWO = {"one": approval(), "two": approval(after="one")}


def submit(order, nodes, *fields, model="testsite.Order"):
    return begin(nodes, about=order, subject={"model": model, "fields": list(fields)})


def round_of(run):
    drain()
    return workflows.describe(run)["round"]


def rename(user, name):
    user.username = name
    user.save()


class TestUsers:
    def test_a_rename_is_no_edit_and_moves_no_authority(self, ana, max_):
        order = Order.objects.create(buyer=ana)
        order.watchers.add(ana)
        nodes = {"one": approval(), "two": approval("from:subject.buyer", after="one")}
        run = submit(order, nodes, "buyer", "watchers")
        rename(ana, "anna")
        newcomer = person("ana")
        say_yes(max_)
        assert (round_of(run), asked(ana), asked(newcomer)) == (1, ["two"], [])

    def test_a_rename_lifts_no_bar(self, max_):
        mia = person("mia", "Managers")
        nodes = {"go": event(), "boss": approval(after="go", exclude="from:subject.buyer")}
        run = submit(Order.objects.create(buyer=mia), nodes, "buyer")
        rename(mia, "maria")
        send(run)
        assert (asked(mia), asked(max_)) == ([], ["boss"])

    def test_another_account_with_the_same_name_is_an_edit(self, ana, max_):
        order = Order.objects.create(buyer=ana)
        run = submit(order, TWO, "buyer")
        rename(ana, "anna")
        order.buyer = person("ana")
        order.save()
        assert round_of(run) == 2


class TestFiles:
    @pytest.fixture
    def order(self, settings, tmp_path):
        settings.MEDIA_ROOT = tmp_path
        order = Order.objects.create()
        order.quote.save("quote.txt", ContentFile("100"))
        return order

    def replace(self, order, content):
        with open(order.quote.path, "w") as file:
            file.write(content)
        os.utime(order.quote.path, (0, os.stat(order.quote.path).st_mtime + 1))
        order.save()

    @pytest.mark.parametrize(("content", "round_"), [("999", 2), ("100", 1)])
    def test_only_other_content_is_an_edit(self, content, round_, order, max_):
        run = submit(order, TWO, "quote")
        self.replace(order, content)
        assert round_of(run) == round_

    def test_a_file_that_has_gone_is_an_edit(self, order, max_):
        run = submit(order, TWO, "quote")
        os.remove(order.quote.path)
        order.save()
        assert round_of(run) == 2

    def test_it_is_read_again_only_when_it_has_been_touched(self, order, max_, monkeypatch):
        run = submit(order, TWO, "quote")
        opened, original = [], FileSystemStorage.open
        monkeypatch.setattr(
            FileSystemStorage, "open", lambda *args: opened.append(args) or original(*args)
        )
        self.replace(order, "100")
        say_yes(max_, max_)
        assert (status(run), len(opened)) == ("success", 1)


class TestInheritance:
    @pytest.mark.parametrize("declared", ["testsite.Order", "testsite.RushOrder"])
    @pytest.mark.parametrize("saved_as", [Order, RushOrder])
    def test_a_save_through_either_model_is_noticed(self, declared, saved_as, max_):
        run = submit(RushOrder.objects.create(), TWO, "discount", model=declared)
        same = saved_as.objects.get()
        same.discount = 9
        same.save()
        assert (round_of(run), list(workflows.runs_for(same))) == (2, [run])

    @pytest.mark.parametrize("model", [Order, RushOrder])
    def test_a_step_can_lock_it_despite_its_ordering(self, model, max_):
        nodes = {"boss": approval(), "pay": step("write", after="boss")}
        run = submit(model.objects.create(), nodes, "discount", model=model._meta.label)
        say_yes(max_)
        assert status(run) == "success"

    @pytest.mark.only_on("postgresql", "mysql")
    @pytest.mark.django_db(transaction=True)
    def test_a_step_locks_its_rows_and_not_the_buyers(self, ana, max_):
        def free():
            try:
                with transaction.atomic():
                    tables = (Order.objects.order_by(), type(ana).objects.filter(pk=ana.pk))
                    return [bool(rows.select_for_update(skip_locked=True)) for rows in tables]
            finally:
                connection.close()

        with ThreadPoolExecutor(1) as pool:
            handler("look")(lambda ctx: pool.submit(free).result())
            nodes = {"boss": approval(), "x": step("look", after="boss")}
            run = submit(
                RushOrder.objects.create(buyer=ana), nodes, "buyer", model="testsite.RushOrder"
            )
            say_yes(max_)
        assert workflows.describe(run)["nodes"]["x"]["result"] == [False, True]


class LinesOnAReplica:
    """The replica does not exist, so any read that goes there fails."""

    def db_for_read(self, model, **hints):
        return "replica" if model is Line else None


def test_neither_a_comparison_nor_an_approved_step_reads_a_replica(settings, max_):
    handler("pay")(lambda ctx: ctx.subject.total)
    order = Order.objects.create()
    Line.objects.create(order=order, price=100)
    settings.DATABASE_ROUTERS = [LinesOnAReplica()]
    run = submit(order, {"boss": approval(), "pay": step("pay", after="boss")}, "total")
    Line.objects.update(price=10_000)
    with pytest.raises(Conflict):
        workflows.approve(wait(run, "boss"), user=max_)
    say_yes(max_)
    assert workflows.describe(run)["nodes"]["pay"]["result"] == 10_000
    assert Line.objects.all().db == "replica"


@pytest.mark.parametrize("atomic", [True, False])
def test_nor_does_any_other_handler(atomic, settings):
    counts = []
    handler("count")(lambda ctx: counts.append(Line.objects.count()))
    settings.DATABASE_ROUTERS = [LinesOnAReplica()]
    nodes = {"a": step("count", compensate="count", atomic=atomic), "b": step("fail", after="a")}
    run = begin(nodes, on_end="count")
    assert (status(run), counts) == ("failed", [0, 0, 0])


def test_subject_values_name_a_renamed_user_as_they_are_named_now(max_):
    handler("pay")(lambda ctx: ctx.subject_values["manager"])
    payee = person("pat")
    claim = Claim.objects.create(amount=1, manager=payee)
    run = submit(
        claim,
        {"boss": approval(), "pay": step("pay", after="boss")},
        "manager",
        model="testsite.Claim",
    )
    payee.username = "patricia"
    payee.save()
    person("pat")
    say_yes(max_)
    assert workflows.describe(run)["nodes"]["pay"]["result"] == "patricia"


@pytest.mark.parametrize(
    ("old", "new", "is_edit"),
    [({"a": [1]}, {"a": [True]}, True), (False, 0, True), (Decimal("1.0"), Decimal("1.00"), False)],
)
def test_true_is_not_one(old, new, is_edit, max_, monkeypatch):
    order = Order.objects.create()
    monkeypatch.setattr(Order, "total", old)
    run = submit(order, {"boss": approval()}, "total")
    monkeypatch.setattr(Order, "total", new)
    order.save()
    drain()
    assert workflows.describe(run)["round"] == (2 if is_edit else 1)


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("reader", ["worker", "vote", "bulk vote", "start"])
def test_no_run_is_locked_while_a_property_is_read(reader, max_, monkeypatch):
    orders = [Order.objects.create() for _ in range(3)]
    define({"boss": approval()}, subject={"model": "testsite.Order", "fields": "total"})
    for order in orders[:2]:
        workflows.start("flow", subject=order)
    drain()
    in_transaction = []
    spy = property(lambda order: in_transaction.append(connection.in_atomic_block) or 0)
    monkeypatch.setattr(Order, "total", spy)
    if reader == "worker":
        for order in orders:
            order.save()
        drain()
    elif reader == "vote":
        workflows.approve(workflows.inbox(max_).first(), user=max_)
    elif reader == "bulk vote":
        workflows.approve_many(workflows.inbox(max_), user=max_)
    else:
        workflows.start("flow", subject=orders[2])
    assert set(in_transaction) == {False}


class TestARefusalThatRollsTheCallerBack:
    def refuse(self, user):
        order = Order.objects.create()
        run = submit(order, TWO, "discount")
        Order.objects.update(discount=5)
        with pytest.raises(Conflict), transaction.atomic():
            workflows.approve(wait(run, "one"), user=user)
        return run

    def test_leads_to_a_new_round_in_a_test(self, max_):
        assert round_of(self.refuse(max_)) == 2

    @pytest.mark.django_db(transaction=True)
    def test_leads_to_a_new_round_for_a_worker(self, max_):
        before = set(threading.enumerate())
        run = self.refuse(max_)
        for thread in set(threading.enumerate()) - before:
            thread.join()
        Runner().work()
        assert Run.objects.get(pk=run.pk).round == 2
