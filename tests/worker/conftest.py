import json
from itertools import count

import pytest

import workflows
from tests.support.workers import eventually
from tests.worker import workflows as handlers  # noqa: F401


class Gate:
    """Holds the ``gated`` handler in the middle of its call."""

    def __init__(self, path):
        self.path = path
        path.mkdir()
        (path / "calls").touch()

    def start(self, name="flow", **input):
        return workflows.start(name, {"gate": str(self.path), **input})

    @property
    def calls(self):
        """The process of each call so far."""
        return [int(line) for line in (self.path / "calls").read_text().split()]

    def reached(self, times=1):
        eventually(lambda: len(self.calls) >= times)
        return self.calls[times - 1]

    def open(self, only=None):
        (self.path / (f"open {only}" if only else "open")).touch()


@pytest.fixture
def gates(tmp_path):
    numbers = count()
    return lambda: Gate(tmp_path / f"gate{next(numbers)}")


@pytest.fixture
def gate(gates):
    return gates()


@pytest.fixture
def serve(cluster):
    """As ``cluster``, with the handlers of this folder. ``options`` go into ``WORKFLOWS``."""

    def start(workers=2, options=None, **environment):
        settings = {"DJANGO_SETTINGS_MODULE": "tests.worker.settings"}
        return cluster(workers, TEST_WORKFLOWS=json.dumps(options or {}), **settings, **environment)

    return start
