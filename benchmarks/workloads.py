"""Five workloads, each timed until its last run has ended, with every answer checked."""

import random
import time
from contextlib import ExitStack
from statistics import median

from django.utils.module_loading import import_string

from benchmarks.contenders import Contender
from benchmarks.scratch import seconds, until

CONTENDERS = {
    "ours": "ours.Ours",
    "ours, in bulk": "ours.OursInBulk",
    "Absurd": "absurd.OnAbsurd",
    "DBOS": "dbos.OnDbos",
}


def measure(url: str, name: str) -> dict[str, float]:
    with ExitStack() as stack:
        contender = import_string(f"benchmarks.contenders.{CONTENDERS[name]}")(url, stack)
        approval(contender, 10)  # to warm up
        figures = {"approval, runs/s": 1000 / approval(contender, 1000)}
        if "bulk" not in name:
            figures["latency p50, ms"] = median(latency(contender) for _ in range(30)) * 1000
            figures["chain, steps/s"] = 200 / shape(contender, "chain", 200, answer=200)
            figures["fan-out, steps/s"] = 500 / shape(contender, "fanout", 500, answer=501)
            contender.prepare_for_calls()
            figures["calls, steps/s"] = 3000 / calls(contender, 1000)
        return figures


def approval(contender: Contender, runs: int) -> float:
    """prepare → (enrich, extract) → approval → publish: start all, then approve all."""
    numbers, handles = range(first := contender.finished(), first + runs), []

    def start() -> None:
        handles.extend(contender.start_all(numbers))
        until(lambda: contender.paused() == runs, 0.02)

    def approve() -> None:
        contender.approve_all(handles)
        until(lambda: contender.finished() == numbers.stop, 0.02)

    taken = seconds(start)
    contender.open_inbox()
    taken += seconds(approve)
    if [contender.result(each)["total"] for each in handles] != [3 * n + 1 for n in numbers]:
        raise AssertionError("a run gave the wrong answer")
    return taken


def latency(contender: Contender) -> float:
    """On an idle system, from the call that approves until the next step runs."""
    handle = contender.start("approval", done := contender.finished())
    until(contender.paused)
    contender.open_inbox()
    time.sleep(random.uniform(0.05, 0.2))  # so as not to fall in step with anybody's polling
    began = time.time()
    contender.approve(handle)
    until(lambda: contender.finished() > done, 0.02)
    return float(contender.result(handle)["at"] - began)


def calls(contender: Contender, runs: int) -> float:
    """Each run has three steps in a row, and each step waits for another system."""
    contender.define("calls", 3)
    done, began = contender.finished(), time.perf_counter()
    handles = [contender.start("calls", number) for number in range(runs)]
    until(lambda: contender.finished() == done + runs, 0.02)
    taken = time.perf_counter() - began
    if [contender.result(each) for each in handles] != [number + 3 for number in range(runs)]:
        raise AssertionError("a run gave the wrong answer")
    return taken


def shape(contender: Contender, workflow: str, size: int, answer: int) -> float:
    contender.define(workflow, size)
    done, began = contender.finished(), time.perf_counter()
    handle = contender.start(workflow, size)
    until(lambda: contender.finished() > done)
    taken = time.perf_counter() - began
    if contender.result(handle) != answer:
        raise AssertionError("the run gave the wrong answer")
    return taken
