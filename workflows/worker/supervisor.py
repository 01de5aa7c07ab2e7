"""The ``worker`` command's own process: it keeps one healthy cluster running until told to stop."""

import fcntl
import gc
import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

import psutil
from django.db import Error, connections, reset_queries, transaction
from django.utils.translation import gettext as _
from django_q.conf import Conf

from workflows import clock, conf
from workflows.db import statements
from workflows.db.statements import wait_briefly_for_locks
from workflows.engine.commands.definitions import publish_code
from workflows.engine.core import workers
from workflows.engine.execution.calls import too_long
from workflows.engine.planning.attempts import CallReport
from workflows.exceptions import Conflict, WorkflowError
from workflows.models import Worker
from workflows.worker import task
from workflows.worker.process_table import ProcessTable, Slot, state_of
from workflows.worker.sentinel import TICK, GuardedSentinel

logger = logging.getLogger("workflows.worker")

_MOST_CLUSTERS = 4  # of those that are replaced only to make room


class _Cluster:
    def __init__(self, workers: int, threads: int) -> None:
        connections.close_all()  # a connection must not be shared across a fork
        self.processes = ProcessTable(workers, threads)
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
        self._blameless: set[UUID] = set()  # those of them that we killed
        self._crashed: set[UUID] = set()  # the roots that they were planning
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
        blamed = [each for each in (slot.main, slot.beside) if each.was_missed and each.token]
        for deadline in blamed:
            report = CallReport(kind="lost", blameless=True, blocks_loop=True)
            if deadline.timeout:
                limit = timedelta(seconds=deadline.timeout)
                report = CallReport(kind="error", value=too_long(limit))
            self._reports[deadline.run_id, deadline.token] = report
        if blamed or slot.cut_short:
            self._blameless.add(slot.worker_id)
        else:
            self._crashed.update(slot.planning)

    def _write(self, alive: dict[UUID, int]) -> None:
        now = time.monotonic()
        due = alive and now - self._renewed_at > conf.duration("LEASE").total_seconds() / 5
        if not (due or self._gone or self._crashed):
            return
        wait_briefly_for_locks()  # a step's write must not hold up supervision
        if due:
            workers.renew(alive)
            self._renewed_at = now
        for key, report in list(self._reports.items()):
            workers.report_for(*key, report)
            del self._reports[key]
        if self._crashed:
            self._crashed = workers.note_crash(self._crashed)
        if self._gone:
            with transaction.atomic():  # so that contention waits for our next turn, not here
                workers.release(self._gone, self._blameless)
            self._gone.clear()
            self._blameless.clear()


class Supervisor:
    def __init__(self, workers: int, threads: int) -> None:
        self.workers, self.threads = workers, threads
        self.clusters: list[_Cluster] = []  # the newest, and any that are still winding down
        self.stopping = False

    def serve(self) -> None:
        """Raises ``WorkflowError`` if this database cannot be served."""
        configure_process()
        with sole_cluster_on_sqlite():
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
                prepare_database()
            except Error as error:
                task.sit_out_outage(error, unless=lambda: self.stopping)
            else:
                return

    def _tend(self, renewals: Renewals) -> None:
        over = [cluster for cluster in self.clusters if not cluster.is_alive()]
        if self.clusters and len(self.clusters) < _MOST_CLUSTERS:
            newest = self.clusters[-1].processes
            if newest.orders.wants_relief:
                newest.stop()
        if not self.stopping and all(each.processes.orders.stopping for each in self.clusters):
            self.clusters.append(_Cluster(self.workers, self.threads))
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


def default_workers() -> int:
    return int(conf.option("WORKERS") or max(os.cpu_count() or 0, 2))


def configure_process() -> None:
    multiprocessing.set_start_method("fork", force=True)
    # Not the name, the broker or `sync`: a handler may call the host's `async_task`.
    Conf.RECYCLE, Conf.QUEUE_LIMIT, Conf.DAEMONIZE_WORKERS = 0, 0, False
    logging.getLogger("django-q").setLevel(logging.WARNING)
    for connection in connections.all():
        connection.close()
        if connection.settings_dict["OPTIONS"].get("pool"):
            connection.close_pool()  # type: ignore[attr-defined]
            del connection.settings_dict["OPTIONS"]["pool"]  # a pool does not survive a fork
    statements.database().settings_dict.update(CONN_MAX_AGE=None, CONN_HEALTH_CHECKS=False)
    # Planning makes many short-lived objects, and the collector need not sift Django each time.
    gc.freeze()
    gc.set_threshold(20_000)


def prepare_database() -> None:
    database = statements.database()
    if Worker._meta.db_table not in database.introspection.table_names():
        raise WorkflowError(_("The workflow tables do not exist. Run: manage.py migrate"))
    publish_code()
    # On SQLite we are the only cluster, so every other worker is dead.
    age = timedelta() if database.vendor == "sqlite" else timedelta(days=1)
    workers.release(
        list(Worker.objects.filter(seen_at__lte=clock.now() - age).values_list("id", flat=True))
    )


@contextmanager
def sole_cluster_on_sqlite() -> Iterator[None]:
    """Children inherit the lock, so it is free only once every one of them has gone."""
    database = statements.database()
    if database.vendor != "sqlite":
        yield
        return
    if database.is_in_memory_db():
        raise WorkflowError(_("Workers cannot share an in-memory database. Use a file."))
    give_up = time.monotonic() + conf.duration("LEASE").total_seconds() / 2 + 3
    with open(f"{os.path.realpath(database.settings_dict['NAME'])}-worker.lock", "w") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > give_up:
                    message = _(
                        "Another worker command is serving this SQLite database. Stop it first."
                    )
                    raise Conflict(message) from None
                time.sleep(0.1)
        yield
