"""django-q2's sentinel, changed so that a cluster never limps on after a death.

A killed child can leave one of the queues' locks held for good, and replacements then wait for
ever while looking healthy. So on any death the whole cluster winds down, and the supervisor
starts a fresh one at once.
"""

import logging
import os
import signal
import time
import uuid
from collections.abc import Callable
from multiprocessing import Event, parent_process
from typing import Any

from django_q.cluster import Sentinel
from django_q.signals import post_spawn
from django_q.worker import worker

from workflows import conf
from workflows.worker import courier, shift
from workflows.worker.board import Board, state_of
from workflows.worker.broker import DueBroker
from workflows.worker.orphans import follow_parents

logger = logging.getLogger("workflows.worker")

TICK = 0.25


class GuardedSentinel(Sentinel):  # type: ignore[misc]
    def __init__(self, board: Board) -> None:
        super().__init__(Event(), Event(), uuid.uuid4(), DueBroker(board), start=False)
        self.board = board
        self.pool_size = len(board.workers)
        self.children: list[Any] = []
        # Inherited by every child, so a signal to the whole group interrupts no step.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: board.stop())
        self.start()

    def spawn_cluster(self) -> None:
        super().spawn_cluster()
        self.spawn_process(courier.serve)

    def spawn_process(self, target: Callable[..., None], *args: Any) -> Any:
        slot = self.board.slots[len(self.children)]
        shift.place = (self.board, slot)
        if target is worker:
            post_spawn.connect(_settle_in)
            process = super().spawn_process(target, *args)
        else:
            process = super().spawn_process(_helper, target, *args)
        slot.pid = process.pid
        self.children.append(process)
        return process

    def guard(self) -> None:
        board, lease = self.board, conf.duration("LEASE").total_seconds()
        frozen_for = 0.0
        while board.enforce():
            time.sleep(0.05 if board.orders.stopping else TICK)
            dead = [child for child in self.children if not child.is_alive()]
            frozen_for = frozen_for + TICK if state_of(board.supervisor) == "frozen" else 0
            if os.getppid() != board.supervisor.pid or frozen_for > lease / 4:
                board.stop_unsupervised()
            elif dead and not board.orders.stopping:
                message = "Process %d ended with code %d; replacing the cluster."
                logger.error(message, dead[0].pid, dead[0].exitcode)
                board.stop()
        for child in self.children:
            child.join()
        os._exit(0)  # an orderly exit would wait on the queues


def _helper(target: Callable[..., None], *args: Any) -> None:
    _settle_in()
    target(*args)


def _settle_in(**kwargs: Any) -> None:
    post_spawn.disconnect(_settle_in)  # a handler's async_task(sync=True) sends it again
    sentinel: Any = parent_process()
    board, slot = shift.place
    follow_parents(board, slot, sentinel.pid)
