"""A retry must not pay by a second path while the first path's payment stands."""

import pytest

from tests.engine.rewinds.support import asked, in_turn, named, retry
from tests.support.runs import approval, begin, event, node, send, status, step
from workflows import Fail

pytestmark = pytest.mark.django_db


@pytest.fixture
def paid():
    return []


@pytest.fixture
def paying(paid):
    return lambda **options: step(named(lambda ctx: paid.append(ctx.node)), **options)


def quoting(*quotes):
    return step(in_turn(*quotes), compensate="ok", redo=True)


def shipping(**edges):
    return step(in_turn(Fail("No van"), None), **edges)


def test_the_other_path_stays_shut_while_the_paid_step_waits_for_a_parent(paid, paying, max_):
    cases = {"small": "results.quote < 500", "large": True}
    run = begin({
        "quote": quoting(100, 900),
        "size": {"type": "choice", "after": "quote", "cases": cases},
        "goods": event(after="quote"),
        "small": paying(after=["size:small", "goods"]),
        "boss": approval(after="size:large"),
        "large": paying(after="boss"),
        "ship": shipping(merge=["small", "large"]),
    })  # fmt: skip
    send(run)

    retry(run, "ship")
    assert asked(max_) == []
    send(run)

    assert (status(run), paid, asked(max_)) == ("blocked", ["small"], [])


def test_so_does_a_step_that_was_waived(paid, paying):
    run = begin({
        "quote": quoting(100, 900),
        "hold": step(after="quote", compensate="ok", redo=True),
        "small": paying(after="hold", when="results.quote < 500"),
        "large": paying(after="quote", when="results.quote >= 500"),
        "ship": shipping(after=["small", "large"]),
    })  # fmt: skip

    retry(run, "ship")

    assert (status(run), paid) == ("blocked", ["small"])


def test_two_new_steps_that_each_lead_to_a_payment_do_not_wait_for_each_other(paid, paying):
    large = {"after": "quote", "when": "results.quote >= 500"}
    run = begin({
        "quote": quoting(100, 900),
        "insure": paying(**large),
        "declare": paying(**large),
        "goods": paying(after="insure"),
        "duty": paying(after="declare"),
        "ship": shipping(after=["goods", "duty"]),
    })  # fmt: skip

    retry(run, "ship")

    assert (status(run), sorted(paid)) == ("success", ["declare", "duty", "goods", "insure"])


@pytest.mark.parametrize("bank", [{}, {"redo": False}])
def test_a_failure_that_another_payment_made_up_for_is_not_tried_again(bank, paid, paying):
    card = in_turn(Fail("Declined"), AssertionError("Tried again"))
    run = begin({
        "quote": quoting(100, 100),
        "card": step(card, after="quote", tolerate="failed", redo=True, compensate="ok"),
        "bank": paying(after="card:failed", **bank),
        "ship": shipping(merge=["card", "bank"]),
    })  # fmt: skip

    retry(run, "ship")

    assert (status(run), paid, node(run, "card")["error"]) == ("success", ["bank"], "Declined")


def test_it_is_tried_again_once_that_payment_has_been_undone(paid, paying):
    card = in_turn(Fail("Declined"), "Paid")
    run = begin({
        "quote": quoting(100, 100),
        "card": step(card, after="quote", tolerate="failed", redo=True),
        "bank": paying(after="card:failed", compensate=named(lambda ctx: paid.clear())),
        "ship": shipping(merge=["card", "bank"]),
    })  # fmt: skip

    retry(run, "ship")

    assert (status(run), paid, node(run, "card")["result"]) == ("success", [], "Paid")


def test_nor_is_one_whose_condition_could_not_be_worked_out(paid, paying):
    run = begin({
        "quote": quoting({}, {"card": True}),
        "card": paying(after="quote", when="results.quote.card", tolerate="failed"),
        "bank": paying(after="card:failed"),
        "ship": shipping(merge=["card", "bank"]),
    })  # fmt: skip

    retry(run, "ship")

    assert (status(run), paid) == ("success", ["bank"])
