"""The ``worker`` command's own process: it keeps one healthy cluster running until told to stop."""

import logging
import multiprocessing
import signal
import time
from contextlib import suppress
from typing import Any

import psutil
from django.db import Error, connections

from workflows import conf
from workflows.worker import outages, setup
from workflows.worker.board import Board, state_of
from workflows.worker.renewals import Renewals
from workflows.worker.sentinel import TICK, GuardedSentinel

logger = logging.getLogger("workflows.worker")


class _Cluster:
    def __init__(self, workers: int) -> None:
        connections.close_all()  # a connection must not be shared across a fork
        self.board = Board(workers)
        self.sentinel = multiprocessing.Process(target=GuardedSentinel, args=(self.board,))
        self.sentinel.start()
        self._process = psutil.Process(self.sentinel.pid)

    def is_alive(self) -> bool:
        """Also stands in for a sentinel that has died or frozen."""
        if self.sentinel.is_alive() and state_of(self._process) == "alive":
            return True
        with suppress(psutil.NoSuchProcess):
            self._process.kill()
        self.board.stop()
        return self.board.enforce() or self.sentinel.is_alive()


class Supervisor:
    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.clusters: list[_Cluster] = []  # the newest, and any that are still winding down
        self.stopping = False

    def serve(self) -> None:
        """Raises ``WorkflowError`` if this database cannot be served."""
        setup.configure_process()
        with setup.sole_cluster_on_sqlite():
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, self._stop)
            self._await_database()
            renewals = Renewals()
            try:
                while self.clusters or not self.stopping:
                    self._tend(renewals)
                    time.sleep(TICK)
            finally:
                for cluster in self.clusters:
                    cluster.board.stop_unsupervised()

    def _await_database(self) -> None:
        while not self.stopping:
            try:
                setup.prepare_database()
            except Error as error:
                outages.sit_out(error, unless=lambda: self.stopping)
            else:
                return

    def _tend(self, renewals: Renewals) -> None:
        over = [cluster for cluster in self.clusters if not cluster.is_alive()]
        if not self.stopping and all(each.board.orders.stopping for each in self.clusters):
            self.clusters.append(_Cluster(self.workers))
            logger.info("Started %d workers.", self.workers)
        if self.stopping:
            self._stop()
        renewals.update([cluster.board for cluster in self.clusters])
        for cluster in over:
            self.clusters.remove(cluster)
            cluster.board.close()

    def _stop(self, *_: Any) -> None:
        self.stopping = True
        for cluster in self.clusters:
            cluster.board.stop(within=conf.duration("SHUTDOWN_GRACE").total_seconds())
