from datetime import UTC, datetime

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

import workflows
from tests.support.pages import read, staff, text, visitor
from tests.support.runs import approval, approve, begin, wait
from workflows.models import Decision, Delegation, Run

pytestmark = pytest.mark.django_db

PAGE = "/admin/workflows/delegation/"


@pytest.fixture
def pair():
    return staff("mia", "Managers"), staff("noor")


@pytest.mark.parametrize("to", ["noor", "NOOR@example.com"])
def test_i_delegate_and_end_it(pair, to):
    mia, noor = pair
    request = wait(begin({"gate": approval()}), "gate")
    visitor(mia).post(PAGE, {"to": to, "workflow": "flow"})
    assert list(workflows.inbox(noor)) == [request]
    assert "You decide for mia · flow" in read(noor, PAGE)
    visitor(mia).post(PAGE, {"end": Delegation.objects.get().pk})
    assert list(workflows.inbox(noor)) == []


def test_the_days_are_whole_days_in_my_time_zone(pair):
    with timezone.override("Asia/Tokyo"):
        visitor(pair[0]).post(PAGE, {"to": "noor", "starts": "2099-03-04", "ends": "2099-03-04"})
    made = Delegation.objects.get()
    assert [made.starts, made.ends] == [datetime(2099, 3, day, 15, tzinfo=UTC) for day in (3, 4)]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ({"to": "nobody"}, "No single account"),
        ({"to": "mia"}, "another person"),
        ({"to": "noor", "ends": "2001-01-01"}, "has passed"),
        ({"to": "noor", "ends": "9999-12-31"}, "too far"),
        ({"to": "noor", "starts": "2099-02-02", "ends": "2099-01-01"}, "end after it starts"),
    ],
)
def test_a_mistake_is_named(pair, data, reason):
    assert reason in text(visitor(pair[0]).post(PAGE, data))
    assert not Delegation.objects.exists()


def test_not_even_a_superuser_makes_sees_or_ends_another_persons(pair):
    mia, noor = pair
    theirs, boss = workflows.delegate(mia, noor), staff("boss", is_superuser=True)
    assert "noor" not in read(boss, PAGE)
    visitor(boss).post(PAGE, {"end": theirs.pk})
    visitor(boss).post(f"{PAGE}{theirs.pk}/delete/", {"post": "yes"})
    visitor(boss).post(PAGE, {"user": mia.pk, "to": "noor"})
    assert [each.user for each in Delegation.objects.order_by("pk")] == [mia, boss]


def test_a_user_with_runs_votes_and_delegations_can_be_deleted_in_the_admin(pair):
    mia, noor = pair
    approve(begin({"gate": approval()}, user=noor), "gate", mia)
    workflows.delegate(mia, noor)
    clerk = visitor(staff("clerk", perms=["view_user", "delete_user"]))
    for user in pair:
        assert clerk.post(f"/admin/auth/user/{user.pk}/delete/", {"post": "yes"}).status_code == 302
    assert [each.username for each in User.objects.all()] == ["clerk"]
    assert (Run.objects.get().requester_name, Decision.objects.get().actor_name) == ("noor", "mia")
