"""Large results, and many large runs at once."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

import workflows
from tests.engine.rewinds.support import adding, named, submit
from tests.site.models import Claim
from tests.support.runs import approval, approve, begin, define, event, node, status, step
from workflows import Pause
from workflows.db import queries
from workflows.engine.execution import store
from workflows.engine.execution.claims import Room
from workflows.engine.execution.runner import Runner
from workflows.graph import limits
from workflows.models import LargeValue, NodeRecord, Run
from workflows.testing import drain

pytestmark = pytest.mark.django_db

LARGE = "é" * 10_000


def reads_of_large_values(work):
    with CaptureQueriesContext(connection) as seen:
        work()
    texts = [each["sql"] for each in seen]
    return sum(text.startswith("SELECT") and "workflows_largevalue" in text for text in texts)


@pytest.mark.parametrize(("reads", "expected"), [(False, 0), (True, 1)])
def test_a_large_result_is_loaded_only_if_it_is_read(max_, reads, expected):
    last = named(lambda ctx: reads and ctx.results["each"] == [LARGE] * 3)
    each = step(named(lambda ctx: LARGE), for_each="[1, 2, 3]")
    run = begin({"each": each, "gate": approval(after="each"), "last": step(last, after="gate")})
    assert reads_of_large_values(lambda: approve(run, "gate", max_)) == expected
    assert (node(run, "last")["result"], node(run, "each")["result"]) == (reads, [LARGE] * 3)
    assert set(NodeRecord.objects.filter(name="each[0]").values_list("result")) == {(LARGE,)}


def test_an_async_handler_reads_large_values_in_a_test_too():
    async def pausing(ctx):
        if not ctx.event:
            return Pause("go", state=LARGE)
        return [ctx.state, ctx.event.data, ctx.results["first"]] == [LARGE] * 3

    run = begin({"first": event("first"), "work": step(named(pausing), after="first")})
    for name in ("first", "go"):
        workflows.send_event(name, LARGE, run=run)
        drain()
    assert node(run, "work")["result"] is True


def test_a_run_over_its_limit_starts_no_more_steps_and_can_be_undone(monkeypatch):
    monkeypatch.setattr(limits, "RUN_BYTES", 50_000)
    undone = []
    undo = named(lambda ctx: undone.append(ctx.result))
    each = step(named(lambda ctx: LARGE), for_each="input.all", max_parallel=1, compensate=undo)
    run = begin({"each": each}, {"all": list(range(20))})
    assert "over the limit" in workflows.describe(run)["reason"]
    workflows.cancel(run)
    drain()
    assert (status(run), undone) == ("cancelled", [LARGE] * 4)
    Run.objects.all().delete()
    assert not LargeValue.objects.exists()


def test_a_run_that_does_not_fit_in_memory_is_blocked_alone(monkeypatch):
    define({"work": step()})
    huge, *others = workflows.start_many("flow", [{}] * 4)
    read_runs = queries.read_runs

    def read_or_fail(since):
        if huge.pk in since:
            raise MemoryError
        return read_runs(since)

    monkeypatch.setattr(queries, "read_runs", read_or_fail)
    drain()
    assert [status(run) for run in (huge, *others)] == ["blocked", *["success"] * 3]


def test_many_large_runs_are_each_read_once(monkeypatch):
    define({"each": step(for_each="input.all", max_parallel=1)})
    runs = workflows.start_many("flow", [{"all": list(range(80))}] * 8)
    worker, read_runs, rows = Runner(), queries.read_runs, []

    def counting(since):
        found = read_runs(since)
        rows.extend(record for _run, records, _waits in found for record in records)
        return found

    monkeypatch.setattr(queries, "read_runs", counting)
    monkeypatch.setattr(store, "_KEPT_FOR", 1)  # however slow this machine is
    while claims := worker.plan(claim=True).claims:
        worker._call_all(claims)
        worker.cycle.seconds.clear()  # as if they were slow, so that the runs take turns
        if NodeRecord.objects.count() < 8 * 55:
            rows.clear()
    assert ({status(run) for run in runs}, rows) == ({"success"}, [])


def test_a_running_step_reads_the_results_that_it_was_claimed_with(max_):
    nodes = {
        "gate": approval(),
        "pay": step(after="gate", redo=False),
        "go": event(),
        "edit": step(adding(1), after="go", redo=False),
    }
    run, worker = submit(Claim.objects.create(amount=1), nodes), Runner()
    workflows.approve(workflows.inbox(max_).get(), user=max_)
    [paying] = worker.plan(claim=True).claims
    worker.room = lambda: Room(running=[paying])
    workflows.send_event("go", run=run)
    worker.work()
    assert workflows.inbox(max_).count() == 1  # so the yes is gone from the run
    assert paying.context.results["gate"]["decisions"][0]["person"] == "max"


def test_a_worker_that_remembers_a_run_starts_the_items_that_another_has_left(monkeypatch, max_):
    monkeypatch.setattr("workflows.engine.execution.store._LARGE", 0)
    monkeypatch.setattr("workflows.engine.core.family.MOST_ITEMS", 1)
    define({"go": event("go"), "each": approval(after="go", for_each="[1, 2, 3]")})
    run = workflows.start("flow")
    first, second = Runner(), Runner()
    first.work()
    workflows.send_event("go", run=run)
    second.plan(claim=True)
    first.work()
    assert workflows.inbox(max_).count() == 3


def test_a_long_list_is_started_over_several_transactions(monkeypatch):
    monkeypatch.setattr("workflows.engine.core.family.MOST_ITEMS", 3)
    define({"only": step()}, "inner")
    define({"each": {"type": "workflow", "workflow": "inner", "for_each": "input.all"}})
    run = workflows.start("flow", {"all": list(range(10))})
    runner = Runner()
    runner.unstarted.extend(runner.plan(claim=True).claims)
    assert Run.objects.filter(parent=run).count() == 3
    runner.work()
    assert (status(run), Run.objects.filter(parent=run).count()) == ("success", 10)
