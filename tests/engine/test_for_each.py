import pytest

import workflows
from tests.site.workflows import write
from tests.support.runs import approval, approve, begin, node, reject, status, step, written
from workflows import handler, inbox
from workflows.testing import drain

pytestmark = pytest.mark.django_db

PEOPLE = {"for_each": "['max', 'fin']"}


def test_the_result_is_in_item_order_whatever_the_order_of_ending(calls):
    handler("ask")(lambda ctx: ctx.event.data if ctx.event else workflows.Pause("go", key=ctx.item))
    run = begin({"ask": step("ask", for_each="[1, 2, 3]"), "sum": step("spy", after="ask")})
    for key in (3, 1, 2):
        workflows.send_event("go", key * 10, key=key)
        drain()
    assert calls[0].results["ask"] == node(run, "ask")["result"] == [10, 20, 30]


def test_no_more_than_max_parallel_items_are_under_way():
    run = begin({"pay": step("pause", for_each="[1, 2, 3]", max_parallel=2)})
    assert written(run) == ["pay[0]", "pay[1]"]
    workflows.send_event("settled", run=run)
    drain()
    assert written(run) == ["pay[0]", "pay[1]", "pay[2]"]


def test_one_at_a_time_is_a_chain_of_managers(max_, fin):
    run = begin({"chain": approval("from:item", title="For {item}", max_parallel=1, **PEOPLE)})
    assert (inbox(max_).get().title, inbox(fin).count()) == ("For max", 0)
    approve(run, "chain[0]", max_)
    approve(run, "chain[1]", fin)
    people = [each["decisions"][0]["person"] for each in node(run, "chain")["result"]]
    assert (status(run), people) == ("success", ["max", "fin"])


def test_one_rejection_is_the_nodes_and_closes_the_other_items(max_, fin):
    run = begin({"all": approval("from:item", **PEOPLE), "pay": step("write", after="all")})
    reject(run, "all[1]", fin)
    assert (status(run), inbox(max_).count(), written(run)) == ("rejected", 0, [])


@pytest.mark.parametrize(
    ("repeated", "items", "ending"),
    [
        (step(), [], "success"),
        (approval(), [], "failed"),
        ({"type": "workflow", "workflow": "flow"}, [], "failed"),
        *((step(), each, "failed") for each in ("text", None, {"a": 1})),
    ],
)
def test_only_a_step_may_repeat_over_nothing(repeated, items, ending):
    run = begin({"x": {**repeated, "for_each": "input.items"}}, {"items": items})
    assert status(run) == ending


@pytest.fixture
def picky():
    @handler("picky")
    def fails_once_on_two(ctx):
        if (ctx.item, ctx.attempt) == (2, 1):
            raise OSError("not this one")
        return write(ctx) and ctx.item

    return step("picky", for_each="[1, 2, 3]", max_parallel=1)


def test_a_failed_item_fails_the_node_and_a_retry_repeats_no_finished_item(picky):
    run = begin({"pay": picky})
    assert node(run, "pay")["error"] == "pay[1]: OSError: not this one"
    workflows.retry(run, "pay")
    drain()
    assert (node(run, "pay")["result"], written(run)) == ([1, 2, 3], ["pay[0]", "pay[1]", "pay[2]"])


def test_one_item_can_be_given_a_result_by_hand(picky):
    run = begin({"pay": {**picky, "hold_on_failure": True}})
    with pytest.raises(workflows.NotAllowed, match=r"as in \"pay\[0\]\""):
        workflows.set_result(run, "pay", [])
    workflows.set_result(run, "pay[1]", "by hand")
    drain()
    assert node(run, "pay")["result"] == [1, "by hand", 3]


def test_items_are_undone_last_first():
    nodes = {"pay": step("write", for_each="[1, 2]", max_parallel=1, compensate="undo")}
    run = begin({**nodes, "x": step("fail", after="pay")})
    assert written(run) == ["pay[0]", "pay[1]", "undo pay[1]", "undo pay[0]"]
