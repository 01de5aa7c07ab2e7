"""A retry repeats no work that stands, and carries no yes over to other values."""

from datetime import timedelta

import pytest

import workflows
from tests.engine.test_children import all_written
from tests.support.runs import (
    approval,
    approve,
    begin,
    child,
    define,
    event,
    node,
    send,
    status,
    statuses,
    step,
    written,
)
from workflows import clock, handler, inbox
from workflows.engine.execution.runner import Runner
from workflows.models import Run
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


def fails_once(**options):
    return step("fail", config={"times": 1}, **options)


def retry(run, name):
    workflows.retry(run, name)
    drain()


@pytest.fixture
def quote():
    """A step that is undone, and gives 500 the first time and 50,000 the second."""
    amounts = iter([500, 50_000])
    handler("quote")(lambda ctx: next(amounts))
    return step("quote", compensate="ok")


class TestAChildRun:
    @pytest.fixture(params=["inner", "middle"])
    def sub(self, request):
        define({"start": step()}, "inner")
        define({"down": child()}, "middle")
        return child(request.param)

    def test_that_succeeded_does_not_pay_again(self, sub, max_):
        define({"boss": approval(), "pay": step("write", after="boss")}, "inner", on_end="write")
        run = begin({"sub": sub, "ship": fails_once(after="sub")})
        workflows.approve(inbox(max_).get(), user=max_)
        drain()
        retry(run, "ship")
        assert (status(run), all_written()) == ("success", ["pay", "on_end", "ship"])
        assert {each.status for each in Run.objects.all()} == {"success"}

    def test_redoes_only_what_was_undone(self, sub):
        define(
            {"book": step("write", compensate="undo"), "pay": step("write", after="book")}, "inner"
        )
        run = begin({"sub": sub, "ship": fails_once(after="sub")})
        retry(run, "ship")
        assert all_written() == ["book", "pay", "undo book", "book", "ship"]
        assert status(run) == "success"

    def test_that_failed_goes_on_from_its_failure_with_the_same_key(self, sub):
        keys = []
        handler("flaky")(lambda ctx: keys.append(ctx.idempotency_key) or 1 / (len(keys) - 1))
        define({"pay": step("write"), "ship": step("flaky", after="pay")}, "inner")
        run = begin({"sub": sub})
        retry(run, "sub")
        assert (status(run), all_written(), keys[1]) == ("success", ["pay"], keys[0])

    def test_that_was_cancelled_goes_on_where_it_stopped(self, sub, max_):
        define({"pay": step("write"), "boss": approval(after="pay")}, "inner")
        run = begin({"sub": sub, "paid": event(timeout="1h")})
        advance("1h")
        retry(run, "paid")
        workflows.approve(inbox(max_).get(), user=max_)
        send(run)
        assert (status(run), all_written()) == ("success", ["pay"])

    def test_is_replaced_if_its_input_is_no_longer_the_same(self, quote, max_):
        define({"boss": approval(title="Pay {input.n}")}, "inner", input={"n": {"type": "decimal"}})
        sub = child(after="quote", input={"n": "results.quote"})
        run = begin({"quote": quote, "sub": sub, "pay": fails_once(after="sub")})
        workflows.approve(inbox(max_).get(), user=max_)
        drain()
        retry(run, "pay")
        assert (inbox(max_).get().title, written(run)) == ("Pay 50000", [])

    @pytest.mark.parametrize("declared", [None, {"n": {"type": "json"}}])
    def test_is_kept_for_each_item_whatever_its_input_holds(self, declared):
        define({"pay": step("write")}, "inner", input=declared)
        sub = child(for_each="[1.10, 'a', {'b': [date('2031-03-04')]}]", input={"n": "item"})
        run = begin({"sub": sub, "ship": fails_once(after="sub")})
        retry(run, "ship")
        assert all_written() == ["pay", "pay", "pay", "ship"]


class TestAPauseThatWasCancelled:
    def test_waits_again_without_repeating_the_part_before_it(self):
        pay = step("pause", config={"key": "P-1", "timeout": "2h"})
        run = begin({"pay": pay, "signed": event(timeout="1h")})
        advance("1h")
        workflows.send_event("settled", 7, key="P-1")
        retry(run, "signed")
        assert written(run) == ["pay"]
        assert node(run, "pay")["result"] == {"state": {"attempt": 1}, "data": 7}

    def test_by_another_item_is_not_repeated(self):
        run = begin({"pay": step("pause", for_each="[1, 2]")})
        send(run, "settled", error="Bounced")
        retry(run, "pay")
        assert sorted(written(run)) == ["pay[0]", "pay[0]", "pay[1]"]
        send(run, "settled", broadcast=True)
        assert status(run) == "success"

    def test_as_it_began_is_not_repeated(self):
        class Slow(Runner):
            def execute(self, claim):
                clock.offset += timedelta(hours=1)
                self.plan(claim=False)
                return super().execute(claim)

        define({"pay": step("pause"), "signed": event(timeout="1h")})
        run = workflows.start("flow")
        Slow().work()
        assert statuses(run) == {"pay": "cancelled", "signed": "timed_out"}
        retry(run, "signed")
        send(run, "settled")
        assert (written(run), statuses(run)["pay"]) == (["pay"], "success")

    def test_and_undone_starts_from_the_top(self):
        run = begin({"pay": step("pause", compensate="undo"), "signed": event(timeout="1h")})
        advance("1h")
        retry(run, "signed")
        assert written(run) == ["pay", "undo pay", "pay"]


class TestWhenAResultIsReplaced:
    @pytest.mark.parametrize(
        "amount", ["results.quote", "results['quote']", "results[lower('QUOTE')]"]
    )
    def test_a_waiver_is_tested_again(self, amount, quote, max_):
        boss = approval(after="quote", when=f"{amount} > 1000")
        run = begin({"quote": quote, "boss": boss, "pay": fails_once(after="boss")})
        retry(run, "pay")
        assert (statuses(run)["boss"], written(run)) == ("paused", [])

    def test_a_choice_is_made_again(self, quote, max_):
        cases = {"large": "results.quote > 1000", "small": True}
        nodes = {
            "size": {"type": "choice", "after": "quote", "cases": cases},
            "boss": approval(after="size:large"),
            "pay": fails_once(merge=["boss", "size:small"]),
        }
        run = begin({"quote": quote, **nodes})
        retry(run, "pay")
        assert (statuses(run)["boss"], written(run)) == ("paused", [])

    def test_everyone_below_it_is_asked_again_and_nobody_else(self, quote, max_):
        nodes = {
            "budget": approval(),
            "need": approval(after="quote"),
            "price": approval(after=["need", "budget"], title="Pay {results.quote}"),
        }
        run = begin({"quote": quote, **nodes, "pay": fails_once(after="price")})
        for name in nodes:
            approve(run, name, max_)
        retry(run, "pay")
        assert inbox(max_).get().node == "need"
        approve(run, "need", max_)
        assert (inbox(max_).get().title, written(run)) == ("Pay 50000", [])
        approve(run, "price", max_)
        assert status(run) == "success"

    def test_a_for_each_reads_its_list_again(self, quote, max_):
        paid = []

        @handler("pay")
        def decline_once(ctx):
            paid.append(ctx.item)
            if len(paid) == 1:
                raise workflows.Fail("Declined")

        lines = {"for_each": "[results.quote]"}
        boss, pay = approval(after="quote", **lines), step("pay", after="boss", **lines)
        run = begin({"quote": quote, "boss": boss, "pay": pay})
        approve(run, "boss[0]", max_)
        retry(run, "pay")
        assert inbox(max_).get().item == 50_000
        approve(run, "boss[0]", max_)
        assert (status(run), paid) == ("success", [500, 50_000])

    def test_a_rejection_stands(self, quote, max_):
        boss = approval(after="quote", title="{results.quote}", tolerate="rejected")
        run = begin({"quote": quote, "boss": boss, "tell": fails_once(after="boss:rejected")})
        workflows.reject(inbox(max_).get(), user=max_)
        drain()
        retry(run, "tell")
        assert (status(run), statuses(run)["boss"]) == ("success", "rejected")
