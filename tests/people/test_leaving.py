"""When somebody leaves, the requests that named them are recounted at once."""

import pytest
from django.contrib.auth.models import Group, Permission
from django.db import connection
from django.test.utils import CaptureQueriesContext

import workflows
from tests.support.pages import link, visitor
from tests.support.runs import approval, begin, change, child, define, person, status, wait
from workflows.engine.core import departures
from workflows.models import Run, RunMessage
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db

DIRECT, BY_GROUP = "perm:auth.view_user", "perm:auth.view_group"
WAYS = {
    "deactivated": ("user:max", lambda user, group: change(user, is_active=False)),
    "deactivated in a group": ("group:Managers", lambda user, group: change(user, is_active=False)),
    "deactivated, by address": ("email:max@example.com", lambda u, g: change(u, is_active=False)),
    "deleted": ("group:Managers", lambda user, group: user.delete()),
    "leaves": ("group:Managers", lambda user, group: user.groups.remove(group)),
    "leaves all": (BY_GROUP, lambda user, group: user.groups.clear()),
    "is removed": ("group:Managers", lambda user, group: group.user_set.set([])),
    "group deleted": ("group:Managers", lambda user, group: group.delete()),
    "loses a grant": (DIRECT, lambda user, group: user.user_permissions.clear()),
    "group loses a grant": (BY_GROUP, lambda user, group: group.permissions.clear()),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_only_approver_leaving_blocks_the_run(way):
    named, leave = WAYS[way]
    user = person("max", "Managers", perms=["view_user"], email="max@example.com")
    group = Group.objects.get()
    group.permissions.add(Permission.objects.get(codename="view_group"))
    define({"gate": approval(named)}, "inner")
    runs = [begin({"gate": approval(named)}), Run.objects.get(parent=begin({"sub": child()}))]
    assert [status(run) for run in runs] == ["paused", "paused"]
    leave(user, group)
    drain()
    assert [status(run) for run in runs] == ["blocked", "blocked"]


def test_many_requests_are_recounted_batch_by_batch(max_, monkeypatch):
    monkeypatch.setattr(departures, "_BATCH", 2)
    define({"gate": approval()})
    workflows.start_many("flow", [{}] * 5)
    drain()
    max_.groups.clear()
    assert RunMessage.objects.count() == 1
    for blocked in (2, 4, 5):
        advance("1s")
        assert Run.objects.filter(status="blocked").count() == blocked


def test_somebody_who_is_put_straight_back_causes_no_recount(max_):
    run = begin({"gate": approval()})
    revision = Run.objects.get().revision
    max_.groups.clear()
    max_.groups.add(Group.objects.get())
    drain()
    assert (status(run), Run.objects.get().revision) == ("paused", revision)


def test_saving_an_active_user_costs_nothing(max_):
    with CaptureQueriesContext(connection) as captured:
        max_.save()
    assert len(captured) == 1


def test_a_deactivated_account_cannot_decide_through_its_address(max_):
    left = person("left", email="Left@example.com")
    run = begin({"gate": approval(["email:left@example.com", "user:max"])})
    path = link(wait(run, "gate"), "left@example.com")
    change(left, is_active=False)
    assert visitor().post(path, {"action": "approve"}).status_code == 403
    assert wait(run, "gate").approvals == 0
