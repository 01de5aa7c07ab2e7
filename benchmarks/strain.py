"""Loads under which one run, or one key, could slow all the others. Most come in two sizes."""

import time
from statistics import median

import psutil
from django.contrib.auth.models import User

import workflows
from benchmarks import site
from benchmarks.scratch import seconds, until
from workflows.models import NodeRecord, Run, RunMessage, Wait


def measure(url: str) -> dict[str, float]:
    figures = {}
    with site.cluster():
        for runs in (8, 80):
            figures[f"{runs} runs of 2,000 items, one at a time, ms a step"] = _taking_turns(runs)
        for events in (5_000, 50_000):
            figures[f"an event behind {events:,} with its key, ms"] = _event_behind(events)
        for items in (200, 2_000, 10_000):
            figures[f"{items:,} sub-workflows, ms each"] = _children(items)
        for kind, handler in {"quick": "ok", "async": "call_async"}.items():
            name = f"an approval beside 10,000 {kind} items, worst ms"
            figures[name] = _approval_beside({"handler": handler})
        name = "an approval beside 10,000 sub-workflows, worst ms"
        figures[name] = _approval_beside({"type": "workflow", "workflow": "inner"})
    with site.cluster() as cluster:
        for items in (400, 580):
            figures[f"{items} results of 0.9 MB, largest process in MB"] = _large(items, cluster)
    return figures


def _each(node: dict[str, object]) -> site.Nodes:
    return {"each": {**node, "for_each": "input.items"}}


def _taking_turns(runs: int) -> float:
    site.publish("turns", _each({"handler": "ok", "max_parallel": 1}))
    inputs = [{"items": [0] * 2000}] * runs
    return seconds(lambda: site.finish(*workflows.start_many("turns", inputs))) / runs / 2


def _event_behind(events: int) -> float:
    """From starting a run that waits for the key, with one more event, until it has ended."""
    site.publish("paid", {"paid": {"type": "event", "event": "paid", "key": "input.key"}})
    for _ in range(events):
        workflows.send_event("paid", key=events)
    until(lambda: not RunMessage.objects.exists())

    def once() -> None:
        workflows.send_event("paid", key=events)
        run = workflows.start("paid", {"key": events})
        until(Run.objects.filter(pk=run.pk, status="success").exists, 0.001)

    return median(seconds(once) for _ in range(21)) * 1000


def _children(items: int) -> float:
    site.publish("inner", {"only": {"handler": "ok"}})
    site.publish("outer", _each({"type": "workflow", "workflow": "inner"}))

    def run() -> None:
        parent = workflows.start("outer", {"items": [0] * items})
        until(Run.objects.filter(pk=parent.pk, status="success").exists, 0.01)

    return seconds(run) / items * 1000


def _approval_beside(node: dict[str, object]) -> float:
    """From a yes until the next step has ended, again and again while the large run lasts."""
    approver = User.objects.get_or_create(username="approver")[0]
    review = {"type": "approval", "approvers": "user:approver"}
    site.publish("small", {"review": review, "next": {"handler": "ok", "after": "review"}})
    site.publish("large", _each(node))
    workflows.start_many("small", [{}] * 200)
    requests = Wait.objects.open().filter(run__workflow="small")
    until(lambda: requests.count() >= 200)
    large, delays = workflows.start("large", {"items": [0] * 10_000}), []
    for request in list(requests):
        began = time.perf_counter()
        workflows.approve(request, user=approver)
        until(Run.objects.filter(pk=request.run_id, status="success").exists, 0.005)
        delays.append(time.perf_counter() - began)
        if not Run.objects.live().filter(pk=large.pk).exists():
            break
        time.sleep(0.1)
    until(Run.objects.filter(pk=large.pk, status="success").exists, 0.05)
    return max(delays) * 1000


def _large(items: int, cluster: psutil.Process) -> float:
    """The run pauses after its items, and is then loaded again to go on."""
    waits = {"go": {"type": "event", "event": "go", "after": "each"}}
    site.publish("heavy", {**_each({"handler": "large"}), **waits})
    run, sizes = workflows.start("heavy", {"items": [0] * items}), []
    workflows.send_event("go", run=run)

    def has_ended() -> bool:
        sizes.extend(each.memory_info().rss for each in cluster.children(recursive=True))
        return NodeRecord.objects.filter(run=run, name="go", status="success").exists()

    until(has_ended, 0.02)
    return max(sizes) / 2**20
