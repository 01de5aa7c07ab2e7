import json
from contextlib import closing

import pytest

from tests.notifications import servers
from tests.support.runs import person


@pytest.fixture
def ana(db):
    return person("ana", email="ana@example.com", first_name="Ana", last_name="Silva")


@pytest.fixture
def max_(db):
    return person("max", "Managers", email="max@example.com", first_name="Max")


@pytest.fixture
def configure(settings):
    def change(**options):
        settings.WORKFLOWS = {**settings.WORKFLOWS, **options}

    return change


@pytest.fixture
def use_smtp(settings):
    def use(port):
        for name, value in servers.smtp_settings(port).items():
            setattr(settings, name, value)

    return use


@pytest.fixture
def smtp(use_smtp):
    with closing(servers.MailServer()) as server:
        use_smtp(server.port)
        yield server


@pytest.fixture
def endpoint(configure):
    with closing(servers.Endpoint()) as server:
        configure(WEBHOOKS=[{"URL": server.url, "SECRET": servers.SECRET}])
        yield server


@pytest.fixture
def silent():
    with servers.silent_server() as server:
        yield server


@pytest.fixture
def silent_port(silent):
    return silent.getsockname()[1]


@pytest.fixture
def mailing_cluster(cluster, settings):
    """Starts real workers with this test's options, and a mail server's port."""

    def start(port):
        changed = {"WORKFLOWS": settings.WORKFLOWS, **servers.smtp_settings(port)}
        return cluster(
            DJANGO_SETTINGS_MODULE="tests.notifications.settings", TEST_SETTINGS=json.dumps(changed)
        )

    return start
