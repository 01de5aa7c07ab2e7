"""What the processes of a cluster share. It has no lock, so no death can leave one held."""

import ctypes
import mmap
import os
import time
from contextlib import suppress
from typing import Any
from uuid import UUID, uuid4

import psutil

from workflows import conf

_OVERRUN = 1.0  # seconds past its timeout that a handler gets to notice the alarm
_PATIENCE = 120  # seconds, for anything but a handler


class Slot(ctypes.Structure):
    """One process. Only it writes here while it lives, except that whoever kills it notes why."""

    _fields_ = [
        ("pid", ctypes.c_int),
        ("worker", ctypes.c_char * 32),  # its id, if it is a worker
        ("tasks", ctypes.c_long),  # how many tasks it has taken
        ("awake", ctypes.c_bool),  # it is in a task
        ("fruitless", ctypes.c_bool),  # its last task found nothing that it could lock
        ("began", ctypes.c_double),  # when its current handler was called; else 0
        ("deadline", ctypes.c_double),  # when it counts as stuck; else 0
        ("run", ctypes.c_char * 32),
        ("token", ctypes.c_int64),
        ("overran", ctypes.c_double),  # the timeout for which it was killed; else 0
        ("cut_short", ctypes.c_bool),  # it was killed in a handler, because the cluster stopped
        ("released", ctypes.c_bool),  # the supervisor has seen that it is dead
    ]

    @property
    def worker_id(self) -> UUID:
        return UUID(self.worker.decode())

    @property
    def run_id(self) -> UUID:
        return UUID(self.run.decode())

    def expect_progress(self) -> None:
        """Have this process killed if it hangs, as on a connection that was silently dropped."""
        self.deadline = time.monotonic() + _PATIENCE


class _Orders(ctypes.Structure):
    _fields_ = [
        ("stopping", ctypes.c_bool),
        ("kill_at", ctypes.c_double),
        ("over", ctypes.c_bool),  # the supervisor no longer watches this cluster
    ]


class ProcessTable:
    HELPERS = 3  # room for the processes that are not workers

    def __init__(self, workers: int) -> None:
        self.supervisor = psutil.Process()
        self.slots: list[Slot] = list(_shared(Slot * (workers + self.HELPERS)))
        self.workers = self.slots[:workers]
        self.orders: _Orders = _shared(_Orders)
        self.bell, self._ringer = os.pipe()
        os.set_blocking(self._ringer, False)
        self._processes: dict[int, psutil.Process] = {}
        self._frozen_since: dict[int, float] = {}
        for slot in self.workers:
            slot.worker = uuid4().hex.encode()

    def close(self) -> None:
        self.orders.over = True
        os.close(self.bell)
        os.close(self._ringer)

    def ring(self) -> None:
        """Wake the broker."""
        with suppress(BlockingIOError):
            os.write(self._ringer, b".")

    def stop(self, within: float | None = None) -> None:
        """Claim nothing more. Running handlers may finish, in ``within`` seconds if given."""
        self.orders.stopping = True
        if within is not None:
            at = time.monotonic() + within
            self.orders.kill_at = min(self.orders.kill_at or at, at)

    def stop_unsupervised(self) -> None:
        """Nobody renews our leases now, so finish before they run out."""
        self.stop(within=conf.duration("LEASE").total_seconds() / 2)

    def state(self, slot: Slot) -> str:
        if slot.pid and slot.pid not in self._processes:
            with suppress(psutil.NoSuchProcess):
                self._processes[slot.pid] = psutil.Process(slot.pid)
        return state_of(self._processes.get(slot.pid))

    def is_busy(self) -> bool:
        return any(slot.awake and self.state(slot) == "alive" for slot in self.slots)

    def enforce(self) -> bool:
        """Kill what is stuck or long frozen, since it may hold locks, and when stopping what is
        idle or out of time. Returns whether any process lives."""
        now, orders = time.monotonic(), self.orders
        living = [(slot, state) for slot in self.slots if (state := self.state(slot)) != "dead"]
        self._frozen_since = {
            slot.pid: self._frozen_since.get(slot.pid, now)
            for slot, state in living
            if state == "frozen"
        }
        lease = conf.duration("LEASE").total_seconds()
        # The monitor stays as long as any worker, to kill it should both its parents die.
        spared = self.slots[len(self.workers)] if self.is_busy() else None
        for slot, _ in living:
            began, deadline = slot.began, slot.deadline
            if 0 < deadline < now - _OVERRUN:
                slot.overran = began and deadline - began
                self.kill(slot)
            elif 0 < orders.kill_at < now:
                slot.cut_short = bool(began)
                self.kill(slot)
            elif (orders.stopping and not slot.awake and slot is not spared) or (
                now - self._frozen_since.get(slot.pid, now) > lease
            ):
                self.kill(slot)
        return bool(living)

    def kill(self, slot: Slot) -> None:
        """Kill a process, and any that its handler has started."""
        if self.state(slot) == "dead":
            return
        doomed = [self._processes[slot.pid]]
        with suppress(psutil.NoSuchProcess):
            doomed += doomed[0].children(recursive=True) if slot.began else ()
        # The parent first, or it would report the death of its child as the step's failure.
        for process in sorted(doomed, key=lambda each: each.pid == os.getpid()):
            with suppress(psutil.Error):
                process.kill()


def _shared(kind: Any) -> Any:
    # Not multiprocessing's heap, which would hand an old cluster's memory to a new one.
    return kind.from_buffer(mmap.mmap(-1, ctypes.sizeof(kind)))


def state_of(process: psutil.Process | None) -> str:
    """``"alive"``, ``"frozen"`` or ``"dead"``."""
    try:
        status = process.status() if process and process.is_running() else psutil.STATUS_DEAD
    except psutil.NoSuchProcess:
        return "dead"
    if status in (psutil.STATUS_DEAD, psutil.STATUS_ZOMBIE):
        return "dead"
    return "frozen" if status == psutil.STATUS_STOPPED else "alive"
