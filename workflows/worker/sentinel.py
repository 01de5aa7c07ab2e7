"""django-q2's sentinel, changed so that a cluster never limps on after a death.

A killed child can leave one of the queues' locks held for good, and replacements then wait for
ever while looking healthy. So on any death the whole cluster winds down, and the supervisor
starts a fresh one at once.
"""

import logging
import os
import signal
import threading
import time
import uuid
from collections.abc import Callable
from functools import partial
from multiprocessing import Event, parent_process
from typing import Any

from django_q.cluster import Sentinel
from django_q.signals import post_spawn
from django_q.worker import worker

from workflows import conf
from workflows.worker import delivery_process, task
from workflows.worker.broker import DueBroker
from workflows.worker.process_table import ProcessTable, Slot, state_of

logger = logging.getLogger("workflows.worker")

TICK = 0.25


class GuardedSentinel(Sentinel):  # type: ignore[misc]
    def __init__(self, processes: ProcessTable) -> None:
        super().__init__(Event(), Event(), uuid.uuid4(), DueBroker(processes), start=False)
        self.processes = processes
        self.pool_size = len(processes.workers)
        self.children: list[Any] = []
        # Inherited by every child, so a signal to the whole group interrupts no step.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: processes.stop())
        self.start()

    def spawn_cluster(self) -> None:
        super().spawn_cluster()
        self.spawn_process(delivery_process.serve)

    def spawn_process(self, target: Callable[..., None], *args: Any) -> Any:
        slot = self.processes.slots[len(self.children)]
        task.place = (self.processes, slot)
        if target is worker:
            post_spawn.connect(_settle_in)
            process = super().spawn_process(target, *args)
        else:
            process = super().spawn_process(_helper, target, *args)
        slot.pid = process.pid
        self.children.append(process)
        return process

    def guard(self) -> None:
        processes, lease = self.processes, conf.duration("LEASE").total_seconds()
        frozen_for = 0.0
        while processes.enforce():
            time.sleep(0.05 if processes.orders.stopping else TICK)
            dead = [child for child in self.children if not child.is_alive()]
            frozen_for = frozen_for + TICK if state_of(processes.supervisor) == "frozen" else 0
            if os.getppid() != processes.supervisor.pid or frozen_for > lease / 4:
                processes.stop_unsupervised()
            elif dead and not processes.orders.stopping:
                message = "Process %d ended with code %d; replacing the cluster."
                logger.error(message, dead[0].pid, dead[0].exitcode)
                processes.stop()
        for child in self.children:
            child.join()
        os._exit(0)  # an orderly exit would wait on the queues


def _helper(target: Callable[..., None], *args: Any) -> None:
    _settle_in()
    target(*args)


def _settle_in(**kwargs: Any) -> None:
    post_spawn.disconnect(_settle_in)  # a handler's async_task(sync=True) sends it again
    sentinel: Any = parent_process()
    processes, slot = task.place
    follow_parents(processes, slot, sentinel.pid)


def follow_parents(processes: ProcessTable, slot: Slot, sentinel: int) -> None:
    """Call it first in each child. The child then exits once nobody is left to kill it."""

    def follow() -> None:
        while os.getppid() == sentinel or (
            state_of(processes.supervisor) != "dead" and not processes.orders.over
        ):
            time.sleep(0.5)
        processes.stop_unsupervised()
        while time.monotonic() < processes.orders.kill_at and processes.is_busy():
            time.sleep(0.05)
        # One that is stuck in C, or frozen, cannot run this thread for itself.
        for other in processes.slots:
            if other is not slot and (other.awake or processes.state(other) == "frozen"):
                processes.kill(other)
        processes.kill(slot)

    slot.pid = os.getpid()  # the sentinel may not live to note it
    _spare_forks_our_signal_handler()
    threading.Thread(target=follow, daemon=True).start()


def _spare_forks_our_signal_handler() -> None:
    """A handler must be able to terminate a process that it forks, without stopping ours."""
    block = partial(signal.pthread_sigmask, signal.SIG_BLOCK, [signal.SIGTERM])
    unblock = partial(signal.pthread_sigmask, signal.SIG_UNBLOCK, [signal.SIGTERM])
    os.register_at_fork(after_in_child=partial(signal.signal, signal.SIGTERM, signal.SIG_DFL))
    os.register_at_fork(before=block, after_in_parent=unblock, after_in_child=unblock)
