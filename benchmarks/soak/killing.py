"""Keeps clusters running, and kills their processes at random."""

import os
import random
import signal
import threading
import time
from argparse import Namespace
from collections import Counter
from contextlib import suppress

import psutil
from django.db import connection

from tests.support.workers import Cluster

VICTIMS = {"worker": 6, "helper": 2, "sentinel": 1, "command": 1, "group": 1}


class Killer(threading.Thread):
    """Kills once for each share of the runs, and restarts a command that dies, as systemd would."""

    def __init__(self, options: Namespace) -> None:
        super().__init__(daemon=True)
        self.options, self.random = options, random.Random(options.seed)
        count = 1 if connection.vendor == "sqlite" else 2
        self.clusters = [self._cluster(index) for index in range(count)]
        self.ever = list(self.clusters)
        self.kills: Counter[str] = Counter()
        self.wanted = 0
        self.over = threading.Event()

    def _cluster(self, index: int) -> Cluster:
        """Of two, the second has no threads."""
        return Cluster(self.options.workers, threads=1 if index else self.options.threads)

    def run(self) -> None:
        while not self.over.wait(self.random.uniform(0.1, 0.9)):
            for index, cluster in enumerate(self.clusters):
                if cluster.process.poll() is not None:
                    self.clusters[index] = self._cluster(index)
                    self.ever.append(self.clusters[index])
            if self.kills.total() < self.wanted:
                [victim] = self.random.choices(list(VICTIMS), list(VICTIMS.values()))
                with suppress(psutil.NoSuchProcess, ProcessLookupError, IndexError):  # not up yet
                    self.kill(self.random.choice(self.clusters), victim)
                    self.kills[victim] += 1

    def kill(self, cluster: Cluster, victim: str) -> None:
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

    def finish(self) -> int:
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
