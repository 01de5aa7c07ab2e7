import pytest

import workflows
from tests.site.workflows import write
from tests.support.runs import (
    approval,
    approve,
    begin,
    define,
    event,
    node,
    person,
    reject,
    status,
    statuses,
    step,
    wait,
    written,
)
from workflows import Conflict, InvalidInput, NotAllowed, NotFound, handler
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db

ACTIONS = {
    "cancel_run": lambda run, user: workflows.cancel(run, user=user, reason="Why"),
    "retry_run": lambda run, user: workflows.retry(run, "x", user=user, reason="Why"),
    "set_result": lambda run, user: workflows.set_result(run, "x", 1, user=user, reason="Why"),
    "comment_run": lambda run, user: workflows.comment(run, "Why", user=user),
    "reassign_approval": lambda run, user: workflows.reassign(
        wait(run, "boss"), "user:max", user=user, reason="Why"
    ),
}


@pytest.mark.parametrize("permission", ACTIONS)
def test_each_action_needs_its_own_permission_and_is_recorded(permission, max_):
    run = begin({"boss": approval(), "x": step("fail")})
    others = person("other", perms=[*ACTIONS.keys() - {permission}, "view_run"], is_staff=True)
    for refused in (others, person("gone", perms=[permission], is_active=False)):
        with pytest.raises(NotAllowed, match=permission):
            ACTIONS[permission](run, refused)
    ACTIONS[permission](run, person("olga", perms=[permission]))
    assert [(each.actor_name, each.text) for each in run.history.exclude(actor=None)] == [
        ("olga", "Why")
    ]


def test_the_requester_and_the_approvers_may_comment(ana, max_):
    run = begin({"boss": approval()}, user=ana)
    names = [workflows.comment(run, "Hello", user=user).actor_name for user in (ana, max_)]
    assert names == ["ana", "max"]
    for text in ("", "\0", None):
        with pytest.raises(InvalidInput):
            workflows.comment(run, text, user=ana)


def test_cancelling_closes_the_waits_at_once(ana, max_):
    run = begin({"boss": approval(), "pay": step("write", after="boss")}, user=ana)
    request = wait(run, "boss")
    workflows.cancel(run, user=ana)
    with pytest.raises(Conflict, match="ana has cancelled"):
        workflows.approve(request, user=max_)
    drain()
    workflows.cancel(run)
    assert (status(run), written(run)) == ("cancelled", [])
    assert run.history.filter(kind="cancelled").count() == 1


def test_a_run_that_is_cancelled_before_a_worker_sees_it_starts_nothing():
    define({"pay": step("write")}, on_end="write")
    run = workflows.cancel(workflows.start("flow"))
    drain()
    assert (status(run), written(run)) == ("cancelled", ["on_end"])


def test_a_last_step_that_finishes_after_a_cancel_is_undone():
    handler("late")(lambda ctx: workflows.cancel(ctx.run_id) and write(ctx))
    run = begin({"pay": step("late", atomic=False, compensate="undo")})
    assert (status(run), written(run)) == ("cancelled", ["pay", "undo pay"])


def test_a_run_that_has_ended_cannot_be_cancelled():
    with pytest.raises(Conflict, match="already ended"):
        workflows.cancel(begin({"pay": step()}))


def test_a_retry_redoes_what_was_skipped_or_undone_and_asks_nobody_again(max_):
    handler("book")(lambda ctx: write(ctx) and "the same result")
    nodes = {
        "note": step("write"),
        "book": step("book", after="note", compensate="undo"),
        "boss": approval(after="book"),
        "pay": step("fail", after="boss", config={"times": 1}),
        "ship": step("write", after="pay"),
    }
    run = begin(nodes, on_end="write")
    approve(run, "boss", max_)
    assert written(run) == ["note", "book", "undo book", "on_end"]
    workflows.retry(run, "pay")
    with pytest.raises(Conflict, match="already being retried"):
        workflows.retry(run, "pay")
    drain()
    assert written(run)[4:] == ["book", "pay", "ship", "on_end"]
    assert (status(run), run.waits.count()) == ("success", 1)


@pytest.mark.parametrize("name", ["legal", "x"])
def test_a_retry_reopens_every_request_that_timed_out_or_was_cancelled(name, max_):
    nodes = {"legal": approval(timeout="1h"), "finance": approval(timeout="1h")}
    run = begin({**nodes, "boss": approval(), "x": step("fail", config={"times": 1})})
    advance("1h")
    workflows.retry(run, name)
    drain()
    assert {each.node for each in workflows.inbox(max_)} == {"legal", "finance", "boss"}
    assert node(run, "x")["status"] == ("success" if name == "x" else "failed")


@pytest.mark.parametrize("name", ["boss", "x", "pay"])
def test_nothing_reopens_a_rejection(name, max_):
    run = begin({"boss": approval(), "x": step("fail"), "pay": step(after="boss")})
    reject(run, "boss", max_)
    with pytest.raises(Conflict):
        workflows.retry(run, name)
    with pytest.raises((Conflict, NotAllowed)):
        workflows.set_result(run, name, 1)


def test_a_retry_names_what_it_cannot_reopen(max_):
    run = begin({"card": step("fail", tolerate="failed"), "boss": approval(), "done": step()})
    with pytest.raises(NotFound, match='Did you mean "card"'):
        workflows.retry(run, "cart")
    with pytest.raises(Conflict, match="tolerated"):
        workflows.retry(run, "card")
    with pytest.raises(Conflict, match='"done" is success'):
        workflows.retry(run, "done")


@pytest.mark.parametrize("stuck", [step("fail"), step("pause"), event()])
def test_a_result_set_by_hand_reaches_the_dependents(stuck, calls):
    run = begin({"x": stuck, "next": step("spy", after="x")})
    workflows.set_result(run, "x", {"id": 7})
    drain()
    assert (calls[0].results["x"], status(run)) == ({"id": 7}, "success")
    assert node(run, "x").get("outcome") == stuck.get("event")
    assert not run.waits.open().exists()


@pytest.mark.parametrize("later", [0, "1h"])
def test_no_result_decides_an_approval_or_skips_ahead_of_one(later, max_):
    run = begin({"boss": approval(timeout="1h"), "pay": step(after="boss")})
    advance(later)
    before = statuses(run)
    with pytest.raises(NotAllowed):
        workflows.set_result(run, "boss", {})
    with pytest.raises(Conflict):
        workflows.set_result(run, "pay", {})
    drain()
    assert statuses(run) == before
