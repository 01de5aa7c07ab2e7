"""Short ways to open and post our pages with Django's test client."""

import html
from datetime import date

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils.html import strip_tags

from tests.support.runs import person
from workflows.approvals import links
from workflows.people.directory import holders_of

INBOX = "/admin/workflows/approval/"
MARKUP = "<img src=x onerror=alert(1)>"
ABOUT_CLAIM = {"model": "testsite.Claim", "fields": ["amount", "purpose", "manager"]}
DAY = date(2031, 3, 4)


def staff(name, *groups, **fields):
    return person(name, *groups, **{"is_staff": True, "email": f"{name}@example.com", **fields})


def visitor(user=None, **options):
    client = Client(**options)
    if user is not None:
        client.force_login(user)
    return client


def decision_path(wait):
    return reverse("admin:workflows_approval_change", args=[wait.pk])


def account_path(wait):
    return reverse("workflows:decide", args=[wait.pk])


def link(wait, address="counsel@example.com"):
    return links.path_for(wait, holders_of([address])[0])


def text(response):
    """What a person reads on the page."""
    return " ".join(html.unescape(strip_tags(response.text.replace("><", "> <"))).split())


def read(user, path, **query):
    response = visitor(user).get(path, query)
    assert response.status_code == 200
    return text(response)


def queries(client, path):
    client.get(path)  # fills the caches
    with CaptureQueriesContext(connection) as captured:
        assert client.get(path).status_code == 200
    return [each["sql"] for each in captured]
