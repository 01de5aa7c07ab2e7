"""What was approved is what real workers run, whatever happens during a step."""

import os
import signal

import pytest

import workflows
from tests.site.models import Entry, Line, Order
from tests.support.runs import approval, define, step, wait
from tests.support.workers import eventually, reaches
from workflows.models import Run

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


@pytest.mark.only_on("postgresql", "mysql")
@pytest.mark.parametrize("after", [[], ["boss"]], ids=["beside", "below"])
def test_a_line_saved_during_a_step_is_not_taken_for_its_own_edit(after, serve, gate, max_):
    nodes = {
        "boss": approval(),
        "reserve": step("gated_on_the_subject", after=after, redo=True),
        "pay": step("pay_total", after=["boss", "reserve"]),
    }
    define(nodes, subject={"model": "testsite.Order", "fields": "total"})
    line = Line.objects.create(order=Order.objects.create(), price=100)
    run = workflows.start("flow", {"gate": str(gate.path)}, subject=line.order)
    serve()
    workflows.approve(eventually(workflows.inbox(max_).first), user=max_)
    gate.reached()
    Line.objects.update(price=10_000)
    gate.open()

    assert eventually(workflows.inbox(max_).first).round == 2
    assert not Entry.objects.filter(node="pay").exists()
    workflows.approve(wait(run, "boss"), user=max_)
    reaches(run, "success")
    assert Entry.objects.get(node="pay").note == "10000"


def test_a_steps_own_edit_of_a_line_is_adopted(serve, max_):
    nodes = {
        "boss": approval(),
        "postage": step("add_a_line", after="boss"),
        "pay": step("pay_total", after="postage"),
    }
    define(nodes, subject={"model": "testsite.Order", "fields": "total"})
    run = workflows.start("flow", subject=Order.objects.create())
    serve()
    workflows.approve(eventually(workflows.inbox(max_).first), user=max_)
    reaches(run, "success")
    assert (Entry.objects.get(node="pay").note, Run.objects.get().round) == ("5", 1)


def test_a_payment_whose_worker_is_killed_is_recalled_after_a_cancel(serve, gate):
    define({"pay": step("bank.transfer", compensate="bank.recall")})
    run = gate.start()
    serve()
    worker = gate.reached()
    workflows.cancel(run)
    os.kill(worker, signal.SIGKILL)
    gate.open()
    reaches(run, "cancelled")
    first, second, recall = (gate.path / "bank").read_text().splitlines()
    assert (second, recall) == (first, first.replace("pay", "recall"))
