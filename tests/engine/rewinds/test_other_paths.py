"""A retry must not pay by a second path while the first path's payment stands."""

import pytest

from tests.engine.rewinds.support import asked, in_turn, named, retry, say_yes, set_result
from tests.support.runs import (
    approval,
    begin,
    child,
    define,
    event,
    node,
    send,
    status,
    statuses,
    step,
)
from workflows import Fail, Pause, approve, inbox
from workflows.testing import advance, drain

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


SIZE = {
    "type": "choice",
    "after": "quote",
    "cases": {"small": "results.quote < 500", "large": True},
}
SMALL, LARGE = "results.quote < 500", "results.quote >= 500"


def test_a_handler_of_a_failure_that_never_came_changes_none_of_this(paid, paying):
    run = begin({
        "quote": quoting(100, 900),
        "tell": step(after="quote:failed"),
        "size": {**SIZE, "after": [], "merge": ["quote", "tell"]},
        "small": paying(after="size:small"),
        "large": paying(after="size:large"),
        "ship": shipping(merge=["small", "large"]),
    })  # fmt: skip

    retry(run, "ship")

    assert (status(run), paid) == ("blocked", ["small"])


def test_the_condition_of_a_failed_step_is_still_decided_again(paid, paying):
    run = begin({
        "quote": quoting(100, 900),
        "card": step("fail", after="quote", when=SMALL, tolerate="failed"),
        "bank": paying(after="card:failed"),
        "wire": paying(after="quote", when=LARGE),
        "ship": shipping(after="wire", merge=["card", "bank"]),
    })  # fmt: skip

    retry(run, "ship")

    assert (status(run), paid) == ("blocked", ["bank"])


def test_a_payee_who_moves_to_another_list_is_not_paid_from_both(paid, paying):
    run = begin({
        "quote": quoting({"card": ["ana"], "bank": []}, {"card": [], "bank": ["ana"]}),
        "hold": step(after="quote", compensate="ok", redo=True),
        "card": paying(after="hold", for_each="results.quote.card"),
        "bank": paying(after="quote", for_each="results.quote.bank"),
        "ship": shipping(after=["card", "bank"]),
    })  # fmt: skip

    retry(run, "ship")

    assert (status(run), paid) == ("blocked", ["card[0]"])


def test_the_other_path_stays_shut_while_a_failure_puts_the_question_off(paid, paying):
    hold = in_turn(None, Fail("Closed"), None)
    run = begin({
        "quote": quoting(100, 900, 100),
        "size": SIZE,
        "hold": step(hold, after="quote", compensate="ok", redo=True),
        "small": paying(after=["hold", "size:small"]),
        "large": paying(after="size:large"),
        "ship": shipping(merge=["small", "large"]),
    })  # fmt: skip

    retry(run, "ship")
    assert (status(run), paid) == ("failed", ["small"])

    retry(run, "hold")
    assert (status(run), paid) == ("success", ["small"])


@pytest.mark.parametrize("repair", [retry, set_result])
def test_so_does_one_that_a_failure_had_skipped(repair, paid, paying):
    run = begin({
        "quote": quoting(100, 900),
        "check": step(in_turn(Fail("Closed"), None)),
        "goods": event(after="quote"),
        "small": paying(after="goods", when=SMALL),
        "large": paying(after=["quote", "check"], when=LARGE),
    })  # fmt: skip
    send(run)

    repair(run, "check")
    send(run)

    assert (status(run), paid) == ("blocked", ["small"])


def test_a_payment_that_was_set_by_hand_makes_up_for_a_failure_too():
    undone = {"redo": True, "compensate": "ok"}
    run = begin({
        "quote": quoting(100, 100),
        "card": step(in_turn(Fail("No"), "Paid"), after="quote", tolerate="failed", **undone),
        "bank": step("fail", after="card:failed", **undone),
    })  # fmt: skip

    set_result(run, "bank")

    assert statuses(run) == {"quote": "success", "card": "failed", "bank": "success"}


def test_what_handles_a_childs_failure_does_not_act_on_its_old_yes(max_):
    amounts = []

    def pay(ctx):
        amounts.append(ctx.results["quote"])
        if len(amounts) == 1:
            raise Fail("Closed")

    define({"boss": approval(), "pay": step("fail", after="boss")}, "inner")
    run = begin({
        "quote": quoting(100, 900),
        "card": child(after="quote", tolerate="failed", input={"amount": "results.quote"}),
        "bank": step(named(pay), after="card:failed"),
    })  # fmt: skip
    say_yes(max_)

    retry(run, "bank")
    assert (amounts, asked(max_)) == ([100], ["boss"])

    say_yes(max_)
    assert (amounts, status(run)) == ([100, 900], "success")


@pytest.mark.parametrize("options", [{}, {"max_parallel": 1}])
def test_nor_does_what_handles_the_failure_of_one_child_among_several(options, max_):
    amounts = []

    def pay(ctx):
        amounts.append(ctx.results["quote"])
        if len(amounts) == 1:
            raise Fail("Closed")

    card = step("fail", after="boss", when="input.n == 2")
    define({"boss": approval(), "pay": card}, "inner")
    each = {"for_each": "[1, 2]", "input": {"n": "item"}, "tolerate": "failed", **options}
    run = begin({
        "quote": quoting(100, 900),
        "card": child(after="quote", **each),
        "bank": step(named(pay), after="card:failed"),
    })  # fmt: skip

    def approve_both():
        for n in (0, 1):
            approve(inbox(max_).get(run__parent_node=f"card[{n}]"), user=max_)
            drain()

    approve_both()
    retry(run, "bank")
    assert amounts == [100]

    approve_both()
    assert (amounts, status(run)) == ([100, 900], "success")


def test_items_that_timed_out_are_asked_about_a_new_quote(max_):
    run = begin({
        "quote": quoting(100, 900),
        "veto": approval(after="quote", for_each="[1]", timeout="1h", tolerate="timed_out"),
        "pay": shipping(merge=["veto", "veto:timed_out"]),
    })  # fmt: skip
    advance("2h")

    retry(run, "pay")

    assert (status(run), asked(max_)) == ("paused", ["veto[0]"])


def test_a_fallback_that_two_steps_share_makes_up_for_either(paid, paying):
    authorise = in_turn(Fail("Declined"), None)
    run = begin({
        "quote": quoting(100, 100),
        "authorise": step(authorise, after="quote", tolerate="failed", redo=True),
        "card": paying(after="authorise", tolerate="failed"),
        "bank": paying(merge=["authorise:failed", "card:failed"]),
        "ship": shipping(merge=["card", "bank"]),
    })  # fmt: skip

    retry(run, "ship")

    assert (status(run), paid) == ("success", ["bank"])


def test_a_childs_timeout_on_one_quote_does_not_let_another_be_paid(max_):
    define({"boss": approval(timeout="1h")}, "inner")
    run = begin({
        "quote": quoting(100, 900),
        "veto": child(after="quote", tolerate="timed_out"),
        "tell": step(after="veto:timed_out"),
        "pay": shipping(merge=["veto", "veto:timed_out"]),
    })  # fmt: skip
    advance("2h")

    retry(run, "pay")

    assert (node(run, "pay")["attempts"], asked(max_)) == (1, ["boss"])


def test_a_notice_of_a_failure_does_not_hold_a_list_for_which_nothing_was_done(paid):
    def pay(ctx):
        if ctx.item == "closed":
            raise Fail("No such account")
        paid.append(ctx.item)

    run = begin({
        "quote": quoting(["closed"], ["open"]),
        "pay": step(named(pay), after="quote", for_each="results.quote", tolerate="failed"),
        "tell": step(after="pay:failed", redo=False),
        "ship": shipping(merge=["pay", "pay:failed"]),
    })  # fmt: skip

    retry(run, "ship")

    assert (status(run), paid) == ("success", ["open"])


def test_a_step_above_the_paid_one_is_not_called_if_it_may_replace_it(paid, paying):
    run = begin({
        "quote": quoting(100, 900, 100),
        "large": paying(after="quote", when=LARGE),
        "small": paying(after="large", when=SMALL),
        "ship": shipping(after="small"),
    })  # fmt: skip

    retry(run, "ship")
    assert (status(run), paid) == ("failed", ["small"])
    assert 'take the place of "small"' in node(run, "large")["error"]

    retry(run, "large")
    assert (status(run), paid) == ("success", ["small"])


def test_nor_is_one_inside_a_sub_workflow_above_it(paid, paying):
    define({"large": paying(when="input.amount >= 500")}, "inner")
    run = begin({
        "quote": quoting(100, 900),
        "wire": child(after="quote", input={"amount": "results.quote"}),
        "small": paying(after="wire", when=SMALL),
        "ship": shipping(after="small"),
    })  # fmt: skip

    retry(run, "ship")

    assert (status(run), paid) == ("failed", ["small"])


def nested(depth, name, nodes):
    """A node that holds these nodes, so many sub-workflows down."""
    for level in range(depth):
        define(nodes, f"{name}{level}")
        nodes = {"deeper": child(f"{name}{level}", input={"amount": "input.amount"})}
    return child(f"{name}{depth - 1}", after="quote", input={"amount": "results.quote"})


@pytest.mark.parametrize("small_depth", [0, 1, 2])
@pytest.mark.parametrize("large_depth", [0, 1, 2])
@pytest.mark.parametrize("limit, ending", [(500, "blocked"), (5000, "success")])
def test_a_second_path_waits_for_a_paid_step_in_any_run(
    small_depth, large_depth, limit, ending, paid, paying, max_
):
    nodes = {"quote": quoting(100, 900)}
    if small_depth:
        small = paying(after="boss", when=f"input.amount < {limit}")
        nodes["small"] = nested(small_depth, "a", {"boss": approval(), "small": small})
    else:
        nodes["boss"] = approval(after="quote")
        nodes["small"] = paying(after="boss", when=f"results.quote < {limit}")
    if large_depth:
        nodes["large"] = nested(large_depth, "b", {"large": paying(when="input.amount >= 500")})
    else:
        nodes["large"] = paying(after="quote", when=LARGE)
    run = begin({**nodes, "ship": shipping(after=["small", "large"])})
    say_yes(max_)

    retry(run, "ship")
    assert paid == ["small"]

    say_yes(max_)
    assert (status(run), paid) == (ending, ["small"] if limit == 500 else ["small", "large"])


@pytest.mark.parametrize("ending", ["failed", "timed_out"])
def test_a_fallback_does_not_pay_while_the_payment_in_the_child_stands(ending, paid, paying):
    hold = in_turn(None, Fail("Closed") if ending == "failed" else Pause("never", timeout="1h"))
    define({"hold": step(hold, compensate="ok"), "card": paying(after="hold")}, "inner")
    run = begin({
        "card": child(tolerate=ending),
        "bank": paying(after=f"card:{ending}"),
        "ship": shipping(merge=["card", "bank"]),
    })  # fmt: skip

    retry(run, "ship")
    advance("2h")

    assert (status(run), paid) == ("failed", ["card"])


@pytest.mark.parametrize("in_child", [False, True])
def test_nor_when_the_paid_steps_condition_can_no_longer_be_worked_out(in_child, paid, paying):
    card = paying(when="results.quote > 0")
    if in_child:
        define({"card": paying(when="input.amount > 0")}, "inner")
        card = child(input={"amount": "results.quote"})
    run = begin({
        "quote": quoting(100, "100.00"),
        "card": {**card, "after": "quote", "tolerate": "failed"},
        "bank": paying(after="card:failed"),
        "ship": shipping(merge=["card", "bank"]),
    })  # fmt: skip

    retry(run, "ship")

    assert (status(run), paid) == ("blocked", ["card"])


@pytest.mark.parametrize("card_is", ["a step", "a list"])
def test_a_path_that_was_refunded_stays_shut_while_the_other_payment_stands(card_is, max_):
    log = []
    pay = named(lambda ctx: log.append(ctx.node[:4]))
    sizes = {"large": "results.quote > 500", "small": True}
    card = step(pay, after="size:large", compensate=named(lambda ctx: log.append("refund")))
    run = begin({
        "quote": step(in_turn(1000, 100, 1000), compensate="ok", redo=True),
        "size": {"type": "choice", "after": "quote", "cases": sizes},
        "card": {**card, "for_each": "[1]"} if card_is == "a list" else card,
        "review": approval(after="quote"),
        "cash": step(pay, after=["size:small", "review"]),
        "book": step("fail", merge=["card", "cash"]),
    })  # fmt: skip
    say_yes(max_)
    retry(run, "book")
    say_yes(max_)
    retry(run, "book")
    assert log == ["card", "refund", "cash"]


def test_a_child_that_was_made_up_for_is_not_asked_to_pay_again(max_):
    log = []
    pay = named(lambda ctx: log.append(ctx.node))
    define({
        "ask": approval(),
        "card": step(pay, after="ask", compensate=named(lambda ctx: log.append("refund"))),
        "confirmed": event(after="card", timeout="1d"),
    }, "inner")  # fmt: skip
    run = begin({
        "quote": step(in_turn(100, 120), compensate="ok", redo=True),
        "by_card": child(after="quote", tolerate="timed_out"),
        "bank": step(pay, after="by_card:timed_out"),
        "book": step("fail", merge=["by_card", "bank"]),
    })  # fmt: skip
    say_yes(max_)
    advance("2d")
    retry(run, "book")
    assert (log, asked(max_)) == (["card", "refund", "bank"], [])
    assert 'may take the place of "bank"' in node(run, "by_card")["error"]
