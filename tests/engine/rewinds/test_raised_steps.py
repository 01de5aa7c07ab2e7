"""A step that raised may have had its effect, as when a bank's reply is lost."""

import pytest

from tests.engine.rewinds.support import go_round, in_turn, named, retry
from tests.support.runs import approval, begin, child, define, status, statuses, step

pytestmark = pytest.mark.django_db


class Bank:
    """It pays once for each key, and loses its first reply."""

    def __init__(self):
        self.paid = {}
        self.pay = named(self._pay)

    def _pay(self, ctx):
        is_first = not self.paid
        self.paid.setdefault(ctx.idempotency_key, ctx.item or ctx.input.get("to"))
        if is_first:
            raise TimeoutError


def payroll(pay, *lists):
    due = step(in_turn(*lists), compensate="ok")
    each = {**pay, "after": "due", "for_each": "results.due", "max_parallel": 1}
    run = begin({"due": due, "pay": each})
    retry(run, "pay")
    return run


@pytest.mark.parametrize("options", [{}, {"redo": False}, {"compensate": "ok"}])
@pytest.mark.parametrize("in_child", [False, True])
def test_it_keeps_its_list(options, in_child):
    bank = Bank()
    pay = step(bank.pay, **options)
    if in_child:
        define({"pay": pay}, "inner")
        pay = child("inner", input={"to": "item"})
    run = payroll(pay, ["bob"], ["al", "bob"])
    assert (status(run), list(bank.paid.values())) == ("blocked", ["bob"])


def test_it_keeps_its_key_when_a_step_upstream_is_done_again():
    bank = Bank()
    pay = step(bank.pay, after="reserve", redo=True, compensate="ok")
    run = begin({"reserve": step(in_turn(1, 2), compensate="ok"), "pay": pay}, {"to": "bob"})
    retry(run, "pay")
    assert (status(run), list(bank.paid.values())) == ("success", ["bob"])


@pytest.mark.parametrize("second", [["bob", "al"], ["al"]])
def test_an_item_that_is_redone_keeps_its_key_only_while_it_is_the_same(second):
    bank = Bank()
    run = payroll(step(bank.pay, redo=True), ["bob"], second)
    assert (status(run), list(bank.paid.values())) == ("success", ["bob", "al"])


def test_work_that_waited_for_its_turn_is_done_once_it_is_repaired():
    nodes = {
        "order": step(in_turn(TimeoutError(), None)),
        "ship": step(after="order"),
        "hold": step(in_turn(None, TimeoutError(), None), compensate="ok"),
        "pay": step(after="hold", when="results.hold == null"),
    }
    run = begin(nodes)
    retry(run, "order")
    assert (statuses(run)["hold"], statuses(run)["ship"]) == ("failed", "skipped")
    retry(run, "hold")
    assert set(statuses(run).values()) == {"success"}


@pytest.mark.parametrize(("amount", "keys_used"), [(100, 1), (200, 2)])
def test_it_keeps_its_key_through_a_round_with_the_same_values(amount, keys_used, max_):
    keys = []

    def deposit(ctx):
        keys.append(ctx.idempotency_key)
        raise TimeoutError

    run = begin({
        "deposit": step(named(deposit), redo=True, compensate="ok", retries=3, retry_delay="1h"),
        "ask": approval(allow_send_back=True),
    }, {"amount": 100})  # fmt: skip
    go_round(run, max_, {"amount": amount})
    assert (len(keys), len(set(keys))) == (2, keys_used)
