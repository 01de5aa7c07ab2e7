"""Many steps in one worker: async handlers on its loop, and plain ones on its threads."""

import os
import signal
import time

import pytest
from django.db import connection

import workflows
from tests.site.models import Claim, Entry
from tests.support.runs import approval, child, define, node, person, step
from tests.support.workers import eventually, reaches
from tests.worker.probes import PATIENT, all_end, one_step, record, roles, work_moves, writers
from workflows.models import NodeRecord, Run

pytestmark = pytest.mark.slow

LANES = {
    "async": ("side.async", {**PATIENT, "CONCURRENCY": 30}),
    "threads": ("gated", {**PATIENT, "THREADS": 30}),
}


@pytest.fixture(params=LANES)
def lane(request):
    """The name of a handler, and the options under which 30 of it run at once."""
    return LANES[request.param]


def start_many(gate, count, name="flow", **input):
    return workflows.start_many(name, [{"gate": str(gate.path), **input}] * count)


def all_succeed_uncharged(runs):
    keys = [run.pk for run in runs]
    eventually(lambda: not Run.objects.filter(id__in=keys).live().exists(), 60)
    records = NodeRecord.objects.filter(run__in=keys)
    found = set(records.values_list("status", "attempts", "failures", "deaths"))
    assert found == {("success", 1, None, None)}


def test_a_worker_runs_as_many_as_it_has_places_and_the_rest_wait(serve, gate, lane):
    handler, options = lane
    one_step(handler=handler)
    runs = start_many(gate, 45)
    serve(1, options)
    gate.reached(30)
    time.sleep(0.5)
    assert (len(gate.calls), len(set(gate.calls))) == (30, 1)
    gate.open()
    all_succeed_uncharged(runs)
    assert len(gate.calls) == 45


def test_what_one_worker_has_no_place_for_goes_to_another(serve, gate, lane):
    handler, options = lane
    define({"each": step(handler, for_each="input.items")})
    serve(2, options)
    run = gate.start(items=list(range(50)))
    gate.reached(50)
    gate.open()
    reaches(run, "success")


def test_a_full_loop_holds_up_no_plain_step(serve, gate):
    one_step(handler="side.async")
    start_many(gate, 300)
    serve(1, {"CONCURRENCY": 2})
    gate.reached(2)
    work_moves()


def test_an_async_handler_has_the_orm_and_its_whole_context(serve):
    nodes = {"large": step("large"), "work": step("side.reads", after="large")}
    define(nodes, subject={"model": Claim._meta.label, "fields": ["amount"]})
    ana, claims = person("ana"), [Claim.objects.create(amount=n) for n in range(12)]
    runs = [workflows.start("flow", user=ana, subject=claim) for claim in claims]
    serve(1, {"CONNECTIONS": 2})
    for amount, run in enumerate(runs):
        reaches(run, "success")
        expected = {"notes": "01234", "requester": "ana", "amount": amount, "large": 100_000}
        assert node(run, "work")["result"] == expected


@pytest.mark.only_on("postgresql", "mysql")
def test_an_async_handler_holds_no_connection_while_it_awaits(serve, gate):
    def connections():
        pg = "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database()"
        my = "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE()"
        with connection.cursor() as cursor:
            cursor.execute(pg if connection.vendor == "postgresql" else my)
            return cursor.fetchone()[0]

    one_step(handler="side.async")
    roles(serve(1, {"CONNECTIONS": 3}), 1)
    time.sleep(1)
    before = connections()
    start_many(gate, 80, write="early")
    gate.reached(80)
    assert before < connections() <= before + 3


def test_waiting_for_a_connection_uses_none_of_a_steps_time(serve):
    one_step(handler="side.holds_a_connection", attempt_timeout="1s")
    runs = workflows.start_many("flow", [{}] * 10)
    serve(1, {**PATIENT, "THREADS": 10, "CONNECTIONS": 1})
    all_succeed_uncharged(runs)
    assert Entry.objects.count() == 10


def about_a_claim(handler, **options):
    each = step(handler, for_each="[1, 2, 3, 4, 5, 6, 7, 8]", redo=False, **options)
    define({"each": each}, subject={"model": Claim._meta.label, "fields": ["amount"]})
    return workflows.start("flow", subject=Claim.objects.create(amount=0))


def test_nor_does_waiting_for_the_subjects_lock(serve):
    run = about_a_claim("look_slowly", attempt_timeout="1s")
    serve(1, {**PATIENT, "THREADS": 8})
    reaches(run, "success")


@pytest.mark.parametrize("threads", [1, 4])
def test_items_that_edit_their_subject_do_not_fail_each_other(serve, threads):
    roles(serve(3, {"THREADS": threads}), 3)
    for _ in range(4):
        reaches(about_a_claim("add_one"), "success")
    assert set(Claim.objects.values_list("amount", flat=True)) == {8}


def test_approved_steps_of_child_runs_all_get_their_turn_at_the_subject(serve):
    define({"work": step("write")}, "inner")
    each = child("inner", after="gate", for_each="[1, 2, 3, 4]")
    subject = {"model": Claim._meta.label, "fields": ["amount"]}
    define({"gate": approval(when="false"), "each": each}, subject=subject)
    run = workflows.start("flow", subject=Claim.objects.create(amount=0))
    serve(1, {**PATIENT, "THREADS": 4})
    reaches(run, "success")


@pytest.mark.only_on("sqlite")
def test_an_async_step_waits_for_sqlites_write_lock(serve, gate):
    one_step()
    one_step("late", "side.writes_late")
    late = workflows.start("late")
    holder = gate.start(write="early")
    serve(1, {"THREADS": 2}, TEST_DB='{"OPTIONS": {"timeout": 0.2}}')
    gate.reached()
    time.sleep(1.5)
    gate.open()
    all_succeed_uncharged([holder, late])


def test_an_atomic_step_on_a_thread_writes_once_through_a_kill(serve, gate):
    one_step()
    count = 1 if connection.vendor == "sqlite" else 8  # which has one writer
    runs = start_many(gate, count, write="early")
    serve(1, {**PATIENT, "THREADS": 8})
    os.kill(gate.reached(count), signal.SIGKILL)
    gate.open()
    all_succeed_uncharged(runs)
    assert Entry.objects.count() == count


def test_what_a_thread_leaves_on_its_connection_reaches_no_other_step(serve):
    one_step("loose", atomic=False)
    one_step()
    serve(1, {"THREADS": 2, "CONNECTIONS": 1})
    for name in ("loose", "flow"):
        reaches(workflows.start(name, {"how": "leave a transaction open"}), "failed")
    run = workflows.start("flow")
    reaches(run, "success")
    assert len(writers(run)) == 1


@pytest.mark.parametrize(
    ("lane", "misdeed"),
    [
        ("async", {"how": "sleep"}),
        ("async", {"how": "stick in C"}),
        ("async", {"in thread": "sleep"}),
        ("threads", {"how": "sleep", "write": "never"}),
    ],
)
def test_a_stuck_step_ends_with_its_process_and_its_neighbours_run_again(
    serve, gate, lane, misdeed
):
    handler, options = LANES[lane]
    one_step(handler=handler)
    one_step("stuck", handler, attempt_timeout="1s")
    neighbours = start_many(gate, 2, write="never")
    serve(1, options)
    first = gate.reached(2)
    stuck = workflows.start("stuck", misdeed)
    assert gate.reached(3) != first
    gate.open()
    reaches(stuck, "failed")
    assert "attempt_timeout" in record(stuck).error
    all_succeed_uncharged(neighbours)


def test_a_step_that_is_held_up_by_a_blocked_loop_does_not_time_out(serve):
    one_step(handler="side.async", attempt_timeout="1s")
    one_step("blocker", "side.async")
    runs = workflows.start_many("flow", [{"seconds": 0.3}] * 3)
    runs.append(workflows.start("blocker", {"how": "block briefly", "seconds": 0.1}))
    serve(1, PATIENT)
    all_succeed_uncharged(runs)


def test_a_handler_that_blocks_the_loop_for_a_lease_is_run_again_alone(serve, gate):
    one_step(handler="side.async")
    neighbours = start_many(gate, 3)
    serve(1, {"LEASE": "2s"})
    gate.reached(3)
    blocker = workflows.start("flow", {"how": "block for long"})
    gate.reached(6)
    reaches(blocker, "success")
    gate.open()
    all_succeed_uncharged([blocker, *neighbours])


def test_a_step_that_kills_its_worker_is_found_among_many(serve, gates, lane):
    handler, options = lane
    one_step(handler=handler)
    crowd, alone = gates(), gates()
    others = start_many(crowd, 25, write="never", seconds=0.2)
    poison = alone.start(how="die", write="never")
    serve(2, options)
    crowd.reached(25), alone.reached()
    alone.open()
    alone.reached(2)
    crowd.open()
    reaches(poison, "failed")
    assert record(poison).deaths == 3
    assert len(alone.calls) <= 8  # in crowds of 26, 13, 6 and 3 at the most, and thrice alone
    all_succeed_uncharged(others)


def test_a_slow_suspect_keeps_no_other_step_waiting(serve, gate):
    one_step(handler="side.async")
    suspect = gate.start()
    serve(1, PATIENT)
    os.kill(gate.reached(), signal.SIGKILL)
    gate.reached(2)
    work_moves()
    gate.open()
    all_succeed_uncharged([suspect])
    assert len(gate.calls) == 2


def test_a_shutdown_waits_for_all_that_are_running(serve, gate, lane):
    handler, options = lane
    one_step(handler=handler)
    runs = start_many(gate, 10, write="never")
    cluster = serve(1, options)
    gate.reached(10)
    cluster.process.terminate()
    time.sleep(0.5)
    gate.open()
    assert cluster.process.wait(30) == 0
    all_succeed_uncharged(runs)


def test_a_limit_holds_across_workers_and_a_killed_workers_places_come_free(serve, gate):
    one_step(handler="side.async", concurrency=5)
    runs = start_many(gate, 20)
    serve(3, PATIENT)
    gate.reached(5)
    work_moves()
    time.sleep(0.5)
    assert len(gate.calls) == 5
    for worker in set(gate.calls):
        os.kill(worker, signal.SIGKILL)
    gate.reached(10)
    gate.open()
    all_succeed_uncharged(runs)


def test_a_worker_that_has_grown_is_replaced_between_steps(serve):
    one_step()
    cluster = serve(1, {"MEMORY_GROWTH_MB": 50})
    _, workers, _ = roles(cluster, 1)
    runs = workflows.start_many("flow", [{"how": "leak"}] * 3)
    all_end(workers, cluster)
    all_succeed_uncharged(runs)
    work_moves()


def test_a_run_that_kills_whoever_loads_it_is_set_aside(serve):
    one_step("unloadable")
    one_step()
    runs = workflows.start_many("flow", [{}] * 10)
    bad = workflows.start("unloadable")
    runs += workflows.start_many("flow", [{}] * 10)
    serve(TEST_UNLOADABLE="1")
    reaches(bad, "blocked")
    assert "keep dying" in Run.objects.get(pk=bad.pk).reason
    for run in runs:
        reaches(run, "success")


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(
    ("how", "error"),
    [("begin in SQL", "left a transaction open"), ("begin in SQL, and fail", "nowhere")],
)
def test_a_transaction_begun_in_sql_takes_no_later_steps_writes_with_it(serve, threads, how, error):
    one_step("async", handler="side.async")
    one_step("loose", atomic=False)
    serve(1, {**PATIENT, "THREADS": threads, "CONNECTIONS": 1})
    careless = [("async", {"in thread": how})]
    if threads > 1 or connection.vendor != "mysql":  # there, the next commit ends it harmlessly
        careless.append(("loose", {"how": how}))
    for name, input in careless:
        run = workflows.start(name, input)
        reaches(run, "failed")
        assert error in node(run, "work")["error"]
        later = workflows.start("async", {"write": "early"})
        reaches(later, "success")
        assert len(writers(later)) == 1


@pytest.mark.parametrize("handler", ["side.async", "gated"])
def test_a_handlers_decimal_precision_stays_its_own(serve, handler):
    define({"round": step(handler), "work": step("side.divides", after="round")})
    serve(1, PATIENT)
    run = workflows.start("flow", {"how": "round"})
    reaches(run, "success")
    assert node(run, "work")["result"] == "1234.56"
