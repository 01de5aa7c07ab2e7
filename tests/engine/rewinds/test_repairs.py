"""What a retry, or a result set by hand, asks again and does again."""

import pytest
from django.urls import reverse

import workflows
from tests.engine.rewinds.support import (
    asked,
    edit,
    in_turn,
    named,
    retry,
    say_yes,
    set_result,
    submit,
)
from tests.support.pages import staff, text, visitor
from tests.support.runs import (
    approval,
    approve,
    begin,
    child,
    define,
    event,
    node,
    person,
    reason,
    reject,
    send,
    status,
    statuses,
    step,
    written,
)
from workflows import Conflict, Fail, Pause
from workflows.models import Delivery, Run
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


def quote(*prices):
    return step(in_turn(*prices), compensate="ok")


def fails_once(**options):
    return step("fail", config={"times": 1}, **options)


class TestAQuoteThatIsFetchedAgain:
    @pytest.fixture
    def mia(self):
        return person("mia", "Managers", email="mia@example.com")

    def begin(self, *prices, **first):
        nodes = {
            "quote": quote(*prices),
            "first": approval(after="quote", **first),
            "second": approval(after="first", distinct_from="first"),
            "pay": fails_once(after="second"),
        }
        return begin(nodes)

    def test_needs_two_people_again_if_it_differs(self, max_, mia):
        run = self.begin(100, 10_000)
        say_yes(max_, mia)
        retry(run, "pay")
        assert (asked(mia), written(run)) == (["first"], [])
        say_yes(mia)
        assert (asked(mia), asked(max_), written(run)) == ([], ["second"], [])
        say_yes(max_)
        assert written(run) == ["pay"]

    @pytest.mark.parametrize("first", [{}, {"for_each": "[1]"}, {"title": "{results.quote}"}])
    def test_asks_and_mails_nobody_if_it_is_the_same(self, first, max_, mia):
        run = self.begin({"a": 1, "b": 2}, {"b": 2, "a": 1}, **first)
        say_yes(max_, mia)
        mails = Delivery.objects.count()
        retry(run, "pay")
        assert (status(run), run.waits.count(), Delivery.objects.count()) == ("success", 2, mails)

    @pytest.mark.parametrize("first", [{}, {"for_each": "[1]"}])
    def test_costs_no_vote_by_failing_in_between(self, first, max_, mia):
        run = self.begin(100, Fail("No answer"), 100, **first)
        say_yes(max_, mia)
        retry(run, "pay")
        assert statuses(run)["first"] == "skipped"
        retry(run, "quote")
        assert (status(run), run.waits.count()) == ("success", 2)

    @pytest.mark.parametrize(("second", "again"), [(100, []), (10_000, ["boss"])])
    def test_reaches_an_approval_in_a_child_that_is_not_given_it(self, second, again, max_):
        define({"boss": approval()}, "inner")
        nodes = {"quote": quote(100, second), "sub": child(after="quote")}
        run = begin({**nodes, "pay": fails_once(after="sub")})
        say_yes(max_)
        retry(run, "pay")
        assert (asked(max_), Run.objects.count()) == (again, 2)

    def test_forces_a_step_below_that_says_redo(self):
        nodes = {
            "quote": quote(100, 100),
            "kept": step("write", after="quote", redo=False),
            "redone": step("write", after="kept", redo=True),
        }
        run = begin({**nodes, "pay": fails_once(after="redone")})
        retry(run, "pay")
        assert written(run) == ["kept", "redone", "redone", "pay"]


class TestAnEventWithNoKey:
    @pytest.mark.parametrize(("redo", "then"), [(True, "paused"), (False, "success")])
    def test_is_awaited_again_after_its_step_is_called_again(self, redo, then):
        nodes = {"build": step(compensate="ok"), "tested": event(after="build", redo=redo)}
        run = begin({**nodes, "deploy": fails_once(after="tested")})
        send(run)
        retry(run, "deploy")
        assert status(run) == then

    def test_stands_if_no_step_above_it_is(self):
        run = begin(
            {"build": step(), "tested": event(after="build"), "x": fails_once(after="tested")}
        )
        send(run)
        retry(run, "x")
        assert status(run) == "success"


class TestAStepThatWouldNowBeLeftOut:
    def begin(self, **small):
        cases = {"large": "results.quote > 1000", "small": True}
        nodes = {
            "quote": quote(100, 10_000),
            "size": {"type": "choice", "after": "quote", "cases": cases},
            "slow": step(after="quote", compensate="ok", redo=True),
            "petty": step("write", after=["size:small", "slow"], **small),
            "transfer": step("write", after="size:large"),
            "ship": fails_once(merge=["petty", "transfer"]),
        }
        run = begin(nodes)
        retry(run, "ship")
        return run

    def test_blocks_the_run_before_the_other_path_pays(self):
        run = self.begin()
        assert (status(run), written(run)) == ("blocked", ["petty"])
        assert '"petty" has already started' in reason(run)
        workflows.cancel(run)
        drain()
        assert status(run) == "cancelled"

    def test_is_passed_by_if_it_says_redo(self):
        run = self.begin(redo=False)
        assert (status(run), written(run)) == ("success", ["petty", "transfer", "ship"])

    def test_is_passed_by_if_it_only_told_of_the_failure(self):
        run = begin({"pay": fails_once(), "tell": step("write", after="pay:failed")})
        retry(run, "pay")
        assert (status(run), written(run)) == ("success", ["tell", "pay"])


def test_a_tolerated_ending_stands_though_its_step_was_undone():
    nodes = {
        "transfer": step(
            "pause", config={"timeout": "1d"}, compensate="undo", tolerate="timed_out"
        ),
        "cheque": step("write", after="transfer:timed_out"),
        "ship": fails_once(merge=["transfer", "cheque"]),
    }
    run = begin(nodes)
    advance("1d")
    retry(run, "ship")
    assert (status(run), written(run)) == (
        "success",
        ["transfer", "cheque", "undo transfer", "ship"],
    )


def test_the_admin_says_which_steps_a_retry_would_call_again():
    define({"book": step(compensate="ok"), "note": step()}, "inner")
    run = begin({"sub": child(), "kept": step(), "pay": fails_once(after=["sub", "kept"])})
    browser = visitor(staff("olga", perms=["view_run", "retry_run"]))
    page = text(browser.get(reverse("admin:workflows_run_retry", args=[run.pk]), {"node": "pay"}))
    assert "Also called again sub / book Reason" in page


def test_a_rejected_for_each_lists_each_items_result(max_):
    nodes = {"each": approval(for_each="[1, 2, 3]", max_parallel=1, tolerate="rejected")}
    run = begin({**nodes, "next": step(after="each:rejected")})
    approve(run, "each[0]", max_)
    reject(run, "each[1]", max_)
    verdicts = [each and each["decisions"][0]["verdict"] for each in node(run, "each")["result"]]
    assert verdicts == ["approved", "rejected", None]


@pytest.mark.parametrize("stuck", [step("pause", config={"timeout": "1d"}), event(timeout="1d")])
def test_a_result_for_a_timeout_reopens_all_that_it_had_stopped(stuck, max_):
    run = begin({"x": stuck, "next": step("write", after="x"), "boss": approval()})
    advance("1d")
    set_result(run, "x")
    assert (status(run), statuses(run)["next"], asked(max_)) == ("paused", "success", ["boss"])


class TestTwoStepsThatTimedOut:
    @pytest.fixture(params=["nodes", "items", "child"])
    def steps(self, request):
        """Gives the run, and each step's run and name."""
        sending = step("pause", config={"timeout": "1d"})
        define({"y": sending}, "inner")
        nodes, names = {
            "nodes": ({"x": sending, "y": sending}, ("x", "y")),
            "items": ({"x": {**sending, "for_each": "[1, 2]"}}, ("x[0]", "x[1]")),
            "child": ({"x": sending, "sub": child()}, ("x", "y")),
        }[request.param]
        run = begin(nodes)
        advance("1d")
        other = Run.objects.filter(parent=run).first() or run
        return run, (run, names[0]), (other, names[1])

    def test_the_other_is_held_for_its_own_result(self, steps):
        run, first, second = steps
        calls = written(second[0])
        set_result(*first)
        assert status(second[0]) == "blocked"
        assert f'"{second[1]}"' in reason(second[0])
        set_result(*second)
        assert (status(run), written(second[0])) == ("success", calls)

    def test_the_other_can_be_retried(self, steps):
        run, first, second = steps
        set_result(*first)
        retry(*second)
        send(second[0], "settled")
        assert (status(run), written(second[0]).count(second[1])) == ("success", 2)

    def test_the_run_can_be_cancelled_meanwhile(self, steps):
        run, first, _second = steps
        set_result(*first)
        workflows.cancel(run)
        drain()
        assert status(run) == "cancelled"


@pytest.mark.parametrize("compensate", [None, "ok"])
def test_two_results_that_are_set_before_a_worker_looks_both_count(compensate):
    sending = step("pause", config={"timeout": "1d"}, compensate=compensate)
    run = begin({"x": sending, "y": sending})
    advance("1d")
    workflows.set_result(run, "x", "first")
    set_result(run, "y", "second")
    assert (node(run, "x")["result"], node(run, "y")["result"]) == ("first", "second")
    assert (status(run), sorted(written(run))) == ("success", ["x", "y"])


def test_a_result_that_is_set_just_before_a_cancel_is_compensated():
    run = begin({"pay": step("fail", compensate="undo")})
    workflows.set_result(run, "pay", "Cheque 17")
    workflows.cancel(run)
    drain()
    assert (status(run), written(run)) == ("cancelled", ["undo pay"])


def test_a_step_set_by_hand_is_not_forced_by_what_is_redone_above_it():
    pay = step(named(lambda ctx: Pause("settled")), after="quote", redo=True, compensate="undo")
    run = begin({"quote": quote(1, 2), "pay": pay})
    send(run, "settled", error="Bounced")
    set_result(run, "pay", "Cheque 17")
    assert (node(run, "pay")["result"], written(run)) == ("Cheque 17", ["undo pay"])


@pytest.mark.parametrize("repair", [retry, set_result])
def test_a_run_that_a_later_one_has_replaced_is_not_reopened(repair, claim):
    old = submit(claim, {"pay": step(in_turn(Fail("The bank is down"), None))})
    new = workflows.start("flow", subject=claim)
    drain()
    with pytest.raises(Conflict, match="later run"):
        repair(old, "pay")
    assert (status(old), status(new)) == ("failed", "success")


def test_a_retry_after_an_edit_asks_again_if_the_payment_was_undone(claim, max_):
    run = submit(claim, {"boss": approval(), "pay": step("pause", after="boss", compensate="undo")})
    say_yes(max_)
    send(run, "settled", error="Bounced")
    edit(10_000)
    retry(run, "pay")
    assert (asked(max_), written(run)) == (["boss"], ["pay", "undo pay"])
