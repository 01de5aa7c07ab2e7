"""The inbox is one query and the rule is Python. Random organisations hold them together."""

from contextlib import suppress
from datetime import timedelta
from random import Random

import pytest
from django.contrib.auth.models import Group, Permission
from django.db import transaction

import workflows
from tests.support.runs import approval, begin, person
from workflows import WorkflowError, clock
from workflows.approvals import inbox_pages
from workflows.models import Decision, Wait
from workflows.testing import drain

GROUPS = ["A", "B", "a"]


def organisation(rng):
    users = [
        person(f"u{n}", *rng.sample(GROUPS, rng.randint(0, 2)), email=f"u{n % 4}@example.com")
        for n in range(5)
    ]
    grant = Permission.objects.get(codename="view_group")
    rng.choice(users).user_permissions.add(grant)
    Group.objects.get_or_create(name="B")[0].permissions.add(grant)
    named = [
        *(f"user:{user.username}" for user in users),
        *(f"group:{name}" for name in GROUPS * 2),
        *("perm:auth.view_group", "email:u0@example.com"),
    ]

    def node(**options):
        return approval(
            rng.sample(named, rng.randint(1, 4)),
            exclude=rng.sample(named, rng.choice([0, 0, 1])),
            quorum=rng.choice([1, 1, 2, 3, "all"]),
            veto=rng.random() < 0.3,
            allow_requester=rng.random() < 0.3,
            timeout=rng.choice(["2h", "9d"]),
            escalate_after="1h",
            escalate_to=rng.choice(named),
            **options,
        )

    for name in ("one", "two"):
        nodes = {"a": node(), "b": node(), "c": node(after="a", distinct_from="a")}
        begin(nodes, name=name, user=rng.choice(users))
    return users, named


def stir(rng, users, named):
    user, other = rng.sample(users, 2)
    wait = rng.choice(Wait.objects.order_by("run__workflow", "node"))
    match rng.choice(["vote"] * 5 + ["delegate"] * 4 + ["group", "leave", "reassign", "time"]):
        case "vote":
            wait = rng.choice(workflows.inbox(user).order_by("run__workflow", "node") or [wait])
            rng.choice([workflows.approve] * 4 + [workflows.reject])(wait, user=user)
        case "delegate":
            starts = clock.now() + timedelta(minutes=rng.choice([-30, -30, 30]))
            period = {"starts": starts, "ends": rng.choice([None, starts + timedelta(hours=1)])}
            workflows.delegate(user, other, workflow=rng.choice([None, "one"]), **period)
        case "group":
            user.groups.set(Group.objects.filter(name=rng.choice(GROUPS)))
        case "leave":
            type(user).objects.filter(pk=user.pk).update(is_active=False)
        case "reassign":
            workflows.reassign(wait, rng.sample(named, 3))
        case "time":
            clock.offset += timedelta(minutes=70)
    if rng.random() < 0.7:
        drain()


def takes_a_vote(wait, user):
    before = Decision.objects.count()
    with transaction.atomic():
        with suppress(WorkflowError):
            workflows.approve(wait, user=user)
        counted = Decision.objects.count() > before
        transaction.set_rollback(True)
    return counted


@pytest.mark.django_db
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))]
)
def test_the_inbox_is_exactly_what_approve_accepts(seed, monkeypatch):
    monkeypatch.setattr(inbox_pages, "FEW", 1)
    rng = Random(seed)
    users, named = organisation(rng)
    for _ in range(5):
        for _ in range(5):
            with suppress(WorkflowError):
                stir(rng, users, named)
        for user in users:
            accepted = {wait for wait in Wait.objects.all() if takes_a_vote(wait, user)}
            assert set(workflows.inbox(user)) == accepted
            assert list(workflows.inbox(user)[:2]) == list(workflows.inbox(user))[:2]
    for wait in Wait.objects.filter(status="approved"):
        ayes = wait.decisions.filter(verdict="approved")
        people = [key for aye in ayes for key in {aye.actor, aye.voter}]
        assert len(ayes) >= wait.quorum
        assert len({aye.actor for aye in ayes}) == len({aye.voter for aye in ayes}) == len(ayes)
        assert len(people) == len(set(people))
