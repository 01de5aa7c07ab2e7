"""How a cluster behaves with steps that write, steps that are slow, and nothing to do."""

import time
from statistics import median

import psutil

import workflows
from benchmarks import site
from benchmarks.scratch import seconds, until
from workflows.models import NodeRecord, Run


def measure(url: str) -> dict[str, float]:
    for name in ("write", "sleep"):
        site.publish(name, {"only": {"handler": name}})
    site.publish("items", {"each": {"handler": "ok", "for_each": "input.items"}})
    site.publish("waiting", {"only": {"type": "event", "event": "never"}})
    figures = {}
    for workers in (1, 2, 4, 8):
        with site.cluster(workers):
            rate = 50 * workers / _time("sleep", [{"seconds": 0.05}] * 50 * workers)
            figures[f"50 ms steps on {workers} workers, steps/s"] = rate
    site.publish("calls", site.calls(3, "call"))
    with site.cluster(threads=250):
        figures["calls on 250 threads a worker, steps/s"] = 3000 / _time("calls", [{}] * 1000)
    with site.cluster() as cluster:
        figures["steps that write through the ORM, steps/s"] = 1000 / _time("write", [{}] * 1000)
        figures["a quick step behind a slow one, worst ms"] = (
            max(_held_up() for _ in range(5)) * 1000
        )
        for steps in range(10_000, 100_001, 10_000):
            _time("items", [{"items": [0] * 100}] * 100)
            if steps in (20_000, 100_000):
                figures[f"largest process after {steps:,} steps, MB"] = _memory(cluster)
        threads = _threads(cluster)
        for _ in range(10):
            workflows.start_many("waiting", [{}] * 1000)
        until(lambda: Run.objects.filter(status="paused").count() == 10_000, 0.1)
        time.sleep(2)
        figures["largest process with 10,000 runs paused, MB"] = _memory(cluster)
        figures["threads added by them"] = _threads(cluster) - threads
        figures["idle cluster, % of a core"] = median(_cpu(cluster, 5) for _ in range(3))
    return figures


def _time(workflow: str, inputs: list[dict[str, object]]) -> float:
    return seconds(lambda: site.finish(*workflows.start_many(workflow, inputs)))


def _held_up() -> float:
    """A handler known to be quick turns slow in the middle of a shared claim."""
    _time("sleep", [{}] * 200)
    inputs: list[dict[str, object]] = [{"seconds": 1 if index == 10 else 0} for index in range(20)]
    runs = workflows.start_many("sleep", inputs)
    site.finish(*runs)
    quick = NodeRecord.objects.filter(run__in=runs[:10] + runs[11:]).latest("ended_at")
    return (quick.ended_at - runs[0].created_at).total_seconds()


def _all(cluster: psutil.Process) -> list[psutil.Process]:
    return [cluster, *cluster.children(recursive=True)]


def _memory(cluster: psutil.Process) -> float:
    return max(each.memory_info().rss for each in _all(cluster)) / 2**20


def _threads(cluster: psutil.Process) -> int:
    return sum(each.num_threads() for each in _all(cluster))


def _cpu(cluster: psutil.Process, span: float) -> float:
    before = sum(sum(each.cpu_times()[:2]) for each in _all(cluster))
    time.sleep(span)
    return (sum(sum(each.cpu_times()[:2]) for each in _all(cluster)) - before) / span * 100
