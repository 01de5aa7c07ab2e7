"""Time, events and large graphs on real worker processes."""

import time
from collections import Counter
from random import Random

import pytest

import workflows
from tests.site.models import Entry
from tests.support.runs import begin, define, event, step, written
from tests.support.workers import eventually, reaches
from workflows.models import Event, NodeRecord, Run

pytestmark = pytest.mark.slow

TIMER = {"rest": {"type": "timer", "delay": "2s"}, "pay": step("write", after="rest")}


def test_a_timer_fires_on_time_or_as_soon_as_a_worker_starts(cluster):
    overdue = begin(TIMER)
    time.sleep(2)
    cluster()
    reaches(overdue, "success")

    lateness = []
    for _ in range(3):  # the best of three, since the machine may be busy
        run = workflows.start("flow")
        reaches(run, "success")
        wait = run.waits.get()
        lateness.append((wait.closed_at - wait.deadline).total_seconds())
    assert 0 <= min(lateness) < 0.5


@pytest.mark.only_on("postgresql")
def test_events_sent_as_their_waits_open_are_each_used_once(cluster):
    define({"paid": event(key="input.order")})
    cluster()
    reaches(workflows.start("flow"), "failed")
    orders = {}
    for first in range(0, 1000, 5):
        batch = [{"order": order} for order in range(first, first + 5)]
        for run in workflows.start_many("flow", batch):
            orders[run.id] = run.input["order"]
            workflows.send_event("go", orders[run.id], key=orders[run.id])
    eventually(lambda: not Run.objects.live().exists(), 90)
    assert dict(NodeRecord.objects.filter(status="success").values_list("run", "result")) == orders
    assert Event.objects.exclude(used_at=None).count() == 1000


def run_on_workers(cluster, parents):
    define({name: step("write", after=after) for name, after in parents.items()})
    run = workflows.start("flow")
    cluster()
    reaches(run, "success", 150)
    assert Counter(written(run)) == Counter(parents.keys())
    order = dict(Entry.objects.values_list("node", "id"))
    assert all(order[parent] < order[name] for name in parents for parent in parents[name])
    return run


def test_every_node_of_a_large_graph_runs_once_and_after_its_parents(cluster):
    rng, parents = Random(1), {}
    for index in range(300):
        count = min(len(parents), rng.choice([0, 1, 1, 2, 3, 60]))
        parents[f"stage.{index}"] = rng.sample(sorted(parents), count)
    run_on_workers(cluster, parents)
