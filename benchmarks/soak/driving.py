"""The workflow, and the outside world that takes each of its runs to a chosen end."""

import random
import time
from argparse import Namespace
from typing import Any
from uuid import UUID

import workflows
from benchmarks.soak.killing import Killer
from tests.support.runs import approval, define, event, node, person, step
from tests.support.workers import reaches
from workflows.models import HistoryEntry, Run, Wait

# Each step writes a row in its transaction. Some then sleep, so that kills land before the commit.
NODES = {
    "reserve": step("write", compensate="undo"),
    "check": step("write", after="reserve", config={"seconds": 0.002}),
    "ask": approval(after="reserve"),
    "papers": event("papers", after="reserve", key="input.key"),
    "pay": step("pause", after=["ask", "check"], compensate="undo"),
    "ship": step("write", after=["pay", "papers"], config={"seconds": 0.002}),
}
FATES = {"success": 8, "rejected": 1, "cancelled": 1}
MOST_LIVE = 500
LIMIT = 6  # of the async step

Fates = dict[UUID, str]  # the status with which each run should end


def drive(options: Namespace, killer: Killer) -> tuple[Fates, float]:
    """Play the requesters, the approver and the other systems. Returns each run's intended end,
    and the longest time for which runs were live but no worker recorded anything."""
    chance, manager = random.Random(options.seed), person("max", "Managers")
    define({**NODES, "call": _limited(options, after="reserve")}, on_end="write")
    fates: Fates = {}
    answered: set[UUID] = set()
    began = moved_at = time.monotonic()
    latest, stall = None, 0.0
    while time.monotonic() - began < options.timeout:
        live = Run.objects.filter(ended_at=None).count()
        if not live and len(fates) == options.runs:
            break
        # Runs are let in as kills happen, so that every kill meets work in progress.
        allowed = options.runs * (killer.kills.total() + 1) // (options.kills + 1)
        for _ in range(min(allowed - len(fates), MOST_LIVE - live, 25)):
            key = f"order {len(fates)}"
            if chance.random() < 0.5:  # before its wait
                workflows.send_event("papers", key=key, id=key)
            run = workflows.start("flow", {"key": key})
            [fates[run.pk]] = chance.choices(list(FATES), list(FATES.values()))
        if len(fates) >= allowed:
            killer.wanted = min(killer.kills.total() + 1, options.kills)
        for wait in Wait.objects.open():
            if wait.pk not in answered:
                answered.add(wait.pk)
                answer(wait, fates[wait.run_id], manager)
        newest = HistoryEntry.objects.filter(kind="node_success").values_list("id").last()
        if newest != latest or not live:
            latest, moved_at = newest, time.monotonic()
        stall = max(stall, time.monotonic() - moved_at)
        time.sleep(0.05)
    return fates, stall


def places_left(options: Namespace) -> int:
    """Once all is over: how many of the limited step can run at once."""
    define({"call": _limited(options)})
    runs = workflows.start_many("flow", [{"seconds": 3}] * LIMIT)
    for run in runs:
        reaches(run, "success", timeout=60)
    return len({node(run, "call")["result"] for run in runs})


def _limited(options: Namespace, **edges: str) -> Any:
    return step("use_a_desk", concurrency=LIMIT, config={"desks": options.desks}, **edges)


def answer(wait: Wait, fate: str, manager: Any) -> None:
    if wait.node == "ask":
        (workflows.reject if fate == "rejected" else workflows.approve)(wait, user=manager)
    elif wait.node == "papers":  # for half of the runs, a repeat of the early one
        workflows.send_event("papers", key=wait.key, id=wait.key)
    elif fate == "cancelled":
        workflows.cancel(wait.run_id)
    else:
        workflows.send_event("settled", run=wait.run_id)
