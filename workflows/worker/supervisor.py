"""The ``worker`` command's own process: it keeps one healthy cluster running until told to stop."""

import logging
import multiprocessing
import signal
import time
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

import psutil
from django.db import Error, connections, reset_queries, transaction

from workflows import conf
from workflows.db.statements import wait_briefly_for_locks
from workflows.engine.core import leases
from workflows.engine.execution.time_limit import too_long
from workflows.engine.planning.attempts import CallReport
from workflows.worker import outages, setup
from workflows.worker.process_table import ProcessTable, Slot, state_of
from workflows.worker.sentinel import TICK, GuardedSentinel

logger = logging.getLogger("workflows.worker")


class _Cluster:
    def __init__(self, workers: int) -> None:
        connections.close_all()  # a connection must not be shared across a fork
        self.processes = ProcessTable(workers)
        self.sentinel = multiprocessing.Process(target=GuardedSentinel, args=(self.processes,))
        self.sentinel.start()
        self._process = psutil.Process(self.sentinel.pid)

    def is_alive(self) -> bool:
        """Also stands in for a sentinel that has died or frozen."""
        if self.sentinel.is_alive() and state_of(self._process) == "alive":
            return True
        with suppress(psutil.NoSuchProcess):
            self._process.kill()
        self.processes.stop()
        return self.processes.enforce() or self.sentinel.is_alive()


class Renewals:
    """Keeps the workers' rows true. It is done for them, from outside, so that a handler which
    holds the interpreter's lock keeps its lease, and a frozen process loses it."""

    def __init__(self) -> None:
        self._living: set[UUID] = set()
        self._gone: set[UUID] = set()  # and not yet released
        self._reports: dict[tuple[UUID, int], CallReport] = {}
        self._renewed_at = 0.0

    def update(self, tables: list[ProcessTable]) -> None:
        states = [
            (slot, processes.state(slot)) for processes in tables for slot in processes.workers
        ]
        for slot, state in states:
            if state == "dead" and slot.pid and not slot.released:
                self._note_death(slot)
        living = {slot.worker_id for slot, state in states if state != "dead"}
        if living - self._living:
            self._renewed_at = 0.0
        self._gone |= self._living - living
        self._living = living
        try:
            self._write({slot.worker_id: slot.pid for slot, state in states if state == "alive"})
        except Error as error:
            logger.debug("Could not renew leases: %s", error)
            connections.close_all()
        reset_queries()  # with DEBUG on, Django keeps them

    def _note_death(self, slot: Slot) -> None:
        """A worker that we killed, for a stuck handler or to stop, is not the step's victim."""
        slot.released = True
        self._gone.add(slot.worker_id)
        if slot.overran:
            limit = timedelta(seconds=round(slot.overran, 3))
            self._reports[slot.run_id, slot.token] = CallReport(kind="error", value=too_long(limit))
        elif slot.cut_short:
            self._reports[slot.run_id, slot.token] = CallReport(kind="lost", blameless=True)

    def _write(self, alive: dict[UUID, int]) -> None:
        now = time.monotonic()
        due = alive and now - self._renewed_at > conf.duration("LEASE").total_seconds() / 5
        if not (due or self._gone):
            return
        wait_briefly_for_locks()  # a step's write must not hold up supervision
        if due:
            leases.renew(alive)
            self._renewed_at = now
        for key, report in list(self._reports.items()):
            leases.report_for(*key, report)
            del self._reports[key]
        if self._gone:
            with transaction.atomic():  # so that contention waits for our next turn, not here
                leases.release(self._gone)
            self._gone.clear()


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
                    cluster.processes.stop_unsupervised()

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
        if not self.stopping and all(each.processes.orders.stopping for each in self.clusters):
            self.clusters.append(_Cluster(self.workers))
            logger.info("Started %d workers.", self.workers)
        if self.stopping:
            self._stop()
        renewals.update([cluster.processes for cluster in self.clusters])
        for cluster in over:
            self.clusters.remove(cluster)
            cluster.processes.close()

    def _stop(self, *_: Any) -> None:
        self.stopping = True
        for cluster in self.clusters:
            cluster.processes.stop(within=conf.duration("SHUTDOWN_GRACE").total_seconds())
