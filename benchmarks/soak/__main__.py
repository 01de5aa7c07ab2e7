"""Drives many runs through real workers while killing their processes at random, then audits them.

    DATABASE_URL=postgres://postgres@127.0.0.1/postgres python -m benchmarks.soak

It makes a scratch database on that server, or without DATABASE_URL a SQLite file, and drops it
afterwards. It prints its figures as JSON, and exits with 1 if the audit finds any fault.
"""

import argparse
import json
import os
import random
import signal
import sys
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import django
import psutil

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from django.db import connection  # noqa: E402

import workflows  # noqa: E402
from tests.site.models import Entry  # noqa: E402
from tests.support.runs import approval, define, event, person, step  # noqa: E402
from tests.support.workers import Cluster  # noqa: E402
from workflows.models import Event, HistoryEntry, NodeRecord, Run, Wait  # noqa: E402

# Each step writes a row in its transaction. Some then sleep, so that kills land before the commit.
NODES = {
    "reserve": step("write", compensate="undo"),
    "check": step("write", after="reserve", config={"seconds": 0.002}),
    "ask": approval(after="reserve"),
    "papers": event("papers", after="reserve", key="input.key"),
    "pay": step("pause", after=["ask", "check"], compensate="undo"),
    "ship": step("write", after=["pay", "papers"], config={"seconds": 0.002}),
}
FATES = {"success": 8, "rejected": 1, "cancelled": 1}
VICTIMS = {"worker": 6, "helper": 2, "sentinel": 1, "command": 1, "group": 1}
MOST_LIVE = 500


class Killer(threading.Thread):
    """Kills once for each share of the runs, and restarts a command that dies, as systemd would."""

    def __init__(self, options):
        super().__init__(daemon=True)
        self.options, self.random = options, random.Random(options.seed)
        count = 1 if connection.vendor == "sqlite" else 2
        self.clusters = [Cluster(options.workers) for _ in range(count)]
        self.ever = list(self.clusters)
        self.kills, self.wanted = Counter(), 0
        self.over = threading.Event()

    def run(self):
        while not self.over.wait(self.random.uniform(0.1, 0.9)):
            for index, cluster in enumerate(self.clusters):
                if cluster.process.poll() is not None:
                    self.clusters[index] = Cluster(self.options.workers)
                    self.ever.append(self.clusters[index])
            if self.kills.total() < self.wanted:
                [victim] = self.random.choices(list(VICTIMS), list(VICTIMS.values()))
                with suppress(psutil.NoSuchProcess, ProcessLookupError, IndexError):  # not up yet
                    self.kill(self.random.choice(self.clusters), victim)
                    self.kills[victim] += 1

    def kill(self, cluster, victim):
        command = psutil.Process(cluster.process.pid)
        sentinel = self.random.choice(command.children())
        children = sorted(sentinel.children(), key=lambda each: (each.create_time(), each.pid))
        if victim == "group":
            os.killpg(command.pid, signal.SIGKILL)
            return
        count = self.options.workers  # they are forked first
        among = {"worker": children[:count], "helper": children[count:]}
        among |= {"sentinel": [sentinel], "command": [command]}
        self.random.choice(among[victim]).kill()

    def finish(self):
        """Stops every cluster. Returns how many processes were left behind."""
        self.over.set()
        self.join()
        try:
            for cluster in self.clusters:
                cluster.stop()
            give_up = time.monotonic() + 10
            while (left := sum(len(each.processes()) for each in self.ever)) > 0:
                if time.monotonic() > give_up:
                    break
                time.sleep(0.2)
            return left
        finally:
            for cluster in self.ever:
                if cluster.processes():
                    cluster.kill()


def drive(options, killer):
    """Play the requesters, the approver and the other systems. Returns each run's intended end,
    and the longest time for which runs were live but no worker recorded anything."""
    chance, manager = random.Random(options.seed), person("max", "Managers")
    define(NODES, on_end="write")
    fates, answered = {}, set()
    began = moved_at = time.monotonic()
    latest, stall = None, 0.0
    while time.monotonic() - began < options.timeout:
        live = Run.objects.filter(ended_at=None).count()
        if not live and len(fates) == options.runs:
            break
        # Runs are let in as kills happen, so that every kill meets work in progress.
        allowed = options.runs * (killer.kills.total() + 1) // (options.kills + 1)
        for _ in range(min(allowed - len(fates), MOST_LIVE - live, 25)):
            key = f"order {len(fates)}"
            if chance.random() < 0.5:  # before its wait
                workflows.send_event("papers", key=key, id=key)
            run = workflows.start("flow", {"key": key})
            [fates[run.pk]] = chance.choices(list(FATES), list(FATES.values()))
        if len(fates) >= allowed:
            killer.wanted = min(killer.kills.total() + 1, options.kills)
        for wait in Wait.objects.open():
            if wait.pk not in answered:
                answered.add(wait.pk)
                answer(wait, fates[wait.run_id], manager)
        newest = HistoryEntry.objects.filter(kind="node_success").values_list("id").last()
        if newest != latest or not live:
            latest, moved_at = newest, time.monotonic()
        stall = max(stall, time.monotonic() - moved_at)
        time.sleep(0.05)
    return fates, stall


def answer(wait, fate, manager):
    if wait.node == "ask":
        (workflows.reject if fate == "rejected" else workflows.approve)(wait, user=manager)
    elif wait.node == "papers":  # for half of the runs, a repeat of the early one
        workflows.send_event("papers", key=wait.key, id=wait.key)
    elif fate == "cancelled":
        workflows.cancel(wait.run_id)
    else:
        workflows.send_event("settled", run=wait.run_id)


def audit(fates, options):
    ends = dict(Run.objects.values_list("id", "status"))
    written = defaultdict(Counter)
    for run, node in Entry.objects.values_list("run", "node").iterator():
        written[run][node] += 1
    checked = set(NodeRecord.objects.filter(name="check", done=True).values_list("run", flat=True))
    missing = doubled = 0
    for key, fate in fates.items():
        expected = Counter(["reserve", "on_end"])
        expected.update(
            {
                "success": ["check", "pay", "ship"],
                "cancelled": ["check", "pay", "undo pay", "undo reserve"],
                "rejected": ["undo reserve", *["check"] * (key in checked)],
            }[fate]
        )
        missing += (expected - written[str(key)]).total()
        doubled += (written[str(key)] - expected).total()
    once = ("node_success", "event_received", "approved", "rejected", *(f"run_{f}" for f in FATES))
    told = Counter(HistoryEntry.objects.filter(kind__in=once).values_list("run", "kind", "node"))
    received = Wait.objects.filter(status="received").count()
    return {
        "runs lost or never started": options.runs - len(ends),
        "runs stuck": Run.objects.filter(ended_at=None).count(),
        "runs with the wrong end": sum(ends.get(key) != fate for key, fate in fates.items()),
        "writes missing": missing,
        "writes doubled or unwanted": doubled,
        "history entries doubled": sum(count > 1 for count in told.values()),
        "events lost or doubled": abs(Event.objects.exclude(used_at=None).count() - received),
        "waits left open": Wait.objects.open().count(),
    }


def soak(options):
    killer, began = Killer(options), time.monotonic()
    killer.start()
    try:
        fates, stall = drive(options, killer)
        seconds = time.monotonic() - began
    finally:
        orphans = killer.finish()
    deaths = HistoryEntry.objects.filter(kind="attempt_failed").count()
    version = ".".join(map(str, connection.get_database_version()))
    return {
        "database": f"{connection.display_name} {version}",
        "seed": options.seed,
        "clusters": len(killer.clusters),
        "workers in each": options.workers,
        "runs": {"all": len(fates), **Counter(fates.values())},
        "kills": {"all": killer.kills.total(), **killer.kills},
        "atomic writes": Entry.objects.count(),
        "steps taken over": deaths + NodeRecord.objects.filter(alone=True).count(),
        "seconds": round(seconds),
        "longest stall in seconds": round(stall, 1),
        "faults": {**audit(fates, options), "orphan processes": orphans},
    }


def main():
    share = 1 if connection.vendor == "postgresql" else 10
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=10_000 // share, help="default: %(default)s")
    parser.add_argument("--kills", type=int, default=200 // share, help="default: %(default)s")
    parser.add_argument("--workers", type=int, default=2, help="in each cluster; default: 2")
    parser.add_argument("--seed", type=int, default=1, help="for fates and victims; default: 1")
    parser.add_argument("--timeout", type=int, default=1800, help="seconds; default: 1800")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that it still cleans up

    original = connection.settings_dict["NAME"]
    scratch = connection.creation.create_test_db(verbosity=0, autoclobber=True)
    try:
        figures = soak(options)
    finally:
        connection.creation.destroy_test_db(original, verbosity=0)
        Path(f"{scratch}-worker.lock").unlink(missing_ok=True)
    print(json.dumps(figures, indent=2))
    return int(any(figures["faults"].values()))


if __name__ == "__main__":
    sys.exit(main())
