"""A step that cannot be called again must not pass on what it made of an earlier result."""

import pytest

import workflows
from tests.engine.rewinds.support import asked, in_turn, named, retry, say_yes, set_result, submit
from tests.site.models import Claim
from tests.support.runs import approval, begin, child, define, node, person, reason, status, step
from workflows import Conflict, Fail, Pause
from workflows.models import NodeRecord
from workflows.testing import advance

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
    assert '"risk" cannot be called again, but it rests on "quote"' in reason(run)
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


def test_one_that_had_only_paused_is_outdated_too(max_):
    asking = named(lambda ctx: Pause("score", state=ctx.results["quote"]))
    run = begin({
        "quote": step(in_turn(100, 10_000), compensate="ok"),
        "risk": step(asking, after="quote"),
        "legal": approval(timeout="1h"),
    })  # fmt: skip
    advance("2h")
    retry(run, "legal")
    assert '"risk" cannot be called again' in reason(run)


def test_an_operators_answer_is_about_the_quote_of_its_time():
    run = begin({
        "quote": step(in_turn(100, 200, 10_000), compensate="ok"),
        "risk": judging(after="quote"),
        "pay": step("fail", after="risk"),
    })  # fmt: skip
    retry(run, "pay")
    set_result(run, "risk", "low")
    assert (status(run), node(run, "pay")["attempts"]) == ("failed", 2)

    retry(run, "pay")

    assert (status(run), node(run, "pay")["attempts"]) == ("blocked", 2)


@pytest.mark.parametrize(("last", "ending"), [(100, "success"), (10_000, "blocked")])
def test_a_call_from_the_top_rests_on_what_it_reads_itself(last, ending):
    def judge(ctx):
        if ctx.results["quote"] > 500:
            raise TimeoutError

    run = begin({
        "quote": step(in_turn(10_000, 100, last), compensate="ok"),
        "risk": step(named(judge), after="quote"),
        "pay": step(in_turn(Fail("Closed"), None), after="risk"),
    })  # fmt: skip
    retry(run, "risk")
    retry(run, "pay")
    assert status(run) == ending


@pytest.mark.parametrize("options", [{}, {"redo": True}])
def test_a_tolerated_failure_is_an_answer_too(options):
    def look_up(ctx):
        raise Fail(f"{ctx.results['vendor']} is not on the list")

    run = begin({
        "vendor": step(in_turn("Acme", "Shady"), compensate="ok"),
        "listed": step(named(look_up), after="vendor", tolerate="failed", **options),
        "clean": step(after="listed:failed"),
        "pay": step(in_turn(Fail("Closed"), None), after="clean"),
    })  # fmt: skip
    retry(run, "pay")
    assert status(run) == "blocked"

    set_result(run, "listed", happened=False)

    assert status(run) == "success"


@pytest.mark.parametrize(("second", "ending"), [(10_000, "success"), (100, "blocked")])
def test_so_is_one_about_the_subject(second, ending, max_):
    prices = [10_000, second]

    def price(ctx):
        ctx.subject.amount = prices.pop(0)
        ctx.subject.save()

    run = submit(Claim.objects.create(amount=1), {
        "price": step(named(price), redo=True, compensate="ok"),
        "boss": approval(after="price"),
        "order": step(named(lambda ctx: ctx.subject_values["amount"]), after="boss"),
        "pay": step(in_turn(Fail("Closed"), None), after="order"),
    })  # fmt: skip
    say_yes(max_)
    retry(run, "pay")
    if asked(max_):
        say_yes(max_)
    assert status(run) == ending


@pytest.mark.parametrize(("second", "ending"), [(100, "success"), (10_000, "blocked")])
def test_a_verdict_by_hand_does_not_cover_what_the_same_repair_brings(second, ending, max_):
    run = begin({
        "quote": step(in_turn(100, second), compensate="ok"),
        "risk": step("fail", after="quote"),
        "boss": approval(after="risk", when="results.risk == 'high'"),
    })  # fmt: skip
    set_result(run, "risk", "low")
    assert status(run) == ending
    if ending == "blocked":
        set_result(run, "risk", "high")
        assert asked(max_) == ["boss"]
