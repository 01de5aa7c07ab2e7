"""Sees to it that no child of the sentinel outlives its cluster."""

import os
import signal
import threading
import time
from functools import partial

from workflows.worker.board import Board, Slot, state_of


def follow_parents(board: Board, slot: Slot, sentinel: int) -> None:
    """Call it first in each child. The child then exits once nobody is left to kill it."""

    def follow() -> None:
        while os.getppid() == sentinel or (
            state_of(board.supervisor) != "dead" and not board.orders.over
        ):
            time.sleep(0.5)
        board.stop_unsupervised()
        while time.monotonic() < board.orders.kill_at and board.is_busy():
            time.sleep(0.05)
        # One that is stuck in C, or frozen, cannot run this thread for itself.
        for other in board.slots:
            if other is not slot and (other.awake or board.state(other) == "frozen"):
                board.kill(other)
        board.kill(slot)

    slot.pid = os.getpid()  # the sentinel may not live to note it
    _spare_forks_our_signal_handler()
    threading.Thread(target=follow, daemon=True).start()


def _spare_forks_our_signal_handler() -> None:
    """A handler must be able to terminate a process that it forks, without stopping ours."""
    block = partial(signal.pthread_sigmask, signal.SIG_BLOCK, [signal.SIGTERM])
    unblock = partial(signal.pthread_sigmask, signal.SIG_UNBLOCK, [signal.SIGTERM])
    os.register_at_fork(after_in_child=partial(signal.signal, signal.SIGTERM, signal.SIG_DFL))
    os.register_at_fork(before=block, after_in_parent=unblock, after_in_child=unblock)
