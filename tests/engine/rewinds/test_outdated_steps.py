"""A step that cannot be called again must not pass on what it made of an earlier result."""

import pytest

import workflows
from tests.engine.rewinds.support import asked, in_turn, named, retry, set_result
from tests.support.runs import approval, begin, child, define, node, person, reason, status, step
from workflows import Conflict, Fail
from workflows.models import NodeRecord

pytestmark = pytest.mark.django_db


def quote_and_pay(*quotes, risk, paid):
    def pay(ctx):
        paid.append(ctx.results["quote"])
        if len(paid) == 1:
            raise Fail("Closed")

    run = begin({
        "quote": step(in_turn(*quotes), compensate="ok"),
        "risk": {**risk, "after": "quote"},
        "boss": approval(after="risk", when="results.risk not in ['low']"),
        "pay": step(named(pay), after="boss"),
    })  # fmt: skip
    retry(run, "pay")
    return run


def judging(**options):
    return step(named(lambda ctx: "high" if ctx.results["quote"] > 500 else "low"), **options)


def test_it_blocks_the_run_until_its_result_is_set(max_):
    paid = []
    run = quote_and_pay(100, 10_000, risk=judging(), paid=paid)
    assert (status(run), paid) == ("blocked", [100])
    assert '"risk" cannot be called again, but it has read "quote"' in reason(run)
    operator = person("op", perms=["view_run", "set_result", "retry_run"])
    actions = workflows.describe(run, user=operator)["nodes"]["risk"]["actions"]
    assert (actions["retry"]["allowed"], actions["set_result"]["allowed"]) == (False, True)
    with pytest.raises(Conflict):
        workflows.retry(run, "risk")

    set_result(run, "risk", "high")

    assert (status(run), asked(max_), paid) == ("paused", ["boss"], [100])


@pytest.mark.parametrize(("second", "options"), [(100, {}), (400, {"redo": False})])
def test_it_stands_if_what_it_read_is_the_same_or_its_author_says_so(second, options):
    paid = []
    run = quote_and_pay(100, second, risk=judging(**options), paid=paid)
    assert (status(run), paid, node(run, "risk")["attempts"]) == ("success", [100, second], 1)


def test_so_does_one_that_did_not_read_what_changed():
    run = quote_and_pay(100, 400, risk=step(named(lambda ctx: "low")), paid=[])
    assert status(run) == "success"


def test_a_childs_input_counts_as_a_result():
    define({"prepare": step(named(lambda ctx: ctx.input["amount"]))}, "inner")
    run = begin({
        "quote": step(in_turn(10_000, 100), compensate="ok"),
        "order": child(after="quote", input={"amount": "results.quote"}),
        "pay": step(in_turn(Fail("Closed"), None), after="order"),
    })  # fmt: skip
    retry(run, "pay")
    inner = node(run, "order")["run"]
    assert (node(run, "pay")["status"], status(inner)) == ("queued", "blocked")

    set_result(inner, "prepare", 100)

    assert (status(run), node(run, "order")["result"]) == ("success", {"prepare": 100})


def test_each_item_answers_for_itself():
    price = named(lambda ctx: ctx.item == "a" and ctx.results["quote"])
    run = begin({
        "quote": step(in_turn(100, 900), compensate="ok"),
        "price": step(price, after="quote", for_each="['a', 'b']"),
        "pay": step(in_turn(Fail("Closed"), None), after="price"),
    })  # fmt: skip
    retry(run, "pay")
    assert '"price[0]" cannot be called again' in reason(run)

    set_result(run, "price[0]", 900)

    assert (status(run), node(run, "price")["result"]) == ("success", [900, False])


def test_nothing_is_noted_where_no_result_can_change():
    run = begin({"quote": step(in_turn(100)), "risk": judging(after="quote")})
    assert NodeRecord.objects.get(run=run, name="risk").readings is None
