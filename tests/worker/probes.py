"""Ways to look at a cluster from outside."""

import psutil

import workflows
from tests.site.models import Entry
from tests.support.runs import define, step
from tests.support.workers import eventually, reaches
from workflows.models import NodeRecord, Worker
from workflows.worker.process_table import ProcessTable

PATIENT = {"LEASE": "1m"}  # so that whatever happens is not the doing of a lease that ran out


def one_step(name="flow", handler="gated", **options):
    define({"work": step(handler, **options)}, name)


def work_moves():
    one_step("probe", "ok")
    reaches(workflows.start("probe"), "success")


def record(run, name="work"):
    return NodeRecord.objects.get(run=run, name=name)


def writers(run):
    """The process behind each committed write of the ``gated`` handler."""
    return [int(entry.note) for entry in Entry.objects.filter(run=run.pk)]


def roles(cluster, workers=2):
    """The sentinel, the workers, and the sentinel's other children, once one cluster is up."""

    def look():
        try:
            [sentinel] = psutil.Process(cluster.process.pid).children()
            children = sentinel.children()
        except (ValueError, psutil.NoSuchProcess):
            return None
        pids = set(Worker.objects.values_list("pid", flat=True))
        found = [child for child in children if child.pid in pids]
        others = [child for child in children if child.pid not in pids]
        is_up = len(found) == workers and len(others) == ProcessTable.HELPERS
        return is_up and (sentinel, found, others)

    work_moves()
    return eventually(look)


def all_end(processes, cluster):
    eventually(lambda: not set(processes) & set(cluster.processes()))


def winds_down(idle, cluster):
    """One idle process stays for as long as a worker is busy."""
    eventually(lambda: len(set(idle) & set(cluster.processes())) <= 1)
