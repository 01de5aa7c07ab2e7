"""An atomic step may change the subject. Only the decisions above it cover that."""

from unittest import mock

import pytest
from django.contrib.auth.models import User

import workflows
from tests.engine.rewinds.support import (
    adding,
    asked,
    edit,
    in_turn,
    named,
    retry,
    say_yes,
    set_result,
    submit,
)
from tests.site.models import Claim
from tests.support.runs import (
    approval,
    approve,
    begin,
    child,
    define,
    event,
    node,
    reason,
    send,
    status,
    statuses,
    step,
    wait,
)
from tests.support.turns import work_until_idle
from workflows import Conflict, Fail
from workflows.engine.execution.runner import Runner
from workflows.models import Run
from workflows.testing import advance, drain

REPRICING = {"price": event(), "pay": step("pay", after=["boss", "reprice"])}


def repricing(**nodes):
    return {**REPRICING, "reprice": step(adding(9_900), after="price", redo=True), **nodes}


@pytest.mark.parametrize("boss", [approval(), approval(for_each="[1]"), child()])
def test_an_approval_on_another_branch_is_asked_again(boss, claim, paid, max_):
    define({"boss": approval()}, "inner")
    run = submit(claim, repricing(boss=boss))
    say_yes(max_)
    send(run)
    assert (paid, len(asked(max_)), workflows.describe(run)["round"]) == ([], 1, 1)
    say_yes(max_)
    assert paid == [10_000]


def test_an_open_request_is_replaced_by_one_that_shows_the_change(claim, paid, client, max_):
    run = submit(claim, repricing(boss=approval()))
    old = wait(run, "boss")
    send(run)
    with pytest.raises(Conflict, match="withdrawn"):
        workflows.approve(old, user=max_)
    client.force_login(max_)
    [change] = client.get(f"/workflows/api/approvals/{wait(run, 'boss').id}/").json()["changes"]
    assert (change["old"], change["new"]) == ("100.00", "10000.00")


def test_a_waiver_on_another_branch_is_tested_again(claim, paid, max_):
    run = submit(claim, repricing(boss=approval(when="subject.amount > 1000")))
    send(run)
    assert (paid, asked(max_)) == ([], ["boss"])


def test_a_waiver_above_the_step_stands_until_somebody_edits(claim, max_):
    nodes = {
        "boss": approval(when="subject.amount > 1000"),
        "tax": step(adding(1000), after="boss", redo=False),
        "go": event(after="tax"),
    }
    run = submit(claim, nodes)
    assert statuses(run)["boss"] == "waived"
    edit(50_000)
    assert asked(max_) == ["boss"]


def test_compensations_that_put_the_subject_back_cost_no_vote(claim, max_, fin):
    nodes = {
        "boss": approval(),
        "discount": step(adding(-10), after="boss", compensate=adding(10), redo=False),
        "finance": approval("group:Finance", after="discount"),
        "tax": step(adding(5), after="finance", compensate=adding(-5)),
        "pay": step(in_turn(Fail("The bank is down"), None), after="tax"),
    }
    run = submit(claim, nodes)
    say_yes(max_, fin)
    assert Claim.objects.get().amount == 100
    retry(run, "pay")
    assert (status(run), Claim.objects.get().amount, run.waits.count()) == ("success", 95, 2)


def test_an_edit_by_on_end_after_a_bad_outcome_is_anybodys(claim, paid, max_):
    nodes = {"boss": approval(), "goods": event(after="boss", timeout="1d")}
    run = submit(claim, {**nodes, "pay": step("pay", after="goods")}, on_end=adding(5_000))
    say_yes(max_)
    advance("1d")
    retry(run, "goods")
    send(run)
    assert (paid, asked(max_)) == ([], ["boss"])


def test_a_childs_step_may_make_the_edit(claim, paid, max_):
    define({"round up": step(named(lambda ctx: Claim.objects.update(amount=101)))}, "inner")
    run = submit(
        claim, {"boss": approval(), "sub": child(after="boss"), "x": step("pay", after="sub")}
    )
    say_yes(max_)
    assert (status(run), paid) == ("success", [101])


def test_a_stopped_run_gives_up_what_rested_on_the_old_values(claim, paid, max_):
    nodes = {
        "boss": approval(),
        "reply": event(timeout="1d"),
        "fine": step(adding(9_900), after="reply:timed_out"),
        "cheque": step("pay", after=["boss", "fine"]),
    }
    run = submit(claim, nodes)
    approve(run, "boss", max_)
    advance("1d")
    assert (status(run), paid) == ("timed_out", [])


def test_steps_that_take_each_others_work_back_are_stopped(claim):
    def flips(name):
        cases = {f"rest {n}": f"subject.amount % 3 == {n}" for n in range(3)}
        return {
            name: {"type": "choice", "cases": cases},
            f"add {name}": step(adding(10), after=name, redo=True),
        }

    run = submit(claim, {**flips("a"), **flips("b")})
    assert "gone back 100 times" in reason(run)


def test_an_edit_does_not_repeat_the_on_end_of_a_child_that_is_just_ending(claim):
    announced = []
    define({"go": event()}, "inner", on_end=named(lambda ctx: announced.append(ctx.run_id)))
    nodes = {"sub": child(), "go": event(), "cut": step(adding(-1), after="go", redo=False)}
    run = submit(claim, nodes)
    workflows.send_event("go", run=Run.objects.get(workflow="inner"))
    slow = Runner()
    slow._deliver_messages(idle=True)
    slow._call_all(slow.plan(claim=True).claims)
    assert len(announced) == 1

    send(run)
    work_until_idle(slow)

    assert (status(run), len(announced)) == ("success", 1)


def test_items_that_each_edit_the_subject_are_not_claimed_over_and_over(claim, max_):
    items = list(range(60))
    nodes = {"ok": approval(), "cut": step(adding(-1), after="ok", for_each=str(items))}
    run = submit(claim, nodes)

    with mock.patch.object(Runner, "execute", autospec=True, side_effect=Runner.execute) as execute:
        say_yes(max_)

    assert (status(run), Claim.objects.get().amount) == ("success", 40)
    assert execute.call_count < 3 * len(items)


def test_a_step_may_replace_a_listed_user_with_a_namesake(max_):
    def replace_the_manager_with_a_namesake(ctx):
        old = ctx.subject.manager
        name = old.username
        old.username = "retired"
        old.save()
        ctx.subject.manager = User.objects.create(username=name)
        ctx.subject.save()

    nodes = {"ok": approval(), "swap": step(named(replace_the_manager_with_a_namesake), after="ok")}
    claim = Claim.objects.create(amount=1, manager=max_)
    run = begin(nodes, about=claim, subject={"model": "testsite.Claim", "fields": ["manager"]})
    workflows.approve(wait(run, "ok"), user=max_)

    work_until_idle()

    assert status(run) == "success"
    assert Claim.objects.get().manager != max_


def judging(**options):
    return step(
        named(lambda ctx: "high" if ctx.subject_values["amount"] > 500 else "low"), **options
    )


@pytest.mark.parametrize("where", ["beside", "in a list", "paused"])
def test_a_step_that_read_the_subject_beside_an_edit_is_called_again(where, max_):
    def slowly(ctx):
        verdict = "high" if ctx.subject_values["amount"] > 500 else "low"
        return workflows.Pause("scored", state=verdict)

    risk, verdict = {
        "beside": (judging(redo=True), "results.risk"),
        "in a list": (judging(redo=True, for_each="[1]"), "results.risk[0]"),
        "paused": (step(named(slowly), resume=named(lambda c: c.state), redo=True), "results.risk"),
    }[where]
    run = submit(Claim.objects.create(amount=100), {
        "risk": risk,
        "review": approval(after="risk", when=f"{verdict} == 'high'"),
        "freight": event(),
        "add": step(adding(9900), after="freight", redo=False),
        "pay": step(after=["review", "add"]),
    })  # fmt: skip
    send(run)
    for _ in range(2 if where == "paused" else 0):
        send(run, "scored")
    assert (asked(max_), statuses(run)["pay"]) == (["review"], "queued")


def test_if_it_cannot_be_called_again_it_is_outdated(db):
    run = submit(Claim.objects.create(amount=10_000), {
        "gross": judging(),
        "go": event(),
        "cap": step(adding(-9900), after="go"),
        "pay": step(after=["gross", "cap"]),
    })  # fmt: skip
    send(run)
    assert '"gross" cannot be called again, but it rests on the subject' in reason(run)
    workflows.set_result(run, "gross", "low")
    drain()
    assert status(run) == "success"


@pytest.mark.parametrize(
    "option",
    [
        {"when": "subject.amount <= 500"},
        {"key": "subject.amount"},
    ],
)
def test_an_option_that_read_the_subject_beside_an_edit_is_read_again(option, db):
    run = submit(Claim.objects.create(amount=100), {
        "small": event("small", **option),
        "pay": step(after="small:success"),
        "go": event(),
        "add": step(adding(9900), after="go", redo=False),
    })  # fmt: skip
    [old] = run.waits.filter(node="small")
    send(run)
    old.refresh_from_db()
    assert (old.is_open, node(run, "pay")["attempts"]) == (False, 0)


def test_so_is_a_list(max_):
    run = submit(Claim.objects.create(amount=100), {
        "risk": step(named(lambda ctx: ctx.item > 500), for_each="[subject.amount]", redo=True),
        "review": approval(after="risk", when="any(results.risk)"),
        "go": event(),
        "add": step(adding(9900), after="go", redo=False),
    })  # fmt: skip
    send(run)
    assert asked(max_) == ["review"]


def test_an_operators_answer_reaches_the_steps_that_used_the_old_one(db):
    run = submit(Claim.objects.create(amount=100), {
        "lookup": judging(),
        "risk": step(named(lambda ctx: ctx.results["lookup"]), after="lookup", redo=True),
        "go": event(),
        "add": step(adding(9900), after="go", redo=False),
    })  # fmt: skip
    send(run)
    set_result(run, "lookup", "high")
    assert (status(run), node(run, "risk")["result"]) == ("success", "high")


@pytest.mark.parametrize("first", [judging, lambda **options: step(adding(5), **options)])
def test_a_step_is_not_outdated_by_an_edit_that_was_put_after_it(first, db):
    run = submit(Claim.objects.create(amount=100), {
        "reserve": step(compensate="ok", redo=True),
        "first": first(after="reserve"),
        "discount": step(adding(-10), after="first"),
        "pay": step(in_turn(Fail("Down"), None), after="discount"),
    })  # fmt: skip
    retry(run, "pay")
    assert status(run) == "success"


@pytest.mark.parametrize("when", ["true", "subject.amount > 500"])
@pytest.mark.parametrize("options", [{}, {"redo": False}, {"for_each": "[1]"}])
def test_a_refunded_payment_is_not_made_again_on_a_later_steps_edit(options, when, max_):
    paid = []
    pay = named(lambda ctx: paid.append(ctx.subject_values["amount"]))
    run = submit(Claim.objects.create(amount=100), {
        "review": approval(when=when),
        "pay": step(pay, after="review", compensate="ok", **options),
        "book": step(adding(9000), after="pay"),
        "ship": step(in_turn(Fail("No van"), None), after="book"),
    })  # fmt: skip
    say_yes(*[max_] * len(asked(max_)))

    retry(run, "ship")

    assert (paid, asked(max_)) == ([100], ["review"])
    say_yes(max_)
    assert (paid, status(run)) == ([100, 9100], "success")


def test_nor_is_a_step_outdated_by_an_edit_beside_it_if_it_returned_nothing(db):
    run = submit(Claim.objects.create(amount=100), {
        "quote": step(compensate="ok", redo=True),
        "pay": step(named(lambda ctx: ctx.subject_values and None), after="quote"),
        "go": event(after="quote", redo=False),
        "settle": step(adding(-100), after="go"),
        "ship": step(in_turn(Fail("No van"), None), after=["pay", "settle"]),
    })  # fmt: skip
    send(run)
    retry(run, "ship")
    assert status(run) == "success"


@pytest.mark.parametrize("failing", ["check", "pay"])
def test_a_retry_does_not_pay_what_was_added_for_the_failure(failing, max_):
    flaky = {failing: step(in_turn(Fail("Down"), None))}
    run = submit(Claim.objects.create(amount=100), {
        "review": approval(),
        "check": {**flaky.get("check", step()), "after": "review"},
        "pay": {**flaky.get("pay", step()), "after": "check"},
        "fee": step(adding(900), after=f"{failing}:failed"),
    })  # fmt: skip
    say_yes(max_)
    retry(run, failing)
    assert asked(max_) == ["review"]
    say_yes(max_)
    assert status(run) == "success"
