from unittest import mock

import pytest

import workflows
from tests.site.models import Entry
from tests.support.runs import approval, begin, child, define, event, node, status, step
from tests.support.turns import work_until_idle
from workflows import Conflict, InvalidInput, NotAllowed, inbox
from workflows.authoring import registry
from workflows.engine.core import workers
from workflows.engine.core.family import MOST_CHILDREN
from workflows.engine.execution.runner import Runner
from workflows.models import Run
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


def all_written():
    return list(Entry.objects.order_by("id").values_list("node", flat=True))


@pytest.fixture
def inner(max_):
    nodes = {"book": step("write", compensate="undo"), "boss": approval(after="book", timeout="1h")}
    define({**nodes, "pay": step("write", after="boss", compensate="undo")}, "inner")
    define({"down": child()}, "middle")


def test_a_child_gets_its_input_and_requester_and_returns_its_results(calls, ana):
    define({"look": step("spy")}, "inner", input={"n": {"type": "integer"}})
    run = begin({"sub": child(for_each="['1', '2']", input={"n": "item"})}, user=ana)
    assert sorted((ctx.input["n"], ctx.requester) for ctx in calls) == [(1, ana), (2, ana)]
    assert node(run, "sub")["result"] == [{"look": "look"}] * 2


def test_input_that_the_child_refuses_fails_the_node():
    define({"look": step()}, "inner", input={"n": {"type": "integer"}})
    run = begin({"sub": child(input={"n": "'many'"})})
    assert "n: Enter a whole number" in node(run, "sub")["error"]
    assert Run.objects.count() == 1


def test_the_requester_cannot_approve_in_a_child(inner, max_):
    run = begin({"sub": child("middle")}, user=max_)
    with pytest.raises(NotAllowed, match="you submitted it"):
        workflows.approve(Run.objects.get(workflow="inner").waits.get(), user=max_)
    assert status(run) == "paused"


@pytest.mark.parametrize("ending", ["success", "rejected", "timed_out", "cancelled"])
def test_a_node_ends_as_its_child_does(ending, inner, max_):
    run = begin({"sub": child("middle"), "ship": step("write", after="sub")})
    request = inbox(max_).get()
    if ending == "cancelled":
        workflows.cancel(request.run_id)
    elif ending != "timed_out":
        (workflows.approve if ending == "success" else workflows.reject)(request, user=max_)
    advance("1h")
    assert {each.status for each in Run.objects.all()} == {ending}
    assert node(run, "sub")["status"] == ending
    assert all_written()[1:] == (["pay", "ship"] if ending == "success" else ["undo book"])


def test_cancelling_closes_the_waits_of_every_descendant_at_once(inner, max_):
    run = begin({"sub": child("middle")})
    workflows.cancel(run)
    assert not inbox(max_).exists()
    drain()
    assert [each.status for each in Run.objects.all()] == ["cancelled"] * 3


def test_a_child_starts_no_step_once_its_parent_is_cancelled(inner, max_):
    run = begin({"sub": child("middle")})
    workflows.approve(inbox(max_).get(), user=max_)
    workflows.cancel(run)
    drain()
    assert all_written() == ["book", "undo book"]


def test_a_child_starts_no_step_once_its_parent_is_rejected(inner, max_, fin):
    run = begin({"sub": child("middle"), "finance": approval("group:Finance")})
    workflows.approve(inbox(max_).get(), user=max_)
    workflows.reject(inbox(fin).get(), user=fin)
    drain()
    assert (status(run), all_written()) == ("rejected", ["book", "undo book"])


def test_a_stop_in_the_parent_cancels_the_child(inner, max_):
    run = begin({"sub": child(), "paid": event(timeout="1m")})
    advance("1m")
    assert (status(run), inbox(max_).count(), all_written()[1:]) == ("timed_out", 0, ["undo book"])


def test_the_steps_of_a_child_that_succeeded_are_undone_in_their_place(inner, max_):
    run = begin(
        {
            "first": step("write", compensate="undo"),
            "sub": child("middle", after="first"),
            "last": step("write", after="sub", compensate="undo"),
            "x": step("fail", after="last"),
        }
    )
    workflows.approve(inbox(max_).get(), user=max_)
    drain()
    assert all_written()[4:] == ["undo last", "undo pay", "undo book", "undo first"]
    assert status(run) == "failed"


def test_a_failed_child_is_retried_through_its_parent(inner, max_):
    run = begin({"sub": child()})
    advance("1h")
    with pytest.raises(Conflict, match="Retry its node in the parent run"):
        workflows.retry(node(run, "sub")["run"], "boss")
    workflows.retry(run, "sub")
    drain()
    assert (inbox(max_).count(), all_written()) == (1, ["book", "undo book", "book"])


def test_a_workflow_that_runs_itself_stops_at_ten_levels():
    run = begin({"again": child("flow")})
    assert (status(run), Run.objects.count()) == ("failed", 11)
    assert "limited to 10 levels" in node(run, "again")["error"]


def test_a_child_is_not_resubmitted_with_other_values_than_its_parent_will_use(ana, max_):
    define({"boss": approval(allow_send_back=True)}, "inner", input={"n": {"type": "decimal"}})
    run = begin({"sub": child(input={"n": "input.n"})}, {"n": 10_000}, user=ana)
    sent_back = workflows.send_back(inbox(max_).get(), user=max_, comment="Less").run_id
    with pytest.raises(InvalidInput, match="comes from its parent"):
        workflows.resubmit(sent_back, user=ana, input={"n": 10})
    workflows.resubmit(sent_back, user=ana, input={"n": "10000"})
    drain()
    workflows.approve(inbox(max_).get(), user=max_)
    drain()
    assert status(run) == "success"


@pytest.mark.parametrize("compensate", [None, "undo"])
def test_no_round_repeats_a_childs_step_that_must_not_be_redone(compensate, max_, fin):
    pay = step("write", after="boss", redo=False, compensate=compensate)
    define({"boss": approval(), "pay": pay}, "inner")
    run = begin({"sub": child(), "finance": approval("group:Finance", allow_send_back=True)})
    workflows.approve(inbox(max_).get(), user=max_)
    drain()
    workflows.send_back(inbox(fin).get(), user=fin, comment="Again")
    workflows.resubmit(run, user=None)
    drain()
    for user in (max_, fin):
        workflows.approve(inbox(user).get(), user=user)
    drain()
    assert (status(run), all_written(), Run.objects.count()) == ("success", ["pay"], 2)


def test_a_payment_in_a_grandchild_makes_it_too_late_to_send_back(max_, fin):
    define({"boss": approval(), "pay": step("write", after="boss")}, "inner")
    define({"down": child()}, "middle")
    begin({"sub": child("middle"), "finance": approval("group:Finance", allow_send_back=True)})
    workflows.approve(inbox(max_).get(), user=max_)
    Runner().plan(claim=True)
    with pytest.raises(Conflict, match='"sub / down / pay" has already started'):
        workflows.send_back(inbox(fin).get(), user=fin, comment="Again")


def test_more_children_than_one_turn_plans_leave_room_for_their_own_children():
    define({"a": step()}, "inner")
    define({"down": child()}, "middle")
    define({"sub": child("middle", for_each="input.items")})
    run = workflows.start("flow", {"items": list(range(MOST_CHILDREN + 1))})
    work_until_idle()
    assert status(run) == "success"


def test_a_childs_compensation_waits_for_the_worker_that_has_its_handler():
    undone = []
    workflows.handler("rare")(lambda ctx: undone.append(ctx.node))
    define({"book": step(compensate="rare")}, "inner")
    run = begin({"sub": child(), "wait": event(after="sub")})
    equipped = Runner()
    workers.renew({equipped.cycle.worker_id: 1})
    workflows.cancel(run)

    with mock.patch.dict(registry.handlers):
        del registry.handlers["rare"]
        work_until_idle()
    assert undone == []

    work_until_idle(equipped)
    assert (status(run), undone) == ("cancelled", ["book"])
