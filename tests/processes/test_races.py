"""A race goes on with its first nodes to succeed, and withdraws the rest."""

from datetime import timedelta

import pytest

import workflows
from tests.engine.rewinds.support import (
    adding,
    asked,
    edit,
    in_turn,
    named,
    retry,
    say_yes,
    submit,
)
from tests.site.models import Claim
from tests.support.runs import (
    approval,
    begin,
    child,
    complete,
    define,
    event,
    node,
    race,
    reject,
    send,
    status,
    statuses,
    step,
    task,
    timer,
    wait,
)
from workflows import (
    Conflict,
    DefinitionError,
    Fail,
    Pause,
    clock,
)
from workflows.engine.execution.runner import Runner
from workflows.testing import advance

pytestmark = pytest.mark.django_db


@pytest.fixture
def log():
    return []


@pytest.fixture
def noting(log):
    def make(answer=None, **options):
        undo = named(lambda ctx: log.append(f"undo {ctx.node}"))
        return step(named(lambda ctx: log.append(ctx.node) or answer), compensate=undo, **options)

    return make


def against_the_clock(**options):
    return {
        "ask": approval(**options),
        "clock": timer("4h"),
        "first": race("ask", "clock"),
        "pay": step(after="first:ask"),
        "tell": step(after="first:clock"),
    }


def test_a_lane_that_loses_is_undone_last_step_first(log, noting):
    run = begin({
        "shared": noting(),
        "reserve": noting(after="shared"),
        "order": noting(Pause("never"), after="reserve"),
        "other": event(after="shared"),
        "first": race("order", "other"),
        "next": noting(after="first"),
    })  # fmt: skip
    send(run)
    assert log == ["shared", "reserve", "order", "undo order", "undo reserve", "next"]
    assert (status(run), statuses(run)["reserve"], statuses(run)["order"]) == (
        "success",
        "skipped",
        "skipped",
    )


def test_a_losing_step_that_has_started_finishes_and_is_compensated(log, noting):
    define(
        {
            "slow": noting(),
            "other": event(),
            "first": race("slow", "other"),
            "next": step(after="first"),
        }
    )
    run, runner = workflows.start("flow"), Runner()
    [slow] = runner.plan(claim=True).claims
    send(run)
    assert (status(run), statuses(run)["next"], log) == ("running", "success", [])

    runner._call_all([slow])
    runner.work()

    assert (status(run), log) == ("success", ["slow", "undo slow"])


def test_a_losing_child_is_cancelled_and_undone(log, noting, max_):
    define({"hold": noting(), "ask": approval(after="hold")}, "inner")
    nodes = {**against_the_clock(), "ask": child()}
    run = begin(nodes)
    advance("4h")
    assert (status(run), log, asked(max_)) == ("success", ["hold", "undo hold"], [])


def test_a_waiver_does_not_win(max_):
    run = begin(against_the_clock(when="false"))
    assert status(run) == "paused"
    advance("4h")
    assert (statuses(run)["pay"], statuses(run)["tell"]) == ("skipped", "success")


@pytest.mark.parametrize(
    ("options", "ending"), [({}, "rejected"), ({"tolerate": "rejected"}, "paused")]
)
def test_a_rejection_stops_the_run_unless_it_is_tolerated(options, ending, max_):
    run = begin(against_the_clock(**options))
    reject(run, "ask", max_)
    assert status(run) == ending


@pytest.mark.parametrize("name", ["first", "a"])
def test_other_bad_endings_matter_only_once_too_few_can_win(name):
    run = begin({
        "a": step(in_turn(Fail("Down"), None)),
        "b": event("b", timeout="1h"),
        "c": event("c"),
        "first": race("a", "b", "c", need=2),
        "next": step(after="first"),
    })  # fmt: skip
    assert status(run) == "paused"
    advance("1h")
    assert (status(run), node(run, "first")["error"]) == ("failed", "a: Down")

    retry(run, name)
    send(run, "c")

    assert (status(run), node(run, "first")["result"]) == ("success", ["a", "c"])


@pytest.mark.parametrize(("hours", "winner"), [(3, "ask"), (5, "clock")])
@pytest.mark.parametrize("by_event", [False, True])
def test_a_late_worker_goes_by_when_things_happened(hours, winner, by_event, max_):
    run = begin({**against_the_clock(), **({"ask": event()} if by_event else {})})
    clock.offset += timedelta(hours=hours)
    if by_event:
        workflows.send_event("go", run=run)
    else:
        workflows.approve(wait(run, "ask"), user=max_)
    advance("1d")
    assert node(run, "first")["outcome"] == winner


def test_losers_stay_withdrawn_while_the_winner_stands(max_, cleo):
    run = begin({
        "a": task(),
        "b": task("user:max"),
        "first": race("a", "b"),
        "ship": step(in_turn(Fail("No van"), None), after="first"),
        "hold": step(compensate="ok"),
    })  # fmt: skip
    complete(run, "a", cleo)
    retry(run, "ship")
    assert (status(run), run.waits.filter(node="b").count()) == ("success", 1)


def test_they_do_through_a_new_round_too(max_, cleo):
    run = submit(Claim.objects.create(amount=1), {
        "b": task("user:max", redo=False),
        "a": task(redo=False),
        "first": race("b", "a"),
        "ask": approval(after="first"),
    })  # fmt: skip
    complete(run, "a", cleo)
    edit(2)
    assert (asked(max_), run.waits.filter(node="b").count()) == (["ask"], 1)


def test_a_round_that_asks_the_winner_again_runs_the_race_again(max_):
    run = submit(
        Claim.objects.create(amount=1), {**against_the_clock(), "pay": event(after="first:ask")}
    )
    say_yes(max_)
    edit(2)
    assert (asked(max_), statuses(run)["clock"]) == (["ask"], "paused")
    advance("4h")
    assert (status(run), node(run, "first")["outcome"]) == ("success", "clock")


def test_a_payment_that_won_once_is_not_replaced_by_a_rival(log):
    pay = named(lambda ctx: log.append(ctx.node))
    run = begin({
        "hold": step(in_turn(None, Pause("never")), compensate="ok"),
        "card": step(pay, after="hold"),
        "wait": timer("1h"),
        "bank": step(pay, after="wait"),
        "first": race("card", "bank"),
        "ship": step(in_turn(Fail("No van"), None), after="first"),
    })  # fmt: skip
    retry(run, "ship")
    advance("2h")
    assert log == ["card"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pay": step(after="first")}, "name the winner that this follows"),
        ({"pay": step(after="first:success")}, "name the winner that this follows"),
        ({"tell": step()}, 'Add a node after "first:clock"'),
        (
            {"boss": approval(), "ask": step(after="boss"), "tell": step()},
            "each winner needs an edge",
        ),
        ({"ask": child(), "tell": step()}, "each winner needs an edge"),
        (
            {
                "boss": approval(),
                "ask": approval(after="boss"),
                "clock": timer("1h", after="boss"),
                "tell": step(),
            },
            "each winner needs an edge",
        ),
        ({"other": step(after="ask")}, 'Put it after "first:ask"'),
        ({"first": race("ask", "clock", when="true")}, "a race follows only"),
        ({"first": race("ask", "clock", need=3)}, "only 2 nodes"),
    ],
)
def test_it_is_no_way_round_an_approval(changes, message):
    define({"ask": approval()}, "inner")
    with pytest.raises(DefinitionError, match=message):
        define({**against_the_clock(), **changes})


def test_either_of_two_approvals_will_do(max_, fin):
    nodes = {"a": approval(), "b": approval("group:Finance"), "first": race("a", "b")}
    run = begin({**nodes, "pay": step(after="first")})
    say_yes(fin)
    assert (status(run), asked(max_)) == ("success", [])


def ordering(**lane):
    return {
        **lane,
        "dropped": event("drop"),
        "first": race("order", "dropped"),
        "pay": step(after="first:order"),
        "tell": step(after="first:dropped"),
    }


@pytest.mark.parametrize(
    "lane",
    [
        {"legal": approval(timeout="1d")},
        {"legal": approval("from:input.absent")},
        {"risk": step("fail"), "legal": approval(after="risk")},
    ],
)
def test_a_bad_ending_breaks_a_merge_within_its_lane(lane, fin):
    order = step(merge=["legal", "finance"])
    run = begin(ordering(**lane, finance=approval("user:fin"), order=order))
    say_yes(fin)
    advance("2d")
    assert (status(run), statuses(run)["order"]) == ("paused", "skipped")
    send(run, "drop")
    assert (status(run), statuses(run)["pay"]) == ("success", "skipped")


def test_a_broken_lane_breaks_nothing_outside_the_race():
    run = begin({
        **ordering(risk=step("fail"), order=step(after="risk")),
        "alarm": step(after="order:failed"),
        "close": step(merge=["tell", "alarm"]),
    })  # fmt: skip
    send(run, "drop")
    assert (status(run), statuses(run)["close"]) == ("success", "success")


def test_retrying_a_race_leaves_a_failure_that_was_made_up_for(log):
    run = begin({
        "card": step(in_turn(Fail("Down")), tolerate="failed"),
        "bank": step(named(lambda ctx: log.append("bank")), after="card:failed"),
        "settled": event(merge=["card", "bank"], timeout="1h"),
        "other": event("other", timeout="1h"),
        "first": race("settled", "other"),
    })  # fmt: skip
    advance("2h")
    assert status(run) == "timed_out"
    retry(run, "first")
    send(run)
    assert (status(run), node(run, "card")["attempts"], log) == ("success", 1, ["bank"])


def test_a_run_is_not_sent_back_to_a_loser(max_, cleo):
    run = begin({
        "a": task(redo=True),
        "b": timer("1h"),
        "first": race("a", "b"),
        "ask": approval(after="first", send_back_to="a"),
    })  # fmt: skip
    advance("2h")
    with pytest.raises(Conflict, match='"a" was left out'):
        workflows.send_back(wait(run, "ask"), user=max_, comment="Why?")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ({"b": approval(), "first": race("a", "b", tolerate="failed")}, "without a yes"),
        ({"x": approval(when="false"), "b": step(after="x")}, "name the winner"),
        ({"b": child("optional")}, "name the winner"),
        ({"x": approval(tolerate="rejected"), "b": approval(after="x")}, "no edge handles it"),
        (
            {
                "boss": approval(),
                "a": approval(after="boss"),
                "b": timer("1h", after="boss"),
                "c": approval(),
                "first": race("a", "b", "c"),
            },
            "name the winner",
        ),
    ],
)
def test_subtler_ways_round_are_refused(nodes, message):
    define({"ask": approval(when="false")}, "optional")
    with pytest.raises(DefinitionError, match=message):
        define({"a": approval(), "first": race("a", "b"), "pay": step(after="first"), **nodes})


@pytest.mark.parametrize(
    "nodes",
    [
        {"b": child()},
        {"x": approval(), "y": approval(), "b": race("x", "y")},
        {
            "lead": approval(timeout="1d", tolerate="timed_out"),
            "deputy": approval(after="lead:timed_out"),
            "grant": step(merge=["lead", "deputy"]),
            "a": timer("4h", after="grant"),
            "b": event(after="grant"),
        },
    ],
)
def test_contenders_that_need_as_much_of_a_yes_need_no_named_winner(nodes):
    define({"ask": approval()}, "inner")
    version = define(
        {"a": approval(), "first": race("a", "b"), "pay": step(after="first"), **nodes}
    )
    assert version.number == 1


def test_a_notice_does_not_rescue_a_race_that_everybody_rejected(max_):
    ask = approval(tolerate="rejected")
    notices = {f"tell {name}": step(after=f"{name}:rejected") for name in "ab"}
    run = begin({"a": ask, "b": ask, "first": race("a", "b"), **notices})
    for name in "ab":
        reject(run, name, max_)
    assert status(run) == "rejected"


def test_a_lane_can_be_retried_while_its_race_is_open():
    run = begin(ordering(risk=step(in_turn(Fail("Down"), None)), order=step(after="risk")))
    retry(run, "risk")
    assert (status(run), statuses(run)["pay"]) == ("success", "success")


@pytest.mark.parametrize("hours", ["3h", "4h"])
@pytest.mark.parametrize("by_a_step", [False, True])
def test_the_time_to_object_begins_again_for_other_values(by_a_step, hours, max_):
    nodes = {**against_the_clock(), "tell": event("told", after="first:clock")}
    nodes |= {"go": event(), "add": step(adding(9999), after="go", redo=False)}
    run = submit(Claim.objects.create(amount=1), nodes)
    advance(hours)
    send(run) if by_a_step else edit(10_000)
    advance("3h")
    assert (asked(max_), statuses(run)["clock"]) == (["ask"], "paused")
