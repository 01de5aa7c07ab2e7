"""The same rules hold at every door: the admin's form, its bulk action, the page and a link."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

import workflows
from tests.site.models import Claim
from tests.support.pages import (
    ABOUT_CLAIM,
    INBOX,
    account_path,
    decision_path,
    link,
    staff,
    text,
    visitor,
)
from tests.support.runs import approval, begin, define, status, statuses, step, wait, written
from workflows import clock
from workflows.graph import durations
from workflows.models import Decision, Wait
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


class Door:
    def __init__(self, name):
        self.name = name

    def naming(self, *users):
        by_link = self.name == "link"
        return [f"email:{each.email}" if by_link else f"user:{each.username}" for each in users]

    def prepare(self, request, user, action):
        """A function that posts the decision."""
        data = {"action": action, "selected": request.pk}
        if self.name == "link":
            client, path = visitor(), link(request, user.email)
        else:
            paths = {"admin": decision_path(request), "page": account_path(request), "bulk": INBOX}
            client, path = visitor(user), paths[self.name]
        return lambda: client.post(path, data)

    def decide(self, request, user, action="approve"):
        response = self.prepare(request, user, action)()
        drain()
        return response


@pytest.fixture(params=["admin", "bulk", "page", "link"])
def door(request):
    return Door(request.param)


@pytest.fixture
def mia():
    return staff("mia")


@pytest.fixture
def noor():
    return staff("noor")


def gated(approvers, **options):
    return {"gate": approval(approvers, **options), "pay": step("write", after="gate")}


@pytest.mark.parametrize(("action", "ending"), [("approve", "success"), ("reject", "rejected")])
def test_only_a_yes_passes_the_gate(door, mia, action, ending):
    run = begin(gated(door.naming(mia)))
    door.decide(wait(run, "gate"), mia, action)
    assert status(run) == ending
    assert written(run) == (["pay"] if action == "approve" else [])


def test_a_requester_is_refused_even_as_superuser_and_approver(door, mia):
    boss = staff("boss", is_superuser=True)
    run = begin(gated(door.naming(boss, mia)), user=boss)
    assert "You cannot decide this request" in text(door.decide(wait(run, "gate"), boss))
    assert not Decision.objects.exists()


def test_being_superuser_makes_nobody_an_approver(door, mia):
    run = begin(gated(door.naming(mia)))
    door.decide(wait(run, "gate"), staff("boss", is_superuser=True))
    assert not Decision.objects.exists()


def test_excluded_people_and_earlier_approvers_are_refused(door, mia, noor):
    author, last = staff("author"), staff("last")
    everyone = door.naming(mia, noor, author, last)
    second = approval(everyone, after="first", distinct_from="first", exclude="user:author")
    run = begin({"first": approval(everyone), "second": second})
    door.decide(wait(run, "first"), mia)
    for refused in (mia, author):
        door.decide(wait(run, "second"), refused)
    assert wait(run, "second").approvals == 0
    door.decide(wait(run, "second"), noor)
    assert status(run) == "success"


def test_approving_one_of_two_requests_leaves_the_other_open(door, mia):
    run = begin({"legal": approval(door.naming(mia)), "finance": approval(door.naming(mia))})
    door.decide(wait(run, "legal"), mia)
    assert statuses(run) == {"legal": "success", "finance": "paused"}


def test_a_rejection_closes_the_other_request(door, mia, noor):
    run = begin({"legal": approval(door.naming(mia)), "finance": approval(door.naming(noor))})
    other = wait(run, "finance")
    door.decide(wait(run, "legal"), mia, "reject")
    door.decide(other, noor)
    assert status(run) == "rejected"
    assert not other.decisions.exists()


def test_one_person_has_one_vote_whatever_names_them(door, noor):
    both = staff("both", "Legal", "Finance")
    named = [*door.naming(both, noor), "group:Legal", "group:Finance"]
    run = begin(gated(named, quorum=2))
    request = wait(run, "gate")
    for each in (door, door, Door("admin"), Door("link")):
        each.decide(request, both)
    assert wait(run, "gate").approvals == 1


def test_publishing_a_smaller_quorum_does_not_change_a_run(door, mia, noor):
    run = begin(gated(door.naming(mia, noor), quorum=2))
    define(gated(door.naming(mia, noor)))
    door.decide(wait(run, "gate"), mia)
    assert status(run) == "paused"


def test_a_decision_on_a_changed_subject_is_refused_and_a_new_round_opens(door, mia):
    claim = Claim.objects.create(amount=100)
    run = begin(gated(door.naming(mia)), about=claim, subject=ABOUT_CLAIM)
    first = wait(run, "gate")
    Claim.objects.update(amount=10_000)
    assert "has changed" in text(door.decide(first, mia))
    door.decide(first, mia)
    assert not Decision.objects.exists()
    assert wait(run, "gate").round == 2


def test_a_vote_after_the_deadline_is_refused_before_any_worker_notices(door, mia):
    run = begin(gated(door.naming(mia), timeout="1h"))
    post = door.prepare(wait(run, "gate"), mia, "approve")
    clock.offset += durations.parse("2h")
    post()
    drain()
    assert status(run) == "timed_out"


def test_a_deadline_that_passes_after_the_vote_changes_nothing(door, mia):
    run = begin(gated(door.naming(mia), timeout="1h"))
    door.prepare(wait(run, "gate"), mia, "approve")()
    advance("2h")
    assert status(run) == "success"


def test_deciding_works_after_the_requester_and_a_voter_are_deleted(door, mia, noor):
    ana = staff("ana")
    run = begin(gated(door.naming(mia, noor), quorum=2), user=ana)
    request = wait(run, "gate")
    door.decide(request, mia)
    ana.delete()
    mia.delete()
    door.decide(request, noor)
    assert status(run) == "success"
    page = text(visitor(staff("op", perms=["view_run"])).get(decision_path(request)))
    assert "From ana" in page
    assert "Approved mia" in page


def test_a_request_that_was_reassigned_refuses_its_old_approver(door, mia, noor):
    run = begin(gated(door.naming(mia)))
    post = door.prepare(wait(run, "gate"), mia, "approve")
    workflows.reassign(wait(run, "gate"), noor)
    post()
    assert not Decision.objects.exists()


def test_a_comment_that_cannot_be_stored_is_refused(door, mia):
    request = wait(begin(gated(door.naming(mia))), "gate")
    path = {"admin": decision_path(request), "page": account_path(request), "bulk": INBOX}
    data = {"action": "approve", "selected": request.pk, "comment": "a\0b"}
    response = visitor(mia).post(path.get(door.name) or link(request, mia.email), data, follow=True)
    assert "null" in text(response).lower() or "NUL" in text(response)
    assert not Decision.objects.exists()


@pytest.mark.slow
def test_racing_decisions_have_one_outcome(door, transactional_db, monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    voters = [staff(f"voter{index}") for index in range(10)]
    run = begin(gated(door.naming(*voters)))
    request, barrier = wait(run, "gate"), Barrier(10)
    actions = ["approve", "reject"] * 5
    posts = [door.prepare(request, *pair) for pair in zip(voters, actions, strict=True)]

    def race(post):
        barrier.wait()
        try:
            return post().status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(10) as pool:
        assert set(pool.map(race, posts)) <= {200, 302, 409, 410}
    drain()
    [vote] = Decision.objects.all()
    assert Wait.objects.get().status == vote.verdict
    assert written(run) == (["pay"] if vote.verdict == "approved" else [])
