"""Over random people, delegations, bars and renames: an action is offered exactly when it is
accepted, and nobody is shown a marker that they may not see.

The office keeps its own account of who was asked what, by identity and never by name.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from random import Random

import pytest
from django.contrib.auth.models import Group, User
from django.core import mail
from django.db import transaction

import workflows
from tests.support.admin import url
from tests.support.pages import INBOX, account_path, decision_path, staff, visitor
from tests.support.runs import approval, begin, event, step
from workflows import Fail, WorkflowError
from workflows.approvals.links import run_path
from workflows.models import Decision, HistoryEntry, Wait
from workflows.testing import drain

OPERATOR = ["view_run", "cancel_run", "retry_run", "set_result", "reassign_approval"]
MARKER = re.compile(r"MARK[a-z]+\d+")
SEEN_FROM = {  # for each kind of marker, the requests that may show it
    "value": ("first", "second"),
    "score": ("first", "second"),
    "note": ("first", "second"),
    "mid": ("second",),
}


@dataclass
class Asked:
    wait: Wait
    named: list
    excluded: list


class Office:
    def __init__(self, rng):
        self.rng, self.numbers = rng, count()
        self.users = [staff(f"u{n}", *rng.sample("AB", rng.randint(0, 2))) for n in range(5)]
        self.groups = [Group.objects.get_or_create(name=name)[0] for name in "AB"]
        self.operator = staff("op", perms=OPERATOR)
        self.requester = rng.choice(self.users)
        self.delegations, self.asked, self.bound, self.barred = [], {}, {}, {}
        self.made_in = {}  # for each marker, its round
        self.round = 0
        names = [f"user:u{n}" for n in range(5)] + ["group:A", "group:B"]
        self.about = f"u{rng.randrange(5)}"
        self.people = {
            node: (rng.sample(names, 3), rng.sample([*names, "from:input.about"], 1))
            for node in ("first", "second")
        }
        self.run = begin(self.nodes(), self.new_round(), user=self.requester, title="{input.value}")

    def marker(self, kind):
        marker = f"MARK{kind}{next(self.numbers)}"
        self.made_in[marker] = (kind, self.round)
        return marker

    def nodes(self):
        def pay(ctx):
            raise Fail(self.marker("error"))

        workflows.handler("marked")(lambda ctx: self.marker(ctx.node))
        workflows.handler("declined")(pay)

        def gate(name, **options):
            approvers, exclude = self.people[name]
            quorum = self.rng.choice([1, 1, 2])
            options["allow_send_back"] = name == "first" or self.rng.random() < 0.5
            return approval(approvers, exclude=exclude, quorum=quorum, **options)

        return {
            "score": step("marked", redo=True),
            "side": step("marked", redo=True),
            "bank": event(key=repr(self.marker("key"))),
            "first": gate("first", after="score", title="{results.score}"),
            "mid": step("marked", after="first", redo=True),
            "second": gate("second", after="mid", title="{results.mid}"),
            "pay": step("declined", after="second", hold_on_failure=True),
        }

    def new_round(self):
        self.round += 1
        for each in (*self.users, *self.groups):
            name = f"user:{each.username}" if isinstance(each, User) else f"group:{each.name}"
            self.bound[name] = each
        self.note_bars()
        return {"value": self.marker("value"), "about": self.about}

    def note_bars(self):
        for each in (*self.users, *self.groups):
            name = f"user:{each.username}" if isinstance(each, User) else f"group:{each.name}"
            self.barred.setdefault(name, set()).add(each)

    def settle(self):
        drain()
        for wait in Wait.objects.approvals().exclude(id__in=self.asked):
            approvers, [exclude] = self.people[wait.node]
            name = f"user:{self.about}" if exclude.startswith("from:") else exclude
            now = [each for each in (*self.users, *self.groups) if str(each) == name.split(":")[1]]
            self.barred[name].update(now)
            named = [self.bound[each] for each in approvers]
            self.asked[wait.id] = Asked(wait, named, list(self.barred[name]))

    def stir(self):
        rng = self.rng
        user, other = rng.sample(self.users, 2)
        waits = list(Wait.objects.open().approvals())
        moves = ["vote"] * 5 + ["resubmit"] * 3 + ["delegate"] * 2
        match rng.choice([*moves, "return", "rename", "rename group", "join", "reassign", "leave"]):
            case "vote" if waits and (voters := workflows.deciders(waits[0])):
                may_return = self.run.graph.approvals[waits[0].node].allow_send_back
                vote = rng.choice([workflows.approve] * 2 + [workflows.send_back] * may_return)
                note = self.marker("note" if waits[0].node == "first" else "mid")
                vote(waits[0], user=rng.choice(voters).user, comment=note)
            case "resubmit" if workflows.describe(self.run)["sent_back"]:
                workflows.resubmit(self.run, user=None, input=self.new_round())
            case "delegate":
                self.delegations.append(workflows.delegate(user, other))
            case "return" if self.delegations:
                self.delegations.pop(0).delete()
            case "rename":
                name, user.username = user.username, f"x{next(self.numbers)}"
                user.save()
                if rng.random() < 0.5:
                    self.users.append(staff(name, email=f"{next(self.numbers)}@example.com"))
            case "rename group":
                group = rng.choice(self.groups)
                group.name = f"g{next(self.numbers)}"
                group.save()
            case "join":
                user.groups.set(rng.sample(self.groups, 1))
            case "reassign" if waits:
                workflows.reassign(waits[0], [user, other])
                self.asked[waits[0].id].named = [user, other]
            case "leave" if rng.random() < 0.5:
                user.is_active = False
                user.save()

    def is_asked(self, user, asked):
        """Themselves, or for somebody who is away."""

        def is_among(who, some):
            return who in some or any(group in some for group in who.groups.all())

        def is_named(who):
            return (
                who.is_active and is_among(who, asked.named) and not is_among(who, asked.excluded)
            )

        is_open = Wait.objects.open().filter(id=asked.wait.id).exists()
        away = [each.user for each in self.delegations if each.to == user and is_open]
        is_free = user.is_active and not is_among(user, asked.excluded)
        return is_free and any(map(is_named, [user, *away]))

    def may_see(self, user):
        if user in (self.requester, self.operator):
            return set(self.made_in)
        voted = set(Decision.objects.filter(actor=f"user:{user.pk}").values_list("wait", flat=True))
        theirs = [
            each.wait
            for each in self.asked.values()
            if each.wait.id in voted or self.is_asked(user, each)
        ]
        return {
            marker
            for marker, (kind, round) in self.made_in.items()
            if any(wait.node in SEEN_FROM.get(kind, ()) and wait.round >= round for wait in theirs)
        }


def everything_shown_to(user, office):
    client, run, waits = visitor(user), office.run, list(Wait.objects.approvals())
    api = ["runs/", f"runs/{run.id}/", f"runs/{run.id}/history/", "approvals/?decided=true"]
    paths = [f"/workflows/api/{each}" for each in api]
    paths += [run_path(run), INBOX, f"{INBOX}?show=decided", url("run_changelist")]
    paths += [url("run_change", run), url("run_resubmit", run)]
    paths += [url("run_node", run, node=name) for name in ("score", "first", "mid", "pay", "bank")]
    for wait in waits[-3:]:
        paths += [f"/workflows/api/approvals/{wait.id}/", account_path(wait)]
    paths += map(decision_path, waits[:1])
    yield from ((path, client.get(path).text) for path in paths)
    ticked = {"action": "reject", "selected": [each.id for each in waits if not each.is_open]}
    yield "bulk", client.post(INBOX, ticked).text
    title = workflows.describe(run)["title"]
    for path in (url("run_changelist", q=title), f"{INBOX}?show=decided&q={title}"):
        if "/change/" in client.get(path).text:
            yield path, title
    with suppress(workflows.NotFound):
        yield "describe", json.dumps(workflows.describe(run, user=user))


def is_accepted(command):
    before = HistoryEntry.objects.count()
    with transaction.atomic():
        with suppress(WorkflowError):
            command()
        has_counted = HistoryEntry.objects.count() > before
        transaction.set_rollback(True)
    return has_counted


def offers_and_commands(user, office):
    """Each action by name, whether it is offered, and how to ask for it."""
    run, by = office.run, {"user": user}
    try:
        shown = workflows.describe(run, **by)
    except workflows.NotFound:
        shown = {"nodes": {}}

    def offered(where, name):
        return bool(where.get("actions", {}).get(name, {}).get("allowed"))

    yield "cancel", offered(shown, "cancel"), lambda: workflows.cancel(run, **by)
    yield "resubmit", offered(shown, "resubmit"), lambda: workflows.resubmit(run, **by)
    yield "comment", offered(shown, "comment"), lambda: workflows.comment(run, "Hm", **by)
    for name in ("pay", "bank", "first"):
        node = shown["nodes"].get(name, {})
        yield "retry", offered(node, "retry"), lambda n=name: workflows.retry(run, n, **by)
        yield (
            "set",
            offered(node, "set_result"),
            lambda n=name: workflows.set_result(run, n, 1, **by),
        )
    for wait in Wait.objects.approvals().order_by("-opened_at")[:2]:
        try:
            request = workflows.describe_request(wait, **by)
        except WorkflowError:
            request = {}
        for vote in (workflows.approve, workflows.reject, workflows.send_back):
            name = vote.__name__
            yield name, offered(request, name), lambda v=vote, w=wait: v(w, comment="Hm", **by)
        yield (
            "reassign",
            offered(request, "reassign"),
            (lambda w=wait: workflows.reassign(w, "email:law@example.com", **by)),
        )
        may_decide = user in [each.user for each in workflows.deciders(wait)]
        assert may_decide == offered(request, "approve")
        assert not may_decide or office.is_asked(user, office.asked[wait.id])


def check_mail(office):
    for message in mail.outbox:
        user = User.objects.get(email=message.to[0])
        texts = [message.subject, message.body, message.alternatives[0][0]]
        assert set(MARKER.findall(" ".join(texts))) <= office.may_see(user), message.subject
    mail.outbox.clear()


@pytest.mark.django_db
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 10))]
)
def test_what_is_offered_is_accepted_and_what_is_hidden_stays_so(seed):
    office = Office(Random(seed))
    office.settle()
    accepted, shown = set(), set()
    for _ in range(3):
        for _ in range(10):
            with suppress(WorkflowError):
                office.stir()
            office.settle()
            check_mail(office)
        for user in (*office.users, office.operator):
            for name, is_offered, command in offers_and_commands(user, office):
                assert is_offered == is_accepted(command), (name, user)
                accepted.add(is_offered)
        for user in office.rng.sample(office.users, 4):
            allowed = office.may_see(user)
            for place, text in everything_shown_to(user, office):
                markers = set(MARKER.findall(text))
                assert markers <= allowed, (user, place)
                shown |= markers
    assert accepted == {True, False}
    assert shown
