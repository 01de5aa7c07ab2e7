"""A worker's one event loop, on a thread of its own, and whether anything is blocking it."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from workflows.db import lending
from workflows.db.lending import Borrower

logger = logging.getLogger("workflows.worker")


class Blockage(NamedTuple):
    by: Borrower | None  # the call whose task is running
    seconds: float
    lately: float  # of those, since the last probe


class EventLoop:
    def __init__(self, threads: ThreadPoolExecutor) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(threads)
        self._loop.set_task_factory(self._make_task)
        self._owners: WeakKeyDictionary[asyncio.Task[Any], Borrower | None] = WeakKeyDictionary()
        self._tasks: set[asyncio.Task[Any]] = set()  # since the loop holds its tasks weakly
        self._asked_at = self._probed_at = 0.0
        threading.Thread(target=self._run, daemon=True).start()

    def start(self, coroutines: Mapping[Any, Coroutine[Any, Any, None]]) -> None:
        """Run each for its call."""

        def create() -> None:
            for call, coroutine in coroutines.items():
                lending.borrower.set(call)
                task = self._loop.create_task(coroutine, context=copy_context())
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)

        self.soon(create)

    def soon(self, callback: Callable[[], None]) -> None:
        self._loop.call_soon_threadsafe(callback)

    def probe(self) -> Blockage:
        """Call it at intervals. The loop is blocked if it has yet to answer the last probe."""
        now, last, asked_at = time.monotonic(), self._probed_at, self._asked_at
        self._probed_at = now
        if asked_at:
            task = asyncio.current_task(self._loop)
            return Blockage(self._owners.get(task) if task else None, now - asked_at, now - last)
        self._asked_at = now
        self.soon(self._answer)
        return Blockage(None, 0, 0)

    def _answer(self) -> None:
        self._asked_at = 0

    def _make_task(self, loop: Any, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
        task = asyncio.Task(coroutine, loop=loop, **options)
        self._owners[task] = lending.borrower.get()
        return task

    def _run(self) -> None:
        while True:
            try:
                self._loop.run_forever()
            except BaseException:  # sys.exit() in a task that a handler made stops the loop
                logger.exception("A task stopped the event loop; starting it again.")
