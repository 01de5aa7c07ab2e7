from datetime import timedelta
from decimal import Decimal

import pytest

import workflows
from tests.site.models import Claim
from tests.support.runs import approve, node, reject, send, status, statuses
from workflows import Conflict, DefinitionError, Pause, Workflow
from workflows.authoring.checking import check
from workflows.testing import drain

pytestmark = pytest.mark.django_db


def started(flow, *args, **options):
    run = workflows.start(flow.name, *args, **options)
    drain(raise_errors=True)
    return run


def test_the_builder_writes_the_same_version_as_the_document():
    flow = Workflow("all", subject={"model": Claim, "fields": ("amount",)})
    size = flow.choice("size", cases={"large": "subject.amount > 9", "small": True})
    boss = flow.approval("boss", after=size["large"], approvers="user:a", timeout=timedelta(3))
    paid = flow.event("paid", merge=[boss.success, size["small"]], event="paid")
    rest = flow.timer("rest", after=paid.timed_out, delay=60)
    flow.workflow("again", after=(rest, paid.failed), workflow=flow)
    nodes = {
        "size": {"type": "choice", "cases": {"large": "subject.amount > 9", "small": "true"}},
        "boss": {"type": "approval", "after": "size:large", "approvers": "user:a", "timeout": "3d"},
        "paid": {"type": "event", "merge": ["boss:success", "size:small"], "event": "paid"},
        "rest": {"type": "timer", "after": "paid:timed_out", "delay": "1m"},
        "again": {"type": "workflow", "after": ["rest", "paid:failed"], "workflow": "all"},
    }
    subject = {"model": "testsite.Claim", "fields": "amount"}
    assert flow.graph.digest == check({"name": "all", "subject": subject, "nodes": nodes}).digest


def test_decorated_functions_become_steps_resumes_undos_and_on_end(max_):
    flow, calls = Workflow("order", input={"amount": {"type": "decimal"}}), []

    @flow.step
    def charge(ctx):
        return Pause("settled", state=ctx.input["amount"])

    @charge.resume
    def settle(ctx):
        return ctx.state * 2

    @charge.compensate
    def refund(ctx):
        calls.append(("refund", ctx.result))

    boss = flow.approval("boss", after=charge, approvers="group:Managers")

    @flow.step(name="tell them", after=boss.rejected)
    def tell(ctx):
        calls.append(("tell", ctx.node))

    flow.on_end(lambda ctx: calls.append(("end", ctx.outcome)))
    run = started(flow, {"amount": "1.10"})
    send(run, "settled")
    reject(run, "boss", max_)
    assert calls == [("tell", "tell them"), ("refund", Decimal("2.20")), ("end", "rejected")]
    assert statuses(run) == {"charge": "success", "boss": "rejected", "tell them": "success"}


def test_a_step_is_still_a_plain_function():
    assert Workflow("flow").step(lambda ctx: ctx + 1, name="add")(1) == 2


def test_the_builder_meets_the_same_validator():
    flow = Workflow("flow")
    flow.timer("rest", delay=1)
    flow.timer("rest", delay=1, after="rets", dely=2)
    with pytest.raises(DefinitionError) as caught:
        workflows.start("flow")
    places = {problem.place for problem in caught.value.problems}
    assert places == {"nodes.rest", "nodes.rest.after", "nodes.rest.dely"}
    assert "two nodes have this name" in str(caught.value)


def test_a_step_may_have_the_longest_name():
    flow = Workflow("w" * 200)
    first = flow.step(lambda ctx: 1, name="n" * 200)
    first.compensate(lambda ctx: None)
    flow.step(lambda ctx: 2, name="n" * 199 + "m")
    flow.on_end(lambda ctx: None)
    run = started(flow)
    assert (node(run, "n" * 200)["result"], status(run)) == (1, "success")


def test_a_run_starts_on_the_version_that_this_process_defines_and_stays_on_it(max_):
    def build(quorum):
        flow = Workflow("flow")
        flow.approval("boss", approvers="group:Managers", quorum=quorum)
        return flow

    runs = [started(build(quorum)) for quorum in (1, 2, 1)]
    assert [workflows.describe(run)["version"] for run in runs] == [1, 2, 1]
    for run in runs:
        approve(run, "boss", max_)
    assert [status(run) for run in runs] == ["success", "blocked", "success"]


def test_a_document_cannot_replace_a_workflow_defined_in_code():
    flow = Workflow("flow")
    flow.timer("rest", delay=1)
    with pytest.raises(Conflict, match="defined in Python"):
        workflows.publish(flow.document)


def test_two_functions_cannot_share_a_handlers_name():
    with pytest.raises(DefinitionError, match=r"already tests\.site\.workflows\.ok"):
        workflows.handler("ok")(lambda ctx: None)
