"""How many times longer ten times the work takes. Twelve is the most that we accept."""

import os
from collections.abc import Callable
from functools import cache
from statistics import median
from typing import Any

from django.contrib.auth.models import User
from django.core.management import call_command

import workflows
from benchmarks import site
from benchmarks.scratch import seconds, until
from workflows.engine.commands.definitions import validate
from workflows.graph.drawing import svg
from workflows.models import Run, Wait
from workflows.testing import drain

SIZES = (500, 5000)


def measure(url: str) -> dict[str, float]:
    cases: dict[str, Callable[[int], float]] = {
        "validating a chain": lambda size: seconds(_validation(site.chain(size))),
        "validating a fan-out": lambda size: seconds(_validation(site.fanout(size))),
        "drawing a chain": lambda size: _drawing(site.chain(size)),
        "drawing a fan-out": lambda size: _drawing(site.fanout(size)),
        "exporting runs": lambda size: _command(size, "export", "--output", os.devnull),
        "purging runs": lambda size: _command(size, *_PURGE),
    }
    figures = {name: _ratio(case) for name, case in cases.items()}
    each = {"each": {"handler": "ok", "for_each": "input.items"}}
    in_turn = {"each": {**each["each"], "max_parallel": 1}}
    _approver()
    with site.cluster():
        return figures | {
            "running a chain": _ratio(lambda size: _running(site.chain(size), size)),
            "running a fan-out": _ratio(lambda size: _running(site.fanout(size), size)),
            "running a for_each": _ratio(lambda size: _running(each, size)),
            "running a for_each, one item at a time": _ratio(lambda size: _running(in_turn, size)),
            "running a loop": _ratio(_looping),
            "approving a chain, in two rounds": _approving(SIZES[1]) / _approving(SIZES[0]),
            "a for_each, undone and redone": _ratio(lambda size: _redoing(_REDONE, 2 * size)),
            "a for_each of sub-workflows, likewise": _ratio(lambda size: _redoing(_CHILD, size)),
        }


_REDONE = {"handler": "ok", "compensate": "ok", "redo": True}
_CHILD = {"type": "workflow", "workflow": "redone", "input": {"n": "item"}}
_APPROVAL = {"type": "approval", "approvers": "user:approver", "allow_send_back": True}
_PURGE = ("purge", "--older-than", "0s", "--yes")


def _ratio(case: Callable[[int], float]) -> float:
    small, large = (median(case(size) for _ in range(3)) for size in SIZES)
    return large / small


def _validation(nodes: site.Nodes) -> Callable[[], object]:
    return lambda: validate({"name": "large", "nodes": nodes})


def _drawing(nodes: site.Nodes) -> float:
    graph = validate({"name": "large", "nodes": nodes})
    return seconds(lambda: svg(graph))


def _running(nodes: site.Nodes, size: int) -> float:
    site.publish("large", nodes)
    return seconds(lambda: site.finish(workflows.start("large", {"items": [0] * size})))


def _looping(size: int) -> float:
    site.publish("turn", {"count": {"handler": "next"}})
    turn = {"n": "0 if previous == null else previous.count"}
    until_done = {"repeat_until": f"result.count == {size}", "max_repeats": size}
    return _running(
        {"loop": {"type": "workflow", "workflow": "turn", "input": turn, **until_done}}, 0
    )


def _approving(size: int) -> float:
    after = [[], *([f"approval {index}"] for index in range(size - 1))]
    site.publish("large", {f"approval {i}": {**_APPROVAL, "after": after[i]} for i in range(size)})

    def two_rounds() -> None:
        run = workflows.start("large")
        for _ in range(size - 1):
            _decide(workflows.approve)
        _go_round(run)
        for _ in range(size):
            _decide(workflows.approve)
        _succeeds(run)

    return seconds(two_rounds)


def _redoing(node: dict[str, Any], size: int) -> float:
    site.publish("redone", {"step": _REDONE})
    nodes = {"each": {**node, "for_each": "input.items"}, "review": {**_APPROVAL, "after": "each"}}
    site.publish("large", nodes)

    def two_rounds() -> None:
        run = workflows.start("large", {"items": list(range(size))})
        _go_round(run)
        _decide(workflows.approve)
        _succeeds(run)

    return seconds(two_rounds)


def _decide(decide: Callable[..., object]) -> None:
    requests = Wait.objects.open().approvals()
    until(requests.exists, every=0.001)
    decide(requests.get(), user=_approver(), comment="Because")


def _go_round(run: Run) -> None:
    _decide(workflows.send_back)
    workflows.resubmit(run, user=None)


def _succeeds(run: Run) -> None:
    until(Run.objects.filter(pk=run.pk, status="success").exists)


@cache
def _approver() -> User:
    return User.objects.get_or_create(username="approver")[0]


def _command(runs: int, *arguments: str) -> float:
    site.publish("small", site.chain(3))
    with open(os.devnull, "w") as nowhere:
        call_command("workflows", *_PURGE, stdout=nowhere, stderr=nowhere)
        for _ in range(runs // 500):
            workflows.start_many("small", [{}] * 500)
        drain()
        return seconds(
            lambda: call_command("workflows", *arguments, stdout=nowhere, stderr=nowhere)
        )
