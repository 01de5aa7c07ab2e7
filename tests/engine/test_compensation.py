import pytest

import workflows
from tests.site.workflows import undo
from tests.support.runs import approval, begin, event, node, reject, status, step, written
from workflows import Conflict, Pause, handler
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


def undoable(**options):
    return step("write", **{"compensate": "undo", **options})


@pytest.fixture
def outage():
    """The handler "shaky" undoes a step, but raises while this list holds anything."""
    down = [True]

    @handler("shaky")
    def shaky(ctx):
        undo(ctx)
        if down:
            raise OSError("bank is down")

    return down


@pytest.mark.parametrize("ending", ["rejected", "timed_out", "cancelled", "failed"])
def test_dependents_are_undone_before_their_parents_and_on_end_runs_last(ending, max_):
    nodes = {
        "c": undoable(after=["a", "rest"]),
        "a": undoable(),
        "b": undoable(after="a"),
        "rest": step(after="b"),
        "boss": approval(after="c", timeout="1h"),
        "last": step("fail", after="boss", compensate="undo"),
    }
    run = begin(nodes, on_end="write")
    if ending == "cancelled":
        workflows.cancel(run)
    elif ending != "timed_out":
        decide = workflows.reject if ending == "rejected" else workflows.approve
        decide(workflows.inbox(max_).get(), user=max_)
    advance("1h")
    assert written(run) == ["a", "b", "c", "undo c", "undo b", "undo a", "on_end"]
    assert status(run) == ending


def test_a_run_that_succeeds_undoes_nothing(calls):
    run = begin({"a": undoable(), "b": step("fail", tolerate="failed")}, on_end="spy")
    assert (written(run), calls[0].outcome, status(run)) == (["a"], "success", "success")


def test_an_undo_is_given_the_result_or_the_paused_state(calls):
    nodes = {"a": step(config={"result": 7}, compensate="spy")}
    run = begin({**nodes, "b": step("pause", after="a", compensate="spy")})
    workflows.cancel(run)
    drain()
    seen = [(ctx.node, ctx.result, ctx.state, ctx.outcome) for ctx in calls]
    assert seen == [("b", None, {"attempt": 1}, "cancelled"), ("a", 7, None, "cancelled")]


def test_nothing_is_undone_until_the_independent_branches_have_ended(max_):
    run = begin({"a": undoable(), "b": step("fail"), "boss": approval()})
    assert (status(run), written(run)) == ("paused", ["a"])
    reject(run, "boss", max_)
    assert written(run) == ["a", "undo a"]


def test_a_failed_undo_holds_back_its_parents_blocks_the_run_and_can_be_retried(outage):
    nodes = {"a": undoable(), "b": undoable(after="a", compensate="shaky", retries=1)}
    run = begin({**nodes, "c": step("fail", after="b")})
    assert (status(run), written(run)) == ("compensating", ["a", "b"])
    advance("1s")
    assert (status(run), node(run, "b")["compensation"]["attempts"]) == ("blocked", 2)
    assert "bank is down). Still to undo: b, a." in workflows.describe(run)["reason"]
    outage.clear()
    workflows.retry(run, "b")
    drain()
    assert (status(run), written(run)) == ("failed", ["a", "b", "undo b", "undo a"])


def test_an_undo_that_was_done_by_hand_can_be_recorded(outage):
    nodes = {"a": undoable(), "b": undoable(after="a", compensate="shaky")}
    run = begin({**nodes, "c": step("fail", after="b")})
    workflows.set_result(run, "b", "refunded by phone")
    drain()
    assert (status(run), written(run)) == ("failed", ["a", "b", "undo a"])


def test_an_undo_cannot_pause():
    handler("dawdle")(lambda ctx: Pause("later"))
    run = begin({"a": undoable(compensate="dawdle"), "b": step("fail")})
    assert "Only a step can pause" in workflows.describe(run)["reason"]


def test_a_run_has_its_final_status_only_once_on_end_has_succeeded(outage):
    run = begin({"a": undoable()}, on_end="shaky")
    assert (status(run), written(run)) == ("blocked", ["a"])
    assert '"on_end" failed (OSError: bank is down)' in workflows.describe(run)["reason"]
    with pytest.raises(Conflict, match="too late to cancel"):
        workflows.cancel(run)
    outage.clear()
    workflows.retry(run, "on_end")
    drain()
    assert (status(run), written(run)) == ("success", ["a", "undo on_end"])


def test_a_held_failure_keeps_its_dependents_queued_and_undoes_nothing():
    nodes = {"a": undoable(), "b": step("fail", after="a", hold_on_failure=True)}
    run = begin({**nodes, "c": step("write", after="b")})
    advance("1d")
    assert (status(run), node(run, "c")["status"], written(run)) == ("blocked", "queued", ["a"])
    assert "Retry it, or set its result" in workflows.describe(run)["reason"]
    workflows.set_result(run, "b", 1)
    drain()
    assert (status(run), written(run)) == ("success", ["a", "c"])
    kinds = [entry.kind for entry in run.history.all()]
    assert [kind for kind in kinds if "blocked" in kind] == ["blocked", "unblocked"]


@pytest.mark.parametrize(("cancels", "ending"), [(True, "cancelled"), (False, "failed")])
def test_a_run_that_stops_holds_nothing(cancels, ending):
    nodes = {"a": undoable(), "b": step("fail", hold_on_failure=True), "c": step(after="b")}
    run = begin({**nodes, "paid": event(timeout="1h")})
    if cancels:
        workflows.cancel(run)
    advance("1h")
    assert (status(run), written(run)) == (ending, ["a", "undo a"])
