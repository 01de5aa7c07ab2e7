"""Renaming anybody moves no authority, lifts no bar and counts as no edit."""

import pytest
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group

import workflows
from tests.site.models import Claim, Order
from tests.support.pages import account_path, read
from tests.support.runs import (
    approval,
    approve,
    begin,
    change,
    child,
    define,
    event,
    node,
    person,
    send,
    status,
    step,
    wait,
)
from workflows.models import Wait
from workflows.people.directory import holders_of
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db

MANAGED = {"model": "testsite.Claim", "fields": ["amount", "manager"]}


def deciders():
    drain()
    return [each.user for each in workflows.deciders(Wait.objects.open().approvals().get())]


def hand_name_over(user, *groups):
    name = user.username
    change(user, username=f"{name}.old")
    return person(name, *groups)


@pytest.mark.parametrize("moment", ["queued", "before it opens", "open"])
@pytest.mark.parametrize("named", ["user:bob", "from:input.who", "from:[n for n in input.all]"])
def test_an_approver_is_whoever_had_the_name_when_the_run_began(named, moment):
    bob = person("bob")
    define({"go": event(), "gate": approval(named, after="go")})
    run = workflows.start("flow", {"who": "bob", "all": ["bob"]})
    if moment != "queued":
        drain()
    if moment == "open":
        send(run)
    hand_name_over(bob)
    if moment != "open":
        send(run)
    assert deciders() == [bob]


@pytest.mark.parametrize("named", ["from:requester", "from:subject.manager"])
@pytest.mark.parametrize("in_child", [False, True])
def test_so_are_the_requester_and_a_subjects_user(named, in_child, ana):
    define({"gate": approval("from:input.who", allow_requester=True)}, "inner")
    gate = approval(named, after="go", allow_requester=True)
    if in_child:
        gate = child(after="go", input={"who": named.removeprefix("from:")})
    claim = Claim.objects.create(amount=1, manager=ana)
    run = begin({"go": event(), "gate": gate}, user=ana, about=claim, subject=MANAGED)
    hand_name_over(ana)
    send(run)
    assert (deciders(), workflows.describe(run)["round"]) == ([ana], 1)


def test_a_name_from_a_result_is_bound_when_the_request_opens(ana):
    workflows.handler("pick")(lambda ctx: "ana")
    nodes = {"go": event(), "pick": step("pick", after="go")}
    run = begin({**nodes, "gate": approval("from:results.pick", after="pick")}, user=ana)
    newcomer = hand_name_over(ana)
    send(run)
    assert deciders() == [newcomer]


@pytest.mark.parametrize("moment", ["before it opens", "open"])
def test_a_group_is_the_same_group_under_another_name(moment, max_):
    temp = person("temp", "Managers", "Temps")
    run = begin({"go": event(), "gate": approval(after="go", exclude="group:Temps")})
    if moment == "open":
        send(run)
    Group.objects.filter(name="Managers").update(name="Leads")
    Group.objects.filter(name="Temps").update(name="Contractors")
    person("outsider", "Managers")
    if moment != "open":
        send(run)
    assert deciders() == [max_]
    assert workflows.describe_request(wait(run, "gate"), user=max_)["approvers"] == ["Leads"]
    assert not workflows.inbox(temp)


@pytest.mark.parametrize("exclude", ["user:bob", "from:input.author", "email:bob@example.com"])
@pytest.mark.parametrize("in_child", [False, True])
def test_a_bar_covers_whoever_had_the_name_at_either_time(exclude, in_child, max_):
    bob = person("bob", "Managers", email="bob@example.com")
    gate = approval(exclude=exclude)
    define({"gate": gate}, "inner")
    last = child(input={"author": "input.author"}) if in_child else gate
    run = begin({"go": event(), "last": {**last, "after": "go"}}, {"author": "bob"})
    change(bob, username="robert", email="robert@example.com")
    person("bob", "Managers", email="bob@example.com")
    send(run)
    assert deciders() == [max_]


def go_round(run, user, input=None):
    workflows.send_back(workflows.inbox(user).get(), user=user, comment="Again")
    workflows.resubmit(run, user=None, input=input)


def test_a_bar_lasts_through_rounds_until_its_text_changes(max_):
    bob = person("bob", "Managers")
    run = begin({"gate": approval(exclude="from:input.by", allow_send_back=True)}, {"by": "bob"})
    change(bob, username="robert")
    go_round(run, max_)
    assert deciders() == [max_]
    go_round(run, max_, {"by": "max"})
    assert deciders() == [bob]


def test_a_new_round_keeps_an_approver_until_somebody_else_has_the_name():
    cfo = person("cfo")
    run = begin({"gate": approval("user:cfo", allow_send_back=True)})
    change(cfo, username="chief")
    go_round(run, cfo)
    assert deciders() == [cfo]
    successor = person("cfo")
    go_round(run, cfo)
    assert deciders() == [successor]


@pytest.mark.parametrize("named", ["user:late", "group:Late"])
def test_a_written_name_that_nobody_had_is_bound_once_somebody_has(named):
    run = begin({"gate": approval(named)})
    late = person("late", "Late")
    advance("2m")
    Group.objects.update(name="Other")
    hand_name_over(late, "Late")
    assert (status(run), deciders()) == ("paused", [late])


def test_a_requester_who_takes_another_address_cannot_decide_through_the_old_one(max_):
    ana = person("ana", email="ana@example.com")
    gate = approval(["email:ana@example.com", "user:max"], after="go")
    run = begin({"go": event(), "gate": gate}, user=ana)
    change(ana, email="new@example.com")
    send(run)
    assert deciders() == [max_]


def test_a_list_of_users_is_the_same_list_after_a_rename(max_, ana):
    order = Order.objects.create()
    order.watchers.add(ana)
    tell = step(for_each="subject.watchers", redo=False)
    about = {"model": "testsite.Order", "fields": ["discount", "watchers"]}
    run = begin({"tell": tell, "gate": approval(after="tell")}, about=order, subject=about)
    change(ana, username="anna")
    change(order, discount=5)
    approve(run, "gate", max_)
    assert (status(run), node(run, "tell")["items"][0]["attempts"]) == ("success", 1)


def test_a_page_names_the_subjects_user_and_not_whoever_has_their_old_username(max_):
    boss = person("mo", first_name="Mo")
    claim = Claim.objects.create(amount=1, manager=boss)
    run = begin({"gate": approval()}, about=claim, subject=MANAGED)
    change(hand_name_over(boss), first_name="Newcomer")
    assert "Manager Mo" in read(max_, account_path(wait(run, "gate")))


def vote_by_link(address):
    workflows.approve(Wait.objects.open().approvals().get(), user=holders_of([address])[0])


def with_an_address(name, *groups):
    user = person(name, *groups)
    change(user, email=f"{name}@example.com")
    return user


@pytest.mark.parametrize("first", ["link", "account"])
def test_a_new_address_gives_no_second_vote(first):
    bob, eve = with_an_address("bob"), person("eve")
    run = begin({"gate": approval(["user:bob", "email:bob@example.com", "user:eve"], quorum=2)})
    votes = {
        "link": lambda: vote_by_link("bob@example.com"),
        "account": lambda: workflows.approve(wait(run, "gate"), user=bob),
    }
    votes.pop(first)()
    change(bob, email="new@example.com")
    [second] = votes.values()
    with pytest.raises(workflows.Conflict, match="already voted"):
        second()
    assert (deciders(), workflows.inbox(bob).count()) == ([eve], 0)


def test_a_new_address_lifts_no_bar_that_a_vote_by_link_earned():
    bob, eve = with_an_address("bob", "Managers"), person("eve", "Managers")
    second = approval(after="first", distinct_from="first")
    begin({"first": approval("email:bob@example.com"), "second": second})
    vote_by_link("bob@example.com")
    change(bob, email="new@example.com")
    assert deciders() == [eve]


@pytest.mark.parametrize("option", ["approvers", "exclude"])
def test_a_voter_in_a_result_is_the_account_that_voted(option):
    bob, eve = person("bob", "Managers"), person("eve", "Managers")
    second = {**approval(after="go"), option: "from:results.first.decisions[0].person"}
    run = begin({"first": approval(), "go": event(after="first"), "second": second})
    workflows.approve(wait(run, "first"), user=bob)
    hand_name_over(bob)
    send(run)
    assert deciders() == [bob if option == "approvers" else eve]


def test_a_name_from_the_input_stays_bound_if_its_expression_reads_a_result_too():
    bob = person("bob")
    gate = approval("from:input.who if 'go' in results else 'eve'", after="go")
    run = begin({"go": event(), "gate": gate}, {"who": "bob"})
    hand_name_over(bob)
    send(run)
    assert deciders() == [bob]


def test_an_unsaved_user_sees_nothing():
    run, stranger = begin({"gate": approval()}), get_user_model()(username="stranger")
    assert not workflows.visible_runs(stranger)
    with pytest.raises(workflows.NotFound):
        workflows.describe(run, user=stranger)
