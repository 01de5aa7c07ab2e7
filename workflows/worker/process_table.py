"""What the processes of a cluster share. It has no lock, so no death can leave one held."""

import ctypes
import mmap
import os
import select
import time
from collections.abc import Collection
from contextlib import suppress
from enum import IntEnum
from itertools import islice
from typing import Any
from uuid import UUID, uuid4

import psutil

from workflows import conf
from workflows.engine.execution.claims import Claim

_OVERRUN = 1.0  # seconds past its timeout that a handler gets to notice the alarm
_PATIENCE = 120  # seconds, for anything but a handler
_MOST_ROOTS = 2_000


class Mode(IntEnum):
    AWAY = 0  # it can take nothing on: it is starting, or has no room
    WAITING = 1  # for its bell
    WORKING = 2


class Deadline(ctypes.Structure):
    """When a process counts as stuck, and which call is then to blame."""

    _fields_ = [
        ("at", ctypes.c_double),  # or 0
        ("run", ctypes.c_char * 32),
        ("token", ctypes.c_int64),  # or 0, to blame none
        ("timeout", ctypes.c_double),  # which it has overrun; 0 if it only held the others up
        ("was_missed", ctypes.c_bool),
    ]

    def blame(self, claim: Claim | None, *, at: float, has_overrun: bool = True) -> None:
        self.token = 0
        if claim:
            self.run = claim.run_id.hex.encode()
            self.timeout = claim.timeout.total_seconds() if has_overrun else 0
            self.token = claim.token
        self.at = at

    def clear(self) -> None:
        self.at = self.token = 0

    @property
    def run_id(self) -> UUID:
        return UUID(self.run.decode())


class Slot(ctypes.Structure):
    """One process. Others write here only to wake it, or to note why they killed it."""

    _fields_ = [
        ("pid", ctypes.c_int),
        ("worker", ctypes.c_char * 32),  # its id, if it is a worker
        ("mode", ctypes.c_int),
        ("awake", ctypes.c_bool),  # it has work that a shutdown should wait for
        ("fruitless", ctypes.c_bool),  # when last woken, it found nothing that it could lock
        ("began", ctypes.c_double),  # when the handler on its main thread was called; else 0
        ("load", ctypes.c_int),  # how many other steps it was running when it last looked
        ("main", Deadline),
        ("beside", Deadline),  # for those other steps
        ("roots", ctypes.c_int),  # how many runs it is planning
        ("root_ids", ctypes.c_uint8 * (16 * _MOST_ROOTS)),
        ("cut_short", ctypes.c_bool),  # it was killed because the cluster stopped
        ("released", ctypes.c_bool),  # the supervisor has seen that it is dead
    ]

    @property
    def worker_id(self) -> UUID:
        return UUID(self.worker.decode())

    @property
    def is_in_handler(self) -> bool:
        return bool(self.began or self.beside.at)

    @property
    def planning(self) -> list[UUID]:
        ids = bytes(self.root_ids)
        return [UUID(bytes=ids[16 * index : 16 * index + 16]) for index in range(self.roots)]

    def note_planning(self, root_ids: Collection[UUID]) -> None:
        ids = b"".join([key.bytes for key in islice(root_ids, _MOST_ROOTS)])
        ctypes.memmove(self.root_ids, ids, len(ids))
        self.roots = len(ids) // 16

    def expect_progress(self) -> None:
        """Have this process killed if it hangs, as on a connection that was silently dropped."""
        self.main.blame(None, at=time.monotonic() + _PATIENCE)


class Bell:
    """Wakes one process, from any other or from its own threads."""

    def __init__(self) -> None:
        self._heard, self._rung = os.pipe()
        os.set_blocking(self._rung, False)

    def ring(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._rung, b".")

    def wait(self, seconds: float, socket: Any = None) -> bool:
        """Until it is rung, or ``socket`` has something to read. Returns whether that has."""
        poll = select.poll()
        for each in (self._heard, socket) if socket else (self._heard,):
            poll.register(each, select.POLLIN)
        ready = {number for number, _event in poll.poll(seconds * 1000)}
        if self._heard in ready:
            os.read(self._heard, 4096)
        return bool(ready - {self._heard})

    def close(self) -> None:
        os.close(self._heard)
        os.close(self._rung)


class _Orders(ctypes.Structure):
    _fields_ = [
        ("stopping", ctypes.c_bool),
        ("wants_relief", ctypes.c_bool),  # a worker cannot use its room until its steps are over
        ("kill_at", ctypes.c_double),
        ("over", ctypes.c_bool),  # the supervisor no longer watches this cluster
    ]


class ProcessTable:
    HELPERS = 3  # room for the processes that are not workers

    def __init__(self, workers: int, threads: int = 1) -> None:
        self.threads = threads  # in each worker
        self.supervisor = psutil.Process()
        self.slots: list[Slot] = list(_shared(Slot * (workers + self.HELPERS)))
        self.workers = self.slots[:workers]
        self.orders: _Orders = _shared(_Orders)
        self.bell = Bell()  # the broker's
        self._bells = [Bell() for _ in self.workers]
        self._processes: dict[int, psutil.Process] = {}
        self._frozen_since: dict[int, float] = {}
        for slot in self.workers:
            slot.worker = uuid4().hex.encode()

    def close(self) -> None:
        self.orders.over = True
        for bell in (self.bell, *self._bells):
            bell.close()

    def bell_of(self, worker: Slot) -> Bell:
        return self._bells[self.workers.index(worker)]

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
            if missed := [
                each for each in (slot.main, slot.beside) if 0 < each.at < now - _OVERRUN
            ]:
                min(missed, key=lambda each: not each.token).was_missed = True
                self.kill(slot)
            elif 0 < orders.kill_at < now:
                slot.cut_short = True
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
            doomed += doomed[0].children(recursive=True) if slot.is_in_handler else ()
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
