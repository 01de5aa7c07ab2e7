"""Sub-workflows that repeat, and lists that keep going."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

import workflows
from tests.engine.rewinds.support import (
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
    define,
    event,
    node,
    reject,
    send,
    status,
    statuses,
    step,
)
from workflows import (
    Conflict,
    Fail,
    inbox,
)
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


COUNTING = {"n": "1 if previous == null else previous.count + 1"}


def counting(nodes=None, **options):
    define({"count": step(named(lambda ctx: ctx.input["n"]), **options), **(nodes or {})}, "inner")


def test_reaching_the_limit_fails_the_node():
    counting()
    run = begin({"loop": child(input=COUNTING, repeat_until="result.count > 3", max_repeats=3)})
    assert (status(run), len(node(run, "loop")["items"])) == ("failed", 3)
    assert "after 3 turns" in node(run, "loop")["error"]


def test_a_turn_that_ends_badly_ends_the_loop(max_):
    counting({"ask": approval()})
    run = begin({"loop": child(input=COUNTING, repeat_until="false"), "pay": step(after="loop")})
    say_yes(max_)
    workflows.reject(inbox(max_).get(), user=max_)
    drain()
    assert (status(run), node(run, "pay")["attempts"]) == ("rejected", 0)


def test_a_new_round_leaves_out_the_turns_that_were_refused(max_):
    undone = []
    counting(
        {
            "ask": approval(after="count", tolerate="rejected"),
            "no": step(after="ask:rejected", redo=False),
        },
        redo=True,
        compensate=named(lambda ctx: undone.append(ctx.result)),
    )
    loop = child(input=COUNTING, repeat_until="'no' not in result")
    run = submit(Claim.objects.create(amount=1), {"loop": loop, "end": event(after="loop")})
    workflows.reject(inbox(max_).get(), user=max_)
    say_yes(max_)

    edit(2)

    assert (undone, [each.run.parent_node for each in inbox(max_)]) == ([2], ["loop[1]"])
    say_yes(max_)
    send(run)
    assert status(run) == "success"


@pytest.mark.parametrize("when", ["true", "input.n == 1", "input.n == 2"])
@pytest.mark.parametrize("cause", ["edit", "send back"])
def test_every_level_of_a_chain_is_asked_again(cause, when, max_, fin):
    counting({"ask": approval(when=when)}, redo=False)
    run = submit(Claim.objects.create(amount=1), {
        "quote": step(in_turn(100, 10_000), redo=True),
        "loop": child(after="quote", input=COUNTING, repeat_until="result.count == 2"),
        "last": approval("user:fin", after="loop", send_back_to="quote"),
    })  # fmt: skip
    levels = [max_] * (2 if when == "true" else 1)
    say_yes(*levels)

    edit(2) if cause == "edit" else workflows.send_back(inbox(fin).get(), user=fin, comment="No")

    assert asked(fin) == []
    say_yes(*levels, fin)
    assert status(run) == "success"


@pytest.mark.parametrize(("answer", "ending"), [("approve", "success"), ("reject", "rejected")])
def test_a_chain_that_is_changed_midway_starts_from_its_first_level(answer, ending, max_):
    counting({"ask": approval()}, redo=False)
    loop = child(input=COUNTING, repeat_until="result.count == 2")
    run = submit(Claim.objects.create(amount=1), {"loop": loop})
    say_yes(max_)

    edit(2)

    assert inbox(max_).get().run.parent_node == "loop[0]"
    getattr(workflows, answer)(inbox(max_).get(), user=max_)
    drain()
    if answer == "approve":
        assert inbox(max_).get().run.parent_node == "loop[1]"
        say_yes(max_)
    assert status(run) == ending


@pytest.mark.parametrize(("when", "turn"), [("true", "loop[1]"), ("input.n == 1", "loop[0]")])
def test_a_rejected_draft_is_history_unless_one_of_its_yeses_is_kept(when, turn, max_, fin):
    counting({
        "first": approval(when=when),
        "second": approval("user:fin", after="first", tolerate="rejected"),
        "fix": step(after="second:rejected", redo=False),
    }, redo=False)  # fmt: skip
    loop = child(input=COUNTING, repeat_until="'fix' not in result")
    submit(Claim.objects.create(amount=1), {"loop": loop})
    say_yes(max_)
    workflows.reject(inbox(fin).get(), user=fin)
    drain()
    edit(2)
    assert inbox(max_).get().run.parent_node == turn


def test_a_level_counts_if_a_deputy_signed_it(max_, fin):
    lead = approval(timeout="1h", tolerate="timed_out")
    counting({"lead": lead, "deputy": approval("user:fin", after="lead:timed_out")}, redo=False)
    loop = child(input=COUNTING, repeat_until="result.count == 2")
    submit(Claim.objects.create(amount=1), {"loop": loop})
    advance("1h")
    say_yes(fin)
    edit(2)
    assert inbox(max_).get().run.parent_node == "loop[0]"


def test_a_level_counts_if_its_sub_workflow_was_waived(max_):
    define({"ask": approval()}, "sign")
    counting({"sign": child("sign", when="input.amount > 1")}, redo=False)
    loop = child(input={**COUNTING, "amount": "subject.amount"}, repeat_until="result.count == 2")
    submit(Claim.objects.create(amount=1), {"loop": loop, "end": event(after="loop")})
    edit(2)
    assert inbox(max_).get().run.parent.parent_node == "loop[0]"


def test_a_retry_does_again_the_turns_that_were_undone_and_asks_nobody_twice(max_):
    log = []
    work = step(named(lambda ctx: log.append(ctx.input["n"])), after="ask")
    work["compensate"] = named(lambda ctx: log.append(-ctx.input["n"]))
    counting({"ask": approval(), "work": work})
    loop = child(input=COUNTING, repeat_until="result.count == 2")
    run = begin({"loop": loop, "ship": step(in_turn(Fail("No van"), None), after="loop")})
    say_yes(max_, max_)

    retry(run, "ship")

    assert (status(run), log) == ("success", [1, 2, -2, -1, 1, 2])


def test_it_may_then_be_over_sooner():
    define({"poll": step(in_turn(False, True, True), compensate="ok")}, "inner")
    ship = step(in_turn(Fail("No van"), None), after="loop")
    run = begin({"loop": child(repeat_until="result.poll"), "ship": ship})
    retry(run, "ship")
    assert (status(run), node(run, "loop")["result"]) == ("success", [{"poll": True}])


def test_its_turns_cost_the_same_however_many_came_before():
    counting()

    def queries(turns):
        define({"loop": child(input=COUNTING, repeat_until=f"result.count == {turns}")})
        workflows.start("flow")
        with CaptureQueriesContext(connection) as seen:
            drain()
        return len(seen)

    assert queries(100) < 11 * queries(10)


def test_a_list_that_keeps_going_takes_the_worst_ending_and_has_every_result(max_):
    review = approval(
        for_each="[1, 2, 3]", keep_going=True, max_parallel=1, timeout="1h", tolerate="timed_out"
    )
    seen = named(lambda ctx: [bool(each) for each in ctx.results["review"]])
    run = begin({"review": review, "after": step(seen, after="review:timed_out")})
    advance("1h")
    say_yes(max_, max_)
    assert (statuses(run)["review"], node(run, "after")["result"]) == (
        "timed_out",
        [False, True, True],
    )


def test_its_yeses_are_asked_again_on_a_new_basis_and_its_rejections_stand(max_):
    run = begin({
        "quote": step(in_turn(100, 900), compensate="ok"),
        "review": approval(after="quote", for_each="[1, 2]", keep_going=True, tolerate="rejected"),
        "act": step(in_turn(Fail("Closed"), None), after="review:rejected"),
    })  # fmt: skip
    reject(run, "review[0]", max_)
    say_yes(max_)
    retry(run, "act")
    assert (asked(max_), node(run, "act")["attempts"]) == (["review[1]"], 1)


def test_cancelling_one_child_fails_only_that_item(max_):
    define({"ask": approval()}, "deep")
    define({"deep": child("deep")}, "inner")
    run = begin({"each": child(for_each="[1, 2]", keep_going=True)})
    workflows.cancel(inbox(max_).get(run__parent__parent_node="each[0]").run)
    say_yes(max_)
    assert [item["status"] for item in node(run, "each")["items"]] == ["failed", "success"]
    assert status(run) == "failed"

    retry(run, "each")

    assert (status(run), asked(max_)) == ("failed", [])
    with pytest.raises(Conflict, match="cancelled cannot be reopened"):
        workflows.retry(run, "each[0]")
