"""Each internal of django-q2 that the worker leans on. Run these before widening its pin."""

import multiprocessing
import queue
import signal
import threading
import uuid

import pytest
from django_q import cluster, monitor, pusher, worker
from django_q.conf import Conf
from django_q.signals import post_spawn
from django_q.signing import SignedPackage
from django_q.status import Stat

from workflows.worker import task
from workflows.worker.broker import DueBroker
from workflows.worker.process_table import ProcessTable


@pytest.fixture
def broker():
    processes = ProcessTable(2)
    yield DueBroker(processes)
    processes.close()


@pytest.fixture
def sentinel(broker):
    """django-q2's own, except that it notes its calls and forks nothing."""

    class Noting(cluster.Sentinel):
        calls = []

        def spawn_process(self, target, *args):
            self.calls.append(target)

        def guard(self):
            self.calls.append("guard")

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield Noting(
        multiprocessing.Event(), multiprocessing.Event(), uuid.uuid4(), broker, start=False
    )
    for number, handler in handlers.items():
        signal.signal(number, handler)


def queued(*items):
    made = queue.Queue()
    for item in items:
        made.put(item)
    return made


def test_the_sentinel_spawns_workers_first_all_through_one_method_and_then_guards(sentinel):
    assert sentinel.calls == []
    sentinel.pool_size = 2
    sentinel.start()
    assert sentinel.calls == [worker.worker, worker.worker, monitor.monitor, pusher.pusher, "guard"]


def test_children_are_forked_and_workers_may_have_children(sentinel, monkeypatch):
    monkeypatch.setattr(Conf, "DAEMONIZE_WORKERS", False)
    monkeypatch.setattr(multiprocessing.process.BaseProcess, "start", lambda self: None)
    process = cluster.Sentinel.spawn_process(sentinel, worker.worker, None, None, None)
    assert isinstance(process, multiprocessing.get_context("fork").Process)
    assert not process.daemon


def test_a_broker_without_a_cache_keeps_no_statistics(sentinel):
    Stat(sentinel).save()
    assert Stat.get_all(sentinel.broker) == []


def test_the_pusher_queues_the_task_that_our_broker_makes(broker, monkeypatch):
    monkeypatch.setattr(broker, "dequeue", lambda: [(None, broker._task)])
    tasks, stop = queued(), threading.Event()
    stop.set()
    pusher.pusher(tasks, stop, broker)
    assert tasks.get_nowait()["func"] is task.work


def test_a_worker_announces_itself_arms_no_alarm_and_is_never_recycled(broker, monkeypatch):
    monkeypatch.setattr(Conf, "RECYCLE", 0)
    monkeypatch.setattr(worker, "close_old_django_connections", lambda: None)
    seen, results = [], queued()

    def spawned(**kwargs):
        seen.append("spawned")

    def work():
        seen.append(signal.getsignal(signal.SIGALRM))

    tasks = [{**SignedPackage.loads(broker._task), "func": work} for _ in range(3)]
    post_spawn.connect(spawned)
    worker.worker(queued(*tasks, "STOP"), results, multiprocessing.Value("f", -1), 60)
    post_spawn.disconnect(spawned)
    assert seen == ["spawned", *[signal.getsignal(signal.SIGALRM)] * 3]
    assert [results.get_nowait()["success"] for _ in tasks] == [True] * 3


def test_the_monitor_saves_nothing_for_our_task(broker, db, django_assert_num_queries):
    done = {**SignedPackage.loads(broker._task), "success": True, "result": None, "ack_id": None}
    with django_assert_num_queries(0):
        monitor.monitor(queued(done, "STOP"), broker)


def test_the_settings_that_we_override_exist():
    assert {"RECYCLE", "QUEUE_LIMIT", "DAEMONIZE_WORKERS"} <= vars(Conf).keys()
