import asyncio
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from django.db import IntegrityError

import workflows
from tests.site.models import Entry
from tests.support.runs import approval, approve, begin, define, node, status, step, written
from workflows import Fail, handler
from workflows.authoring import registry
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


def test_a_step_sees_its_input_requester_and_only_the_results_upstream(calls, ana):
    run = begin(
        {
            "a": step(config={"result": {"id": 1}}),
            "b": step(config={"result": {"id": 2}}),
            "aside": step(),
            "waived": step(after="a", when=False),
            "join": step("spy", after=["waived", "b"], config={"x": 1}),
        },
        {"n": 1},
        user=ana,
    )
    [ctx] = calls
    assert dict(ctx.results) == {"a": {"id": 1}, "b": {"id": 2}, "waived": None}
    assert (ctx.input, ctx.config, ctx.requester) == ({"n": 1}, {"x": 1}, ana)
    assert (ctx.run_id, ctx.node, ctx.attempt) == (run.id, "join", 1)
    assert [ctx.event, ctx.state, ctx.item, ctx.subject, ctx.feedback, ctx.outcome] == [None] * 6


def test_a_step_changes_only_its_own_copies(calls):
    @handler("meddle")
    def meddle(ctx):
        ctx.input["lines"].clear()
        ctx.results["a"].clear()

    nodes = {"a": step(config={"result": [1]}), "b": step("meddle", after="a")}
    begin({**nodes, "c": step("spy", after="b")}, {"lines": [1]})
    assert (calls[0].input, calls[0].results["a"]) == ({"lines": [1]}, [1])


def test_decimals_dates_and_uuids_keep_their_type_between_steps(calls, max_):
    result = [Decimal("0.10"), date(2030, 1, 2), datetime(2030, 1, 2, tzinfo=UTC), UUID(int=1)]
    handler("typed")(lambda ctx: result)
    run = begin({"a": step("typed"), "boss": approval(after="a"), "b": step("spy", after="boss")})
    approve(run, "boss", max_)
    assert calls[0].results["a"] == result
    assert node(run, "a")["result"][:2] == ["0.10", "2030-01-02"]


def test_retries_back_off_and_only_the_last_attempts_writes_remain():
    run = begin({"pay": step("fail", config={"times": 3}, retries=3, retry_delay="100s")})
    for attempts, longest in ((1, 100), (2, 200), (3, 400)):
        advance(longest * 0.7)
        assert (status(run), node(run, "pay")["attempts"]) == ("running", attempts)
        assert written(run) == []
        advance(longest * 0.3)
    assert (status(run), node(run, "pay")["error"], written(run)) == ("success", None, ["pay"])


def test_the_last_failure_keeps_its_type_message_and_traceback():
    run = begin({"pay": step("fail", retries=1, retry_delay=0)})
    assert (status(run), node(run, "pay")["attempts"]) == ("failed", 2)
    assert node(run, "pay")["error"] == "RuntimeError: it broke"
    assert "in fail" in run.nodes.get(name="pay").traceback


def test_fail_is_not_retried():
    run = begin({"pay": step("fail", config={"final": True}, retries=5, retry_delay=0)})
    assert (node(run, "pay")["attempts"], node(run, "pay")["error"]) == (1, "it broke")


def test_a_step_that_is_not_atomic_keeps_the_writes_of_a_failed_attempt():
    assert written(begin({"pay": step("fail", atomic=False)})) == ["pay"]


def test_an_async_handler_may_use_the_orm_and_its_requester(ana):
    @handler("later")
    async def later(ctx):
        await asyncio.sleep(0)
        await Entry.objects.acreate(run=ctx.run_id, node=ctx.node)
        if ctx.attempt == 1:
            raise OSError("try again")
        return ctx.requester.username

    run = begin({"pay": step("later", retries=1, retry_delay=0)}, user=ana)
    assert (node(run, "pay")["result"], written(run)) == ("ana", ["pay", "pay"])


def test_the_idempotency_key_changes_only_once_the_step_was_undone(calls):
    @handler("flaky")
    def flaky(ctx):
        calls.append(ctx)
        raise OSError

    nodes = {"book": step("spy", compensate="ok")}
    nodes["pay"] = step("flaky", after="book", retries=1, retry_delay=0)
    run, other = begin(nodes), begin(nodes)
    workflows.retry(run, "pay")
    drain()

    def keys(run, name):
        return [ctx.idempotency_key for ctx in calls if (ctx.run_id, ctx.node) == (run.id, name)]

    assert keys(run, "pay") == keys(run, "pay")[:1] * 4
    assert len({*keys(run, "book"), *keys(run, "pay"), *keys(other, "pay")}) == 4


def circular():
    (loop := []).append(loop)
    return loop


@pytest.mark.parametrize(
    "make", [object, set, circular, lambda: "\0", lambda: "\ud800", lambda: float("nan")]
)
def test_a_result_that_cannot_be_stored_fails_that_step_alone(make):
    @handler("odd")
    def odd(ctx):
        Entry.objects.create(run=ctx.run_id, node=ctx.node)
        return {"value": make()}

    run = begin({"odd": step("odd", retries=3), "fine": step("write")})
    assert (status(run), written(run)) == ("failed", ["fine"])
    assert node(run, "odd")["error"].startswith("The result ")


@pytest.mark.parametrize("kind", [RuntimeError, Fail, SystemExit])
def test_an_errors_text_is_cleaned(kind, caplog):
    caplog.set_level("ERROR", "workflows.handlers")  # xdist cannot pass a lone surrogate on

    @handler("odd")
    def odd(ctx):
        raise kind("a\0b\ud800")

    assert node(begin({"odd": step("odd")}), "odd")["error"].endswith("a\ufffdb\ufffd")


def test_a_database_error_rolls_back_nothing_but_its_own_step(max_):
    @handler("clash")
    def clash(ctx):
        Entry.objects.create(pk=Entry.objects.get().pk)

    run = begin(
        {"boss": approval(), "a": step("write", after="boss"), "b": step("clash", after="a")}
    )
    approve(run, "boss", max_)
    kinds = [entry.kind for entry in run.history.all()]
    assert kinds[2:] == ["approved", "node_success", "node_success", "node_failed", "run_failed"]
    assert written(run) == ["a"]
    assert "IntegrityError" in node(run, "b")["error"]


def test_a_step_that_swallows_a_database_error_does_not_succeed_without_its_writes():
    @handler("careless")
    def careless(ctx):
        entry = Entry.objects.create(run=ctx.run_id)
        with pytest.raises(IntegrityError):
            Entry.objects.create(pk=entry.pk)

    run = begin({"pay": step("careless")})
    assert (status(run), written(run)) == ("failed", [])


def test_a_missing_handler_blocks_the_run_until_a_worker_has_it():
    define({"pay": step()})
    run, ok = workflows.start("flow"), registry.handlers.pop("ok")
    drain()
    assert status(run) == "blocked"
    assert 'has the handler "ok"' in workflows.describe(run)["reason"]
    registry.handlers["ok"] = ok
    advance("1m")
    assert status(run) == "success"


def test_drain_can_let_a_handlers_exception_out():
    define({"pay": step("fail")})
    run = workflows.start("flow")
    with pytest.raises(RuntimeError, match="it broke"):
        drain(raise_errors=True)
    assert status(run) == "failed"
