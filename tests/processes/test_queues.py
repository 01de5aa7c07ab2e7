"""Claiming a request, and releasing it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

import workflows
from tests.engine.rewinds.support import (
    asked,
)
from tests.support.runs import (
    approval,
    begin,
    complete,
    node,
    person,
    reject,
    task,
    wait,
)
from workflows import (
    Conflict,
    NotAllowed,
)
from workflows.testing import advance

pytestmark = pytest.mark.django_db


@pytest.fixture
def carl(db):
    return person("carl", "Clerks")


@pytest.fixture
def claimed(cleo, carl):
    run = begin({"work": task(escalate_after="2d", escalate_to="group:Managers")})
    return workflows.claim(wait(run, "work"), user=cleo)


def test_it_leaves_the_others_inboxes_until_it_is_released(claimed, cleo, carl):
    assert (asked(cleo), asked(carl)) == (["work"], [])
    assert [each.username for each in workflows.deciders(claimed)] == ["cleo"]
    for command in (workflows.claim, workflows.complete):
        with pytest.raises(Conflict) as refusal:
            command(claimed, user=carl)
        assert refusal.value.code == "claimed"
    with pytest.raises(NotAllowed):
        workflows.release(claimed, user=carl)
    workflows.claim(claimed, user=cleo)

    workflows.release(claimed, user=cleo)
    workflows.release(claimed, user=cleo)

    assert asked(carl) == ["work"]


def test_an_operator_can_release_it(claimed, carl):
    workflows.release(claimed, user=person("op", perms=["reassign_approval"]))
    assert asked(carl) == ["work"]


def test_only_somebody_who_could_settle_it_alone_can_claim(max_, fin):
    person("mia", "Managers")
    run = begin({"one": approval(), "two": approval(quorum=2)})
    for name, user, code in (("one", fin, "not_approver"), ("two", max_, "not_claimable")):
        with pytest.raises(NotAllowed) as refusal:
            workflows.claim(wait(run, name), user=user)
        assert refusal.value.code == code


def deactivate(user):
    user.is_active = False
    user.save()


@pytest.mark.parametrize(
    "end",
    [
        lambda user, request: advance("2d"),
        lambda user, request: deactivate(user),
        lambda user, request: user.delete(),
        lambda user, request: user.groups.clear(),
        lambda user, request: workflows.reassign(request, "carl"),
    ],
)
def test_it_ends_on_escalation_and_with_its_holders_authority(end, claimed, cleo, carl):
    end(cleo, claimed)
    assert asked(carl) == ["work"]


def test_a_holder_who_left_unnoticed_holds_nobody_up(claimed, cleo, carl):
    type(cleo).objects.filter(pk=cleo.pk).update(is_active=False)
    assert workflows.complete(claimed, user=carl).status == "completed"


@pytest.mark.parametrize(
    "end",
    [lambda each: advance("2h"), lambda each: each.delete(), lambda each: deactivate(each.to)],
)
def test_a_delegates_claim_ends_with_their_delegation(end, cleo, carl, fin):
    delegation = workflows.delegate(cleo, fin, ends=timezone.now() + timedelta(hours=1))
    workflows.claim(wait(begin({"work": task()}), "work"), user=fin)
    assert asked(carl) == []
    end(delegation)
    assert asked(carl) == ["work"]


def test_the_holders_delegate_can_finish_it(claimed, cleo, fin):
    workflows.delegate(cleo, fin)
    assert asked(fin) == ["work"]
    assert workflows.complete(claimed, user=fin).status == "completed"


@pytest.mark.django_db(transaction=True)
def test_of_ten_who_claim_at_once_one_wins():
    clerks = [person(f"clerk{n}", "Clerks") for n in range(10)]
    request, barrier = wait(begin({"work": task()}), "work"), threading.Barrier(len(clerks))

    def attempt(user):
        try:
            connection.ensure_connection()
            barrier.wait()
            return workflows.claim(request.pk, user=user).claimed_by_name
        except Conflict as refusal:
            return refusal.code
        finally:
            connection.close()

    with ThreadPoolExecutor(len(clerks)) as pool:
        answers = list(pool.map(attempt, clerks))

    request.refresh_from_db()
    assert sorted(answers) == [*["claimed"] * 9, request.claimed_by_name]


def test_a_delegate_of_two_finishes_it_for_the_holder():
    lea, mo, dan = person("lea", "Clerks"), person("mo", "Clerks"), person("dan")
    for away in (lea, mo):
        workflows.delegate(away, dan)
    run = begin({"work": task()})
    workflows.claim(wait(run, "work"), user=mo)
    complete(run, "work", dan)
    assert node(run, "work")["result"]["on_behalf_of"] == "mo"


def test_a_delegate_who_is_asked_too_casts_their_own_vote(max_):
    dan = person("dan", "Managers")
    workflows.delegate(max_, dan)
    run = begin({"ask": approval(veto=False)})
    workflows.claim(wait(run, "ask"), user=max_)
    reject(run, "ask", dan)
    assert asked(max_) == ["ask"]
