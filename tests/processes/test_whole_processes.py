"""Processes that need more than approvals, each from its start to its end."""

import pytest

import workflows
from tests.engine.rewinds.support import (
    named,
    say_yes,
)
from tests.support.runs import (
    approval,
    begin,
    child,
    complete,
    define,
    event,
    node,
    person,
    race,
    reject,
    send,
    status,
    step,
    task,
    timer,
    wait,
)
from workflows import (
    Conflict,
    Workflow,
    inbox,
)
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


def test_an_invoice_goes_between_its_approver_and_a_clarifying_task(ana, max_):
    review = Workflow("review")
    decide = review.approval(
        "decide",
        approvers="group:Managers",
        description="{input.answer}",
        tolerate="rejected",
    )
    review.task("clarify", assignees="from:requester", after=decide.rejected, fields={"answer": {}})
    invoice = Workflow("invoice")
    loop = invoice.workflow(
        "review",
        workflow=review,
        input={"answer": "previous.clarify.data.answer if previous != null else 'New'"},
        repeat_until="'clarify' not in result",
    )
    paid = []
    invoice.step(lambda ctx: paid.append(len(ctx.results["review"])), name="pay", after=loop)
    run = workflows.start("invoice", user=ana)

    shown = []
    for answer in ("It is for May", "And for June"):
        drain()
        shown.append(inbox(max_).get().description)
        workflows.reject(inbox(max_).get(), user=max_)
        drain()
        workflows.complete(inbox(ana).get(), user=ana, data={"answer": answer})
    drain()
    assert (paid, [*shown, inbox(max_).get().description]) == (
        [],
        ["New", "It is for May", "And for June"],
    )

    say_yes(max_)
    assert (status(run), paid) == ("success", [3])


@pytest.mark.parametrize("winner", ["expiry", "released"])
def test_access_is_revoked_after_four_hours_or_on_release(winner, max_):
    done = []
    noting = named(lambda ctx: done.append(ctx.node))
    run = begin({
        "ask": approval(),
        "grant": step(noting, after="ask", compensate=noting),
        "expiry": timer("4h", after="grant"),
        "released": event("release", after="grant"),
        "over": race("expiry", "released"),
        "revoke": step(noting, after="over"),
    })  # fmt: skip
    say_yes(max_)
    advance("3h")
    assert done == ["grant"]

    send(run, "release") if winner == "released" else advance("1h")
    advance("1d")

    assert (status(run), done, node(run, "over")["outcome"]) == (
        "success",
        ["grant", "revoke"],
        winner,
    )


def test_each_of_an_agents_fifty_calls_is_edited_and_approved(max_):
    executed = []
    propose = named(lambda ctx: f"call {ctx.input['turn']}")
    execute = named(
        lambda ctx: executed.append(ctx.results["check"]["data"]["call"]) or len(executed)
    )
    check = approval(after="propose", fields={"call": {"initial": "results.propose"}})
    define(
        {"propose": step(propose), "check": check, "execute": step(execute, after="check")}, "inner"
    )
    turn = {"turn": "0 if previous == null else previous.execute"}
    run = begin({"agent": child(input=turn, repeat_until="result.execute == 50")})

    for _ in range(50):
        request = inbox(max_).get()
        workflows.approve(request, user=max_, data={"call": request.initial["call"] + ", edited"})
        drain()

    assert (status(run), executed) == ("success", [f"call {n}, edited" for n in range(50)])


def test_a_review_of_sixty_accounts_rejects_three(max_):
    revoked = []

    def revoke(ctx):
        for account, result in zip(ctx.input["accounts"], ctx.results["review"], strict=True):
            if result["decisions"][0]["verdict"] == "rejected":
                revoked.append((account, result["data"]["why"]))

    why = {"why": {"type": "choice", "choices": ["left", "unused"]}}
    review = approval(
        for_each="input.accounts", keep_going=True, tolerate="rejected", rejection_fields=why
    )
    nodes = {"review": review, "revoke": step(named(revoke), after="review:rejected")}
    run = begin(nodes, {"accounts": list(range(60))})

    for account in (3, 20, 41):
        reject(run, f"review[{account}]", max_, data={"why": "left"})
    assert (status(run), inbox(max_).count()) == ("paused", 57)
    workflows.approve_many(inbox(max_), user=max_)
    drain()

    assert (status(run), revoked) == ("success", [(3, "left"), (20, "left"), (41, "left")])


def test_two_of_three_quotes_are_enough():
    vendors = {name: person(name) for name in "abc"}
    price = {"price": {"type": "integer"}}
    cheapest = named(
        lambda ctx: min(ctx.results[n]["data"]["price"] for n in ctx.results["enough"])
    )
    quotes = {name: task(f"user:{name}", fields=price) for name in vendors}
    run = begin({**quotes, "enough": race(*vendors, need=2), "buy": step(cheapest, after="enough")})
    third = wait(run, "b")

    complete(run, "c", vendors["c"], data={"price": 9})
    assert status(run) == "paused"
    complete(run, "a", vendors["a"], data={"price": 7})

    assert (status(run), node(run, "enough")["result"], node(run, "buy")["result"]) == (
        "success",
        ["c", "a"],
        7,
    )
    with pytest.raises(Conflict, match="no longer needed"):
        workflows.complete(third, user=vendors["b"], data={"price": 1})
