"""What a team needs to build its own screens."""

import json

import pytest
from django.contrib.auth.models import AnonymousUser

import workflows
from tests.site.models import Claim
from tests.support.api import Caller
from tests.support.pages import ABOUT_CLAIM, account_path, link, read, text, visitor
from tests.support.runs import approval, approve, begin, change, define, person, step, wait
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db

TWO = {
    "first": approval(fields={"limit": {"type": "integer", "default": 5}}),
    "second": approval("group:Finance", after="first", allow_send_back=True),
}


def test_the_answers_are_those_of_rest(ana, max_, fin):
    run = begin(TWO, {"n": 1}, user=ana)
    approve(run, "first", max_, data={"limit": 7}, comment="Fine")
    request = wait(run, "second")
    for user in (ana, fin):
        assert workflows.describe(run, user=user) == Caller(user).get(f"runs/{run.id}/")
        shown = workflows.describe_request(request, user=user)
        assert shown == Caller(user).get(f"approvals/{request.id}/")
    [earlier] = shown["earlier"]
    assert (earlier["node"], earlier["data"], earlier["comment"]) == ("first", {"limit": 7}, "Fine")


def test_what_somebody_may_not_see_is_not_found(max_, fin):
    run = begin(TWO)
    for user in (fin, AnonymousUser()):
        assert not workflows.visible_runs(user)
        with pytest.raises(workflows.NotFound):
            workflows.describe(run, user=user)
        with pytest.raises(workflows.NotFound):
            workflows.describe_request(wait(run, "first"), user=user)
    assert list(workflows.visible_runs(max_)) == [run]
    assert not workflows.visible_runs(None)


def test_a_form_for_the_fields_feeds_approve(max_):
    fields = {"limit": {"type": "integer", "max": 9, "initial": "input.n"}, "note": {}}
    run = begin({"gate": approval(fields=fields)}, {"n": 3})
    request = wait(run, "gate")
    assert 'name="limit" value="3"' in str(workflows.form_for(request))
    assert set(workflows.form_for(request.id, {"limit": "10"}).errors) == {"limit", "note"}
    form = workflows.form_for(request, {"limit": "4", "note": "Hm"})
    assert form.is_valid()
    decided = workflows.approve(request, user=max_, data=form.cleaned_data)
    assert decided.result["data"] == {"limit": 4, "note": "Hm"}


def test_deciders_are_those_whose_vote_would_count(ana, max_, fin):
    mia = person("mia", "Managers")
    workflows.delegate(mia, fin)
    workflows.delegate(max_, ana)
    gate = approval(["group:Managers", "email:law@example.com"], quorum=3, timeout="1h")
    request = wait(begin({"gate": gate}, user=ana), "gate")

    def names():
        return [each.username for each in workflows.deciders(request)]

    assert names() == ["fin", "law@example.com", "max", "mia"]
    workflows.approve(request, user=fin)
    assert names() == ["law@example.com", "max"]
    advance("2h")
    assert names() == []


def changed(user):
    shown = workflows.describe_request(workflows.inbox(user).get(), user=user)
    return {each["field"]: (each["old"], each["new"]) for each in shown["changes"]}


def test_changes_are_shown_since_this_person_last_decided(max_, fin, mailoutbox):
    change(max_, email="max@example.com")
    mia, claim = person("mia", "Managers"), Claim.objects.create(amount=1)
    run = begin(TWO, about=claim, subject=ABOUT_CLAIM)
    approve(run, "first", max_)
    change(claim, amount=2)
    approve(run, "first", mia)
    change(claim, purpose="Taxi")
    assert changed(max_) == {"amount": ("1.00", "2.00"), "purpose": ("Train", "Taxi")}
    assert changed(mia) == {"purpose": ("Train", "Taxi")}
    assert "Changed since you last decided\nAmount: 1.00 → 2.00" in mailoutbox[-1].body


def test_whoever_is_excluded_sees_the_run_only_if_another_request_asks_them(max_):
    eve = person("eve", "Managers")
    nodes = {"gate": approval(exclude="user:eve"), "tell": approval("user:eve", after="gate")}
    workflows.delegate(max_, eve)
    run = begin(nodes)
    assert not workflows.visible_runs(eve)
    with pytest.raises(workflows.NotAllowed):
        workflows.comment(run, "What is this?", user=eve)
    approve(run, "gate", max_)
    assert list(workflows.visible_runs(eve)) == [run]


def test_a_former_approver_does_not_see_a_result_that_a_retry_brings(max_, fin):
    quotes = iter(["first quote", "second quote"])
    workflows.handler("quote")(lambda ctx: next(quotes))
    run = begin({
        "quote": step("quote", compensate="ok"),
        "gate": approval("group:Finance", after="quote", title="{results.quote}"),
        "pay": step("fail", after="gate"),
    })  # fmt: skip
    delegation = workflows.delegate(fin, max_)
    approve(run, "gate", max_)
    delegation.delete()
    workflows.retry(run, "pay")
    drain()
    assert "second quote" in json.dumps(workflows.describe(run, user=fin))
    assert "second quote" not in json.dumps(workflows.describe(run, user=max_))
    assert "second quote" not in json.dumps(Caller(max_).get(f"runs/{run.id}/history/"))


@pytest.mark.parametrize("by_link", [False, True])
def test_a_page_offers_no_vote_on_a_changed_subject_but_a_way_on(by_link, max_):
    gate = approval(["user:max", "email:counsel@example.com"])
    run = begin({"gate": gate}, about=Claim.objects.create(amount=1), subject=ABOUT_CLAIM)
    Claim.objects.update(amount=2)
    client = visitor(None if by_link else max_)
    path = link(wait(run, "gate")) if by_link else account_path(wait(run, "gate"))
    page = client.get(path)
    assert "Ask again with the new details" in text(page)
    assert 'value="approve"' not in page.text
    client.post(path, {"action": "look_again"})
    drain()
    assert "Amount 2.00" in read(max_, account_path(wait(run, "gate")))


def test_such_a_change_is_noticed_within_a_day_in_any_case(max_):
    run = begin(TWO, about=Claim.objects.create(amount=1), subject=ABOUT_CLAIM)
    Claim.objects.update(amount=2)
    advance("25h")
    assert workflows.describe(run)["round"] == 2


def test_a_list_filters_by_version_and_ignores_no_parameter(ana):
    old = workflows.start(define({"a": step()}).graph.name, user=ana)
    workflows.start(define({"b": step()}).graph.name, user=ana)
    caller = Caller(ana)
    assert caller.ids("runs/?version=1&format=json") == [str(old.id)]
    for path, name in (("runs/?format=csv", "format"), ("approvals/?version=1", "version")):
        assert list(caller.get(path, 400)["fields"]) == [name]
