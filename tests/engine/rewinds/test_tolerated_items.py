"""A for_each's tolerated ending stands through a retry, and so must the work done beside it."""

import pytest

from tests.engine.rewinds.support import asked, in_turn, named, retry, say_yes, set_result
from tests.support.runs import approval, begin, child, define, node, status, statuses, step, wait
from workflows import Fail, Pause, inbox, reject
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


@pytest.fixture
def bank():
    """The calls to pay, and the payments that stand."""
    return {"calls": [], "paid": []}


def paying(bank, what, **options):
    def pay(ctx):
        bank["calls"].append(what(ctx))
        if what(ctx) == 3:
            raise Fail("Declined")
        bank["paid"].append(what(ctx))

    refund = named(lambda ctx: bank["paid"].remove(what(ctx)))
    return step(named(pay), compensate=refund, **options)


def booking(*edges):
    return step("fail", merge=list(edges), config={"times": 1})


@pytest.mark.parametrize("in_child", [False, True])
def test_the_items_that_were_undone_are_done_again_and_no_others(in_child, bank):
    items = {"for_each": "[1, 2, 3, 4]", "max_parallel": 1}
    pay = paying(bank, lambda ctx: ctx.item, tolerate="failed", **items)
    define({"pay": pay}, "inner")
    nodes = {"sub": child(), "book": booking("sub")}
    run = begin(nodes if in_child else {"pay": pay, "book": booking("pay", "pay:failed")})
    assert (status(run), bank["paid"]) == ("failed", [])

    retry(run, "book")

    assert (status(run), bank) == ("success", {"calls": [1, 2, 3, 1, 2], "paid": [1, 2]})


def test_so_is_an_approved_child_beside_a_rejected_one(bank, max_):
    define(
        {"boss": approval(), "pay": paying(bank, lambda ctx: ctx.input["n"], after="boss")}, "inner"
    )
    each = child(for_each="[1, 2]", max_parallel=1, input={"n": "item"}, tolerate="rejected")
    run = begin({"each": each, "book": booking("each", "each:rejected")})
    say_yes(max_)
    reject(inbox(max_).get(), user=max_)
    drain()

    retry(run, "book")

    assert (status(run), node(run, "each")["status"]) == ("success", "rejected")
    assert (bank["paid"], asked(max_)) == ([1], [])


@pytest.mark.parametrize("repair", [retry, set_result])
def test_a_tolerated_rejection_does_not_hide_a_failure_beside_it(repair, max_):
    pay = step(in_turn("T-1", Fail("Declined"), "T-2"), after="boss", compensate="ok")
    define({"boss": approval(), "pay": pay}, "inner")
    each = child(for_each="[1, 2]", max_parallel=1, tolerate="rejected")
    run = begin({"each": each, "book": booking("each", "each:rejected")})
    say_yes(max_)
    reject(inbox(max_).get(), user=max_)
    drain()

    repair(run, "book")
    assert (status(run), node(run, "each")["status"]) == ("failed", "failed")

    retry(run, "each")
    first, second = node(run, "each")["items"]
    assert (status(run), first["result"]["pay"], second["status"]) == ("success", "T-2", "rejected")


@pytest.mark.parametrize("options", [{}, {"max_parallel": 1}])
@pytest.mark.parametrize("repair", [retry, set_result])
def test_they_are_still_to_be_done_if_the_run_stops_again_while_they_wait(repair, options):
    paid, slow = [], []

    def pay(ctx):
        if ctx.item == 3:
            raise Fail("Declined")
        if slow:
            return Pause("paid", key=str(ctx.item))
        return paid.append(ctx.item)

    refund = named(lambda ctx: ctx.item in paid and paid.remove(ctx.item))
    wait = named(lambda ctx: Pause("never", timeout="1h") if slow else None)
    run = begin({
        "pay": step(
            named(pay), for_each="[1, 2, 3]", tolerate="failed", compensate=refund, **options
        ),
        "other": step(wait, compensate="ok"),
        "book": booking("pay", "pay:failed") | {"after": "other"},
    })  # fmt: skip
    slow.append(True)
    retry(run, "book")
    advance("2h")
    assert (status(run), paid) == ("timed_out", [])

    slow.clear()
    repair(run, "other")

    assert (status(run), paid) == ("success", [1, 2])


def test_or_if_their_node_was_skipped_in_between(bank):
    pay = paying(bank, lambda ctx: ctx.item, for_each="[1, 2, 3]", tolerate="failed", after="open")
    run = begin({
        "open": step(in_turn("A", Fail("Closed"), "A"), compensate="ok"),
        "pay": pay,
        "book": booking("pay", "pay:failed"),
    })  # fmt: skip
    retry(run, "book")
    assert (status(run), node(run, "pay")["status"]) == ("failed", "skipped")

    retry(run, "open")

    assert (status(run), bank["paid"]) == ("success", [1, 2])


@pytest.mark.parametrize(("second", "again"), [(100, []), (10_000, ["review[0]"])])
def test_a_yes_beside_a_rejection_is_asked_for_again_on_a_new_basis(second, again, max_):
    run = begin({
        "quote": step(in_turn(100, second), compensate="ok", redo=True),
        "review": approval(after="quote", for_each="[1, 2]", max_parallel=1, tolerate="rejected"),
        "pay": step(in_turn(Fail("Down"), None), merge=["review", "review:rejected"]),
    })  # fmt: skip
    say_yes(max_)
    reject(wait(run, "review[1]"), user=max_)
    drain()
    retry(run, "pay")
    assert asked(max_) == again
    say_yes(*[max_] * len(again))
    assert (status(run), statuses(run)["review"]) == ("success", "rejected")
