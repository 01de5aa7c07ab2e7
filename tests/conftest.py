from pathlib import Path

import pytest
from django.db import connection

from tests.support.runs import person
from tests.support.workers import Cluster
from workflows.authoring import registry

pytest_plugins = ["tests.support.browser", "tests.support.commands"]


def pytest_runtest_setup(item):
    for mark in item.iter_markers("only_on"):
        if connection.vendor not in mark.args:
            pytest.skip(f"needs {' or '.join(mark.args)}; point DATABASE_URL at one")


@pytest.fixture(scope="session", autouse=True)
def remove_lock_file():
    yield
    Path(f"{connection.settings_dict['TEST']['NAME']}-worker.lock").unlink(missing_ok=True)


@pytest.fixture(autouse=True)
def restore_registry():
    before = dict(registry.handlers), dict(registry.workflows)
    yield
    for current, saved in zip((registry.handlers, registry.workflows), before, strict=True):
        current.clear()
        current.update(saved)


@pytest.fixture
def cluster(transactional_db):
    """Call it to start real workers. They are killed when the test ends."""
    started = []

    def start(*args, **environment):
        started.append(Cluster(*args, **environment))
        return started[-1]

    yield start
    for each in started:
        each.kill()


@pytest.fixture
def ana(db):
    """A requester."""
    return person("ana")


@pytest.fixture
def max_(db):
    """A manager."""
    return person("max", "Managers")


@pytest.fixture
def fin(db):
    """Somebody in Finance."""
    return person("fin", "Finance")


@pytest.fixture
def cleo(db):
    """A clerk, who does tasks."""
    return person("cleo", "Clerks", email="cleo@example.com")


@pytest.fixture
def storage(settings, tmp_path):
    """The folder in which uploads are kept."""
    backend = "django.core.files.storage.FileSystemStorage"
    private = {"BACKEND": backend, "OPTIONS": {"location": tmp_path / "uploads"}}
    settings.STORAGES = {**settings.STORAGES, "private": private}
    settings.MEDIA_ROOT = tmp_path / "media"  # for the files of subjects
    settings.WORKFLOWS = {**settings.WORKFLOWS, "STORAGE": "private"}
    return tmp_path / "uploads"
