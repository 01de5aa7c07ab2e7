"""DBOS with async workflows, its quickest form. Its approval is a bare message."""

import asyncio
import sys
import threading
from contextlib import ExitStack, suppress
from typing import Any

import psycopg
from dbos import DBOS, DBOSClient

from benchmarks import scratch, work
from benchmarks.contenders import Contender


class OnDbos(Contender):
    def __init__(self, url: str, stack: ExitStack) -> None:
        self.database = stack.enter_context(psycopg.connect(url, autocommit=True))
        stack.enter_context(scratch.process("-m", __name__, url))
        scratch.until(self._is_serving)
        self.client = DBOSClient(system_database_url=url)
        stack.callback(self.client.destroy)

    def start(self, workflow: str, number: int) -> Any:
        return self.client.enqueue({"queue_name": "work", "workflow_name": workflow}, number)

    def approve(self, handle: Any) -> None:
        self.client.send(handle.workflow_id, True, "yes")

    def paused(self) -> int:  # waiting for a message is recorded as a sleep
        return self._count("operation_outputs WHERE function_name = 'DBOS.sleep'") - self.finished()

    def finished(self) -> int:
        return self._count("workflow_status WHERE status = 'SUCCESS'")

    def result(self, handle: Any) -> Any:
        return handle.get_result()

    def _count(self, rows: str) -> int:
        return int(self.database.execute(f"SELECT count(*) FROM dbos.{rows}").fetchall()[0][0])

    def _is_serving(self) -> bool:
        with suppress(psycopg.ProgrammingError):
            return bool(self._count("queues WHERE name = 'work'"))
        return False


def serve(url: str) -> None:
    @DBOS.step()
    async def step(name: str, *values: int) -> Any:
        return getattr(work, name)(*values)

    @DBOS.workflow(name="approval")
    async def approval(number: int) -> Any:
        prepared = await step("prepare", number)
        both = await asyncio.gather(step("enrich", prepared), step("extract", prepared))
        await DBOS.recv_async("yes", 86_400)
        return await step("publish", *both)

    @DBOS.workflow(name="chain")
    async def chain(size: int) -> int:
        total = 0
        for _ in range(size):
            total = await step("count", total)
        return total

    @DBOS.step()
    async def call(number: int) -> int:
        return await work.call_async(number)

    @DBOS.workflow(name="calls")
    async def calls(number: int) -> int:
        for _ in range(3):
            number = await call(number)
        return number

    @DBOS.workflow(name="fanout")
    async def fanout(size: int) -> Any:
        await step("count")
        return await step("count", *await asyncio.gather(*(step("count") for _ in range(size))))

    quiet = {"log_level": "ERROR", "enable_otlp": False, "max_executor_threads": 8}
    DBOS(config={"name": "benchmarks", "system_database_url": url, **quiet})
    DBOS.launch()
    DBOS.register_queue("work", polling_interval_sec=0.02)
    threading.Event().wait()


if __name__ == "__main__":
    serve(sys.argv[1])
