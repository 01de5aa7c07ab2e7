"""Real ``manage.py workflows worker`` processes on the test database."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from django.db import connection

from workflows.models import Run

ROOT = Path(__file__).resolve().parents[2]


def eventually(condition, timeout=30):
    """Wait until ``condition()`` is true, and return what it gave."""
    deadline = time.monotonic() + timeout
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still not true after {timeout} s"
        time.sleep(0.02)
    return found


def reaches(run, status, timeout=30):
    eventually(lambda: Run.objects.filter(pk=run.pk, status=status).exists(), timeout)


class Cluster:
    def __init__(self, workers=2, threads=None, **environment):
        options = [f"--workers={workers}", *([f"--threads={threads}"] if threads else [])]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "django", "workflows", "worker", *options],
            cwd=ROOT,
            env={
                **os.environ,
                "TEST_DATABASE_NAME": str(connection.settings_dict["NAME"]),
                **environment,
            },
            start_new_session=True,
        )

    def processes(self):
        """Every living process of the cluster, orphans included."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                ours = os.getsid(process.pid) == self.process.pid
                if ours and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        eventually(lambda: not self.processes())
