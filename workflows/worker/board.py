"""What the processes of a cluster share. It has no lock, so no death can leave one held."""

import ctypes
import os
import time
from contextlib import suppress
from multiprocessing.sharedctypes import RawArray, RawValue
from uuid import UUID, uuid4

import psutil

from workflows import conf

_OVERRUN = 1.0  # seconds past its timeout that a handler gets to notice the alarm


class Slot(ctypes.Structure):
    """One process. Only it writes here, except that whoever kills it notes why."""

    _fields_ = [
        ("pid", ctypes.c_int),
        ("worker", ctypes.c_char * 32),  # its id, if it is a worker
        ("shifts", ctypes.c_long),  # how many tasks it has taken
        ("awake", ctypes.c_bool),  # it is in a shift
        ("fruitless", ctypes.c_bool),  # its last shift found nothing that it could lock
        ("began", ctypes.c_double),  # when its current handler was called; else 0
        ("deadline", ctypes.c_double),  # when it counts as stuck; else 0
        ("run", ctypes.c_char * 32),
        ("token", ctypes.c_int64),
        ("overran", ctypes.c_double),  # the timeout for which it was killed; else 0
    ]

    @property
    def worker_id(self) -> UUID:
        return UUID(self.worker.decode())


class _Orders(ctypes.Structure):
    _fields_ = [("stopping", ctypes.c_bool), ("kill_at", ctypes.c_double)]


class Board:
    HELPERS = 3  # room for the processes that are not workers

    def __init__(self, workers: int) -> None:
        self.supervisor = psutil.Process()
        self.slots: list[Slot] = list(RawArray(Slot, workers + self.HELPERS))
        self.workers = self.slots[:workers]
        self.orders = RawValue(_Orders)
        self.bell, self._ringer = os.pipe()
        os.set_blocking(self._ringer, False)
        self._processes: dict[int, psutil.Process] = {}
        for slot in self.workers:
            slot.worker = uuid4().hex.encode()

    def close(self) -> None:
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

    def enforce(self) -> bool:
        """Kill what is stuck and, when stopping, what is idle. Returns whether any lives."""
        now, orders = time.monotonic(), self.orders
        living = [slot for slot in self.slots if self.state(slot) != "dead"]
        for slot in living:
            stuck = 0 < slot.deadline < now - _OVERRUN
            if stuck and slot.began:
                slot.overran = slot.deadline - slot.began
            if stuck or (orders.stopping and not slot.awake) or 0 < orders.kill_at < now:
                with suppress(psutil.NoSuchProcess):
                    self._processes[slot.pid].kill()
        return bool(living)


def state_of(process: psutil.Process | None) -> str:
    """``"alive"``, ``"frozen"`` or ``"dead"``."""
    try:
        status = process.status() if process and process.is_running() else psutil.STATUS_DEAD
    except psutil.NoSuchProcess:
        return "dead"
    if status in (psutil.STATUS_DEAD, psutil.STATUS_ZOMBIE):
        return "dead"
    return "frozen" if status == psutil.STATUS_STOPPED else "alive"
