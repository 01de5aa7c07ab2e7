import pytest
from django.test import Client

from tests.support.runs import person


@pytest.fixture
def staff(db):
    """``staff(name, *groups, perms="…")`` is a client logged in as a new staff user."""

    def log_in(name, *groups, perms=""):
        client = Client()
        client.user = person(name, *groups, perms=perms.split(), is_staff=True)
        client.force_login(client.user)
        return client

    return log_in


@pytest.fixture
def root(db):
    client = Client()
    client.user = person("root", is_staff=True, is_superuser=True)
    client.force_login(client.user)
    return client
