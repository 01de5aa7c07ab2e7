"""This product, set up as a user would have it. Import it only after ``django.setup()``."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil

import workflows
from benchmarks import scratch
from workflows.models import Run, Worker

Nodes = dict[str, dict[str, Any]]

APPROVAL: Nodes = {
    "prepare": {"handler": "prepare"},
    "enrich": {"handler": "enrich", "after": "prepare"},
    "extract": {"handler": "extract", "after": "prepare"},
    "review": {"type": "approval", "after": ["enrich", "extract"], "approvers": "group:Reviewers"},
    "publish": {"handler": "publish", "after": "review"},
}


def _counting(*parents: str) -> dict[str, Any]:
    return {"handler": "count", "after": list(parents), "config": {"of": list(parents)}}


def chain(size: int) -> Nodes:
    names = [*(f"step {index}" for index in range(size - 1)), "last"]
    return {name: _counting(*names[max(index - 1, 0) : index]) for index, name in enumerate(names)}


def calls(size: int, handler: str = "call_async") -> Nodes:
    nodes: Nodes = {"call 0": {"handler": handler}}
    for index in range(1, size):
        before = f"call {index - 1}"
        nodes[f"call {index}"] = {"handler": handler, "after": before, "config": {"of": before}}
    return nodes


def fanout(size: int) -> Nodes:
    middle = {f"step {index}": {**_counting(), "after": "first"} for index in range(size)}
    return {"first": _counting(), **middle, "last": _counting(*middle)}


def publish(name: str, nodes: Nodes) -> None:
    workflows.publish({"name": name, "nodes": nodes})


def finish(*runs: Run) -> None:
    """Wait until these runs, which are the only ones being worked on, have succeeded."""
    scratch.until(lambda: not Run.objects.filter(status__in=["queued", "running"]).exists(), 0.005)
    for run in runs[:1] + runs[-1:]:
        run.refresh_from_db()
        if run.status != "success":
            raise AssertionError(f"a run is {run.status}")


@contextmanager
def cluster(workers: int = 2, threads: int = 1) -> Iterator[psutil.Process]:
    Worker.objects.all().delete()
    command = ("-m", "django", "workflows", "--verbosity=0", "worker", f"--workers={workers}")
    with scratch.process(*command, f"--threads={threads}") as child:
        scratch.until(lambda: Worker.objects.count() == workers)
        yield psutil.Process(child.pid)
