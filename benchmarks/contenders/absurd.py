"""Absurd runs a task's steps in turn, and its approval is a bare event that anyone may send."""

import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import psycopg
from absurd_sdk import Absurd

from benchmarks import scratch, work
from benchmarks.contenders import Contender


class OnAbsurd(Contender):
    def __init__(self, url: str, stack: ExitStack) -> None:
        control = Path(sys.executable).with_name("absurdctl")
        subprocess.run([control, "init", "-d", url], check=True, stdout=subprocess.DEVNULL)
        self.client = Absurd(url)
        self.client.create_queue()
        self.database = stack.enter_context(psycopg.connect(url, autocommit=True))
        self.url, self.workers = url, stack.enter_context(ExitStack())
        self._start_workers("batches")

    def prepare_for_calls(self) -> None:
        self._start_workers("threads")
        warm_up = [self.start("calls", 0) for _ in range(10)]
        scratch.until(lambda: all(map(self.result, warm_up)), 0.02)

    def _start_workers(self, tuning: str) -> None:
        self.workers.close()
        for _ in range(2):
            self.workers.enter_context(scratch.process("-m", __name__, self.url, tuning))

    def start(self, workflow: str, number: int) -> Any:
        return self.client.spawn(workflow, number, queue="default")["task_id"], number

    def approve(self, handle: Any) -> None:
        self.client.emit_event(f"yes to {handle[1]}", True)

    def paused(self) -> int:
        return self._count("sleeping")

    def finished(self) -> int:
        return self._count("completed")

    def result(self, handle: Any) -> Any:
        return self.client.fetch_task_result(handle[0]).result

    def _count(self, state: str) -> int:
        query = "SELECT count(*) FROM absurd.t_default WHERE state = %s AND task_name <> 'branch'"
        return int(self.database.execute(query, [state]).fetchall()[0][0])


def serve(url: str, tuning: str) -> None:
    app = Absurd(url)

    def approval(number: int, ctx: Any) -> Any:
        prepared = ctx.step("prepare", partial(work.prepare, number))
        both = [
            ctx.step(each.__name__, partial(each, prepared)) for each in (work.enrich, work.extract)
        ]
        ctx.await_event(f"yes to {number}")
        return ctx.step("publish", partial(work.publish, *both))

    def chain(size: int, ctx: Any) -> int:
        total = 0
        for index in range(size):
            total = ctx.step(f"step {index}", partial(work.count, total))
        return total

    def calls(number: int, ctx: Any) -> int:
        for index in range(3):
            number = ctx.step(f"call {index}", partial(work.call, number))
        return number

    def branch(name: str, ctx: Any) -> None:
        ctx.emit_event(name, work.count())

    def fanout(size: int, ctx: Any) -> int:
        names = [f"{ctx.task_id} {index}" for index in range(size)]
        ctx.step("first", lambda: len([app.spawn("branch", n, idempotency_key=n) for n in names]))
        return work.count(*map(ctx.await_event, names))

    for task in (approval, chain, calls, branch, fanout):
        app.register_task(task.__name__)(task)
    options = {"batches": {"batch_size": 10}, "threads": {"concurrency": 200}}[tuning]
    app.start_worker(poll_interval=0.02, **options)  # tuned: its defaults are slower


if __name__ == "__main__":
    serve(*sys.argv[1:])
