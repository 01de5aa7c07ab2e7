"""A slice of an inbox is read in its own way, and must hold what the whole inbox has there."""

import pickle
from datetime import timedelta
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.db.models import Count, F, Q, Window
from django.test.utils import CaptureQueriesContext

import workflows
from tests.support.runs import approval, begin, person, wait
from workflows import clock
from workflows.approvals import inbox_pages
from workflows.approvals.inbox_pages import NEWEST_FIRST, OLDEST_FIRST
from workflows.models import Approver, Wait
from workflows.models.waits import BY_DUE
from workflows.people import folding
from workflows.testing import drain

pytestmark = pytest.mark.django_db

NAMED = [["group:A"], ["group:A", "group:B"], ["user:mia"], ["group:C"], ["user:away"]]


@pytest.fixture
def mia():
    """Asked in several ways, among requests that are not hers or that she cannot decide."""
    mia, away = person("mia", "A", "B"), person("away")
    person("noor", "A", "B", "C")
    for number in range(20):
        gate = approval(NAMED[number % 5], timeout=[None, "9d", "2d"][number % 3])
        name = ["taxi", "hotel"][number % 2]
        begin({"gate": gate, "twin": gate}, name=name, user=mia if number == 0 else None)
    begin({"gate": approval("group:A", timeout="1h")}, name="late")
    workflows.delegate(away, mia, workflow="taxi")
    workflows.approve(workflows.inbox(mia)[0], user=mia)
    clock.offset += timedelta(hours=2)
    return mia


def variations(inbox):
    middle = list(inbox)[9].opened_at
    for order in (OLDEST_FIRST, NEWEST_FIRST, BY_DUE):
        waits = inbox.order_by(*order)
        yield waits
        yield waits.filter(folding.containing("hot", ["title", "run__workflow"]))
        yield waits.filter(run__workflow="taxi").select_related("run")
        yield waits.filter(opened_at__gte=middle)
        yield waits.filter(opened_at__lt=middle).values_list("id", "run__workflow")
    yield inbox.reverse()
    yield inbox.order_by("-id")
    yield inbox.filter(title="absent")
    yield inbox.filter(node__in=[])
    yield inbox.exclude(deadline=None)
    yield inbox.filter(Q(node="twin") | Q(run__workflow="taxi"))
    yield inbox.filter(approvers__role="approver")
    yield inbox.annotate(named=Count("approvers")).values_list("id", "named")
    yield inbox.annotate(total=Window(Count("id"))).values_list("id", "total")
    yield inbox.annotate(name=F("run__workflow")).filter(name="taxi").values("id", "name")
    yield inbox | Wait.objects.filter(run__workflow="late")
    yield inbox & inbox.filter(node="twin")
    yield pickle.loads(pickle.dumps(inbox))


@pytest.mark.parametrize(("few", "most_walked"), [(0, 20), (0, 1), (9, 20), (200, 20)])
def test_a_slice_holds_what_the_whole_inbox_has_there(mia, monkeypatch, few, most_walked):
    monkeypatch.setattr(inbox_pages, "FEW", few)
    monkeypatch.setattr(inbox_pages, "MOST_WALKED", most_walked)
    for number, waits in enumerate(variations(workflows.inbox(mia))):
        whole = list(waits.all())
        for part in (slice(3), slice(5, 9), slice(50)):
            assert list(waits.all()[part]) == whole[part], (number, part)


def test_a_slice_is_lazy_and_is_read_once(mia, monkeypatch, django_assert_num_queries):
    monkeypatch.setattr(inbox_pages, "FEW", 0)
    inbox = workflows.inbox(mia)
    with django_assert_num_queries(0):
        page = inbox.prefetch_related("run")[:5]
    assert len(page) == 5
    with django_assert_num_queries(0):
        assert all(each.run.workflow for each in page)


@pytest.mark.parametrize("few", [0, 200])
def test_the_waits_of_a_page_are_read_at_one_moment(mia, monkeypatch, few):
    monkeypatch.setattr(inbox_pages, "FEW", few)
    inbox = workflows.inbox(mia)
    with CaptureQueriesContext(connection) as queries:
        list(inbox[:5])
    assert sum("workflows_wait" in each["sql"] for each in queries) == 1


def assert_times_are_copied():
    copies = Approver.objects.values_list("wait_id", "opened_at", "deadline")
    assert set(copies) == set(Wait.objects.values_list("id", "opened_at", "deadline"))


def test_later_approvers_find_a_request_at_its_original_place():
    person("mia"), person("noor"), person("omar")
    gate = approval("user:mia", timeout="9d", escalate_after="1h", escalate_to="user:noor")
    request = wait(begin({"gate": gate}), "gate")
    clock.offset += timedelta(hours=2)
    drain()
    assert request.approvers.count() == 2
    assert_times_are_copied()
    workflows.reassign(request, "user:omar")
    assert_times_are_copied()


def test_the_migration_gives_open_requests_their_place(monkeypatch):
    migration = import_module("workflows.migrations.0007_convert_large_values")
    monkeypatch.setattr(migration, "BATCH", 2)
    begin({"a": approval(), "b": approval(timeout="1h"), "c": approval(timeout="2h")})
    Approver.objects.update(opened_at=None, deadline=None)
    migration.copy_times(apps, SimpleNamespace(connection=connection))
    assert_times_are_copied()
