"""The steps that one worker runs at once: async handlers on a loop, and plain ones on threads.

A thread here keeps their time. It cancels an async handler that overruns. Whatever will not stop
is left to the sentinel, which ends the whole process.
"""

import asyncio
import math
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

from asgiref.sync import ThreadSensitiveContext
from django.utils.functional import cached_property

from workflows import conf
from workflows.db import lending, replicas
from workflows.engine.execution import calls
from workflows.engine.execution.calls import Outcome, TimedOut, too_long
from workflows.engine.execution.claims import Claim, Lane, Room
from workflows.engine.planning.attempts import CallReport
from workflows.worker.event_loop import EventLoop
from workflows.worker.process_table import Slot
from workflows.worker.tidying import tidy_up

_TICK = 0.05  # seconds


@dataclass(eq=False)
class _Call(lending.Borrower):
    claim: Claim = field(kw_only=True)
    began: float = field(default_factory=time.monotonic)
    held_up: float = 0  # seconds for which others have blocked the loop
    timeout: asyncio.Timeout | None = None

    @property
    def deadline(self) -> float:
        return self.began + self.claim.timeout.total_seconds() + self.held_up + self.waited

    def cancel(self) -> None:
        if self.timeout and not self.timeout.expired():
            self.timeout.reschedule(0)

    @asynccontextmanager
    async def time_limit(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(None) as self.timeout:
                yield
        except TimeoutError:
            if not (self.timeout and self.timeout.expired()):
                raise  # the handler's own
        finally:
            was_cancelled, self.timeout = bool(self.timeout and self.timeout.expired()), None
        if was_cancelled or time.monotonic() >= self.deadline:
            raise TimedOut(too_long(self.claim.timeout))


class SideBySide:
    """It starts no thread until there is a step for one."""

    def __init__(
        self, slot: Slot, threads: int, finish: Callable[[Claim, CallReport, float], None]
    ) -> None:
        self._slot, self._finish = slot, finish
        self._sizes: dict[str, int] = {Lane.LOOP: conf.option("CONCURRENCY")}
        if threads > 1:
            self._sizes[Lane.THREADS] = threads
        self._lease = conf.duration("LEASE").total_seconds()
        self._calls: dict[Claim, _Call] = {}
        self._pools: list[lending.Pool] = []
        self._has_calls = threading.Event()
        self._timing = threading.Lock()
        self.on_finish: Callable[[], None] = lambda: None

    def __len__(self) -> int:
        return len(self._calls)

    def room(self) -> Room:
        running, places = list(self._calls), dict(self._sizes)
        for claim in running:
            places[claim.lane] -= 1
        largest_crowd = min([claim.largest_crowd for claim in running], default=math.inf)
        return Room(places=places, running=running, largest_crowd=largest_crowd)

    def start(self, claims: list[Claim]) -> None:
        new = [_Call(claim=claim) for claim in claims]
        self._timekeeper  # noqa: B018
        with self._timing:
            self._calls |= {call.claim: call for call in new}
            self._has_calls.set()
        self._set_deadline()  # first, in case a handler never lets another thread run
        if on_loop := [call for call in new if call.claim.lane == Lane.LOOP]:
            self._loop.start({call: self._call_on_loop(call) for call in on_loop})
        for call in new:
            if call.claim.lane == Lane.THREADS:
                self._threads.submit_for(call, partial(self._call_on_thread, call))

    def close_idle_connections(self) -> None:
        for pool in self._pools:
            pool.close_idle()

    def _new_pool(self) -> lending.Pool:
        self._pools.append(lending.Pool(conf.option("CONNECTIONS")))
        return self._pools[-1]

    @cached_property
    def _pool(self) -> lending.Pool:
        return self._new_pool()

    @cached_property
    def _threads(self) -> lending.Threads:
        return lending.Threads(self._pool, self._sizes[Lane.THREADS])

    @cached_property
    def _loop(self) -> EventLoop:
        # For `to_thread`. If it shared the first pool, steps that keep a connection could each
        # wait for a second one.
        return EventLoop(lending.Threads(self._new_pool(), self._sizes[Lane.LOOP] + 1))

    @cached_property
    def _timekeeper(self) -> None:
        threading.Thread(target=self._keep_time, daemon=True).start()

    def _call_on_thread(self, call: _Call) -> None:
        outcome: Outcome = (CallReport(kind="lost"), None)
        try:
            with replicas.avoided():
                outcome = calls.call(call.claim)
        finally:
            self._end(call, outcome)

    async def _call_on_loop(self, call: _Call) -> None:
        # The async ORM runs on a thread, and Django needs it to be the same one throughout.
        own_thread = lending.Threads(self._pool, 1)
        async with ThreadSensitiveContext(executor=own_thread):
            with replicas.avoided():
                outcome = await calls.call_on_loop(call.claim, call.time_limit())
        # A cancelled handler's threads go on, and its step is not over until they are.
        if call.jobs:
            await asyncio.wait(map(asyncio.wrap_future, list(call.jobs)))
        if own_thread.was_used:
            own_thread.submit(self._end, call, outcome)
            own_thread.shutdown(wait=False)
        else:
            self._report(call, outcome[0])

    def _end(self, call: _Call, outcome: Outcome) -> None:
        """On the thread that has the call's connection, if it has one."""
        report = outcome[0]
        try:
            report = tidy_up(*outcome)
            lending.give_back()
        finally:
            self._report(call, report)

    def _report(self, call: _Call, report: CallReport) -> None:
        self._finish(call.claim, report, time.monotonic() - call.began)
        with self._timing:
            del self._calls[call.claim]
            if not self._calls:
                self._has_calls.clear()
                self._slot.beside.clear()
        self.on_finish()

    def _keep_time(self) -> None:
        while self._has_calls.wait():
            time.sleep(_TICK)
            running = list(self._calls.values())
            on_loop = [call for call in running if call.claim.lane == Lane.LOOP]
            blocker, blocked_for = None, 0.0
            if on_loop and "_loop" in vars(self):
                blocker, blocked_for, lately = self._loop.probe()
                self._time_loop(on_loop, blocker, lately)
            self._set_deadline(blocker, blocked_for)

    def _time_loop(self, running: Iterable[_Call], blocker: object, blocked_for: float) -> None:
        now = time.monotonic()
        for call in running:
            if call is not blocker:
                call.held_up = min(call.held_up + blocked_for, 2 * self._lease)
            if call.deadline <= now:
                self._loop.soon(call.cancel)

    def _set_deadline(self, blocker: object = None, blocked_for: float = 0) -> None:
        """Tell the sentinel when to end this process, and whom to blame if we can tell."""
        with self._timing:
            now, deadline, running = time.monotonic(), self._slot.beside, self._calls.values()
            if not running:
                return
            first = min(running, key=lambda call: call.deadline)
            is_held_up = blocked_for and first.claim.lane == Lane.LOOP and first is not blocker
            if len(running) == 1 or (first.deadline <= now and not is_held_up):
                deadline.blame(first.claim, at=first.deadline)
            elif blocked_for > self._lease:
                culprit = blocker.claim if isinstance(blocker, _Call) else None
                deadline.blame(culprit, at=now - blocked_for + self._lease, has_overrun=False)
            else:  # if this thread is never heard of again, any of them may be at fault
                deadline.blame(None, at=min(first.deadline, now + self._lease))
