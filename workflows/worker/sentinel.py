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
from multiprocessing import Event
from typing import Any

from django_q.cluster import Sentinel
from django_q.signals import post_spawn
from django_q.worker import worker

from workflows import conf
from workflows.worker import courier, shift
from workflows.worker.board import Board, state_of
from workflows.worker.broker import DueBroker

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
            post_spawn.connect(_follow_parent)
            process = super().spawn_process(target, *args)
        else:
            process = super().spawn_process(_following_parent, target, *args)
        slot.pid = process.pid
        self.children.append(process)
        return process

    def guard(self) -> None:
        board, lease = self.board, conf.duration("LEASE").total_seconds()
        frozen_for = 0.0
        while board.enforce():
            time.sleep(0.05 if board.orders.stopping else TICK)
            dead = [child for child in self.children if not child.is_alive()]
            frozen = any(board.state(slot) == "frozen" for slot in board.slots)
            frozen_for = frozen_for + TICK if frozen else 0
            if os.getppid() != board.supervisor.pid:
                board.stop_unsupervised()
            elif (dead or frozen_for > lease) and not board.orders.stopping:
                logger.error("A process %s; replacing the cluster.", "died" if dead else "froze")
                board.stop()
        for child in self.children:
            child.join()
        os._exit(0)  # an orderly exit would wait on the queues


def _following_parent(target: Callable[..., None], *args: Any) -> None:
    _follow_parent()
    target(*args)


def _follow_parent(**kwargs: Any) -> None:
    """Exit if both the sentinel and the supervisor are gone, as nobody is left to kill us."""
    (board, slot), sentinel = shift.place, os.getppid()

    def follow() -> None:
        while os.getppid() == sentinel != 1 or state_of(board.supervisor) != "dead":
            time.sleep(1)
        board.stop_unsupervised()
        while slot.awake and time.monotonic() < board.orders.kill_at:
            time.sleep(0.05)
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
