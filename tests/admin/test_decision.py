from datetime import UTC, datetime

import pytest
from django.utils import timezone

import workflows
from tests.site.models import Claim
from tests.support.pages import (
    ABOUT_CLAIM,
    INBOX,
    MARKUP,
    account_path,
    decision_path,
    queries,
    read,
    staff,
    text,
    visitor,
)
from tests.support.runs import approval, approve, begin, event, node, send, step, wait
from workflows.models import Decision, HistoryEntry, Wait
from workflows.testing import drain

pytestmark = pytest.mark.django_db


@pytest.fixture
def mia():
    return staff("mia", "Managers")


def post(user, request, action, **data):
    return visitor(user).post(decision_path(request), {"action": action, **data}, follow=True)


def test_the_page_shows_the_request_its_votes_and_what_follows(mia, ana):
    noor, _ = staff("noor", "Managers"), staff("omar", "Managers")
    nodes = {
        "gate": approval(quorum=3, description="Is it in budget?"),
        "pay_out": step(after="gate"),
        "audit": step(after="gate", when="input.amount > 9"),
    }
    run = begin(nodes, {"amount": 5}, user=ana, title="Claim for {input.amount}")
    approve(run, "gate", noor, comment="Fine by me")
    page = read(mia, decision_path(wait(run, "gate")))
    for expected in (
        "Claim for 5 Gate From ana Asked just now",
        "Is it in budget? Amount 5",
        "Approvals: 1 of 3 Approved noor",
        "Fine by me",
        "Can still decide: mia, omar.",
        "It needs 2 more approvals.",
        "next comes: Pay out, Audit (if needed).",
    ):
        assert expected in page


def test_deciding_opens_my_next_request_and_at_last_the_inbox(mia):
    first, second = (wait(begin({"gate": approval()}), "gate") for _ in range(2))
    assert post(mia, first, "approve").redirect_chain == [(decision_path(second), 302)]
    last = post(mia, second, "reject")
    assert last.redirect_chain == [(INBOX, 302)]
    assert "You rejected “flow” (Gate)." in text(last)


def test_someone_who_cannot_act_is_told_why_and_has_no_buttons(mia):
    staff("noor", "Managers")
    response = visitor(mia).get(decision_path(wait(begin({"gate": approval()}, user=mia), "gate")))
    assert "because you submitted it" in text(response)
    assert 'value="approve"' not in response.text


def test_a_late_comer_is_told_who_closed_the_request(mia):
    request = wait(begin({"gate": approval(fields={"code": {}})}), "gate")
    workflows.reject(request, user=staff("noor", "Managers"))
    response = post(mia, request, "approve")
    assert response.status_code == 409
    assert "noor has already rejected this request." in text(response)


def test_fields_are_needed_to_approve_but_not_to_reject(mia):
    fields = {"comment": {"type": "integer", "max": 9}, "action": {"required": False}}
    run, other = (begin({"gate": approval(fields=fields)}) for _ in range(2))
    refused = post(mia, wait(run, "gate"), "approve", comment="Kept", **{"field-comment": "10"})
    assert refused.status_code == 400
    assert "less than or equal to 9" in text(refused)
    assert "Kept" in text(refused)
    post(mia, wait(run, "gate"), "approve", **{"field-comment": "9"})
    post(mia, wait(other, "gate"), "reject")
    drain()
    assert node(run, "gate")["result"]["data"] == {"comment": 9, "action": ""}
    assert node(other, "gate")["status"] == "rejected"


def test_a_proposal_is_prefilled_and_can_be_cleared(mia):
    fields = {"limit": {"type": "integer", "initial": "input.limit", "required": False}}
    request = wait(begin({"gate": approval(fields=fields)}, {"limit": 70}), "gate")
    assert 'value="70"' in visitor(mia).get(decision_path(request)).text
    post(mia, request, "approve", **{"field-limit": ""})
    assert Decision.objects.get().data == {"limit": None}


def test_sending_back_needs_a_comment_and_the_next_round_shows_what_changed(mia, ana):
    nodes = {"gate": approval(allow_send_back=True)}
    run = begin(nodes, {"amount": 900}, user=ana, title="For {input.amount}")
    first = wait(run, "gate")
    assert "Say what should be changed." in text(post(mia, first, "send_back"))
    post(mia, first, "send_back", comment="Too much")
    workflows.resubmit(run, user=ana, input={"amount": 700})
    drain()
    page = read(mia, decision_path(wait(run, "gate")))
    assert "Changed since you last decided Amount was 900 → is now 700" in page
    assert "Too much" in page
    old = visitor(mia).get(decision_path(first))
    assert "For 900" in text(old)
    assert "Amount 900" in text(old)
    assert decision_path(wait(run, "gate")) in old.text


def test_a_page_that_a_parallel_step_has_outdated_decides_nothing(mia):
    @workflows.handler("double")
    def double(ctx):
        ctx.subject.amount *= 2
        ctx.subject.save()

    nodes = {"gate": approval(), "rate": event(), "convert": step("double", after="rate")}
    run = begin(nodes, about=Claim.objects.create(amount=100), subject=ABOUT_CLAIM)
    request = wait(run, "gate")
    seen = visitor(mia).get(decision_path(request)).context["question"].seen
    send(run)
    assert post(mia, request, "approve", seen=seen).status_code == 409
    assert not Decision.objects.exists()


def test_a_comment_decides_nothing(mia):
    request = wait(begin({"gate": approval(fields={"code": {}})}), "gate")
    page = text(post(mia, request, "comment", comment="Which project?"))
    assert "Comment mia" in page
    assert "Which project?" in page
    assert not Decision.objects.exists()


@pytest.mark.parametrize("data", [{}, {"_save": "Save", "status": "approved"}, {"action": "x"}])
def test_a_post_that_names_no_action_changes_nothing(data):
    request = wait(begin({"gate": approval()}), "gate")
    boss = visitor(staff("boss", "Managers", is_superuser=True))
    assert boss.post(decision_path(request), data).status_code == 400
    for path in (f"{INBOX}add/", f"{INBOX}{request.pk}/delete/", f"{INBOX}{request.pk}/history/"):
        assert boss.post(path, {"post": "yes"}).status_code == 404
    assert Wait.objects.get().is_open


def test_reassigning_needs_its_permission(mia):
    request, noor = wait(begin({"gate": approval()}), "gate"), staff("noor")
    operator = staff("op", perms=["view_run", "reassign_approval"])
    assert "Reassign" not in read(mia, decision_path(request))
    assert post(mia, request, "reassign", approvers="noor").status_code == 403
    assert "typo" in post(operator, request, "reassign", approvers="typo").context["error"].args[0]
    post(operator, request, "reassign", approvers="noor, email:a@example.com", reason="Away")
    assert list(workflows.inbox(noor)) == [request]
    assert HistoryEntry.objects.get(kind="reassigned").text == "Away"


def test_a_delegate_sees_whose_vote_they_cast(mia):
    request, noor = wait(begin({"gate": approval()}), "gate"), staff("noor")
    workflows.delegate(mia, noor)
    assert "You are deciding for mia" in read(noor, decision_path(request))
    post(noor, request, "approve")
    assert "noor for mia" in read(mia, decision_path(request))


def test_a_stranger_cannot_tell_a_request_from_a_missing_one(mia):
    run = begin({"gate": approval(), "other": event()})
    stranger = visitor(staff("stranger"))
    assert stranger.get(decision_path(wait(run, "gate"))).status_code == 404
    assert stranger.post(decision_path(wait(run, "gate")), {"action": "approve"}).status_code == 404
    assert visitor(mia).get(decision_path(wait(run, "other"))).status_code == 404
    assert visitor(mia).get(f"{INBOX}nonsense/change/").status_code == 404


def test_markup_is_text_everywhere():
    first, second, third = (staff(name, "Managers", first_name=MARKUP) for name in "abc")
    away = staff("away", "Managers", first_name=MARKUP)
    field = {"label": MARKUP, "help": MARKUP, "type": "choice", "choices": [MARKUP]}
    gate = approval(title=MARKUP, description=MARKUP, quorum=2, fields={"x": field})
    nodes = {"gate": {**gate, "allow_send_back": True}, MARKUP: step(after="gate")}
    run = begin(nodes, {MARKUP: [{MARKUP: MARKUP}]}, user=first, name=MARKUP, title=MARKUP)
    workflows.send_back(wait(run, "gate"), user=second, comment=MARKUP)
    workflows.resubmit(run, user=first, input={MARKUP: MARKUP})
    drain()
    request, delegate = wait(run, "gate"), staff("delegate", first_name=MARKUP)
    workflows.delegate(away, delegate)
    approve(run, "gate", second, comment=MARKUP, data={"x": MARKUP})
    responses = [
        visitor(delegate).get(decision_path(request)),
        visitor(third).get(account_path(request)),
        visitor(third).get(INBOX, {"q": MARKUP, "workflow": MARKUP}),
        visitor(second).get(INBOX, {"show": "decided"}),
        visitor(away).get("/admin/workflows/delegation/"),
        visitor(first).get(f"/workflows/decide/run/{run.pk}/"),
        post(third, request, "approve", **{"field-x": f"{MARKUP}!"}),
        post(delegate, request, "approve", **{"field-x": MARKUP}),
        visitor(third).post(INBOX, {"action": "reject", "selected": request.pk}),
    ]
    for response in responses:
        assert MARKUP in text(response)
        assert "<img" not in response.text


def test_the_deepest_input_can_be_shown(mia):
    nested = "bottom"
    for _ in range(50):
        nested = {"level": nested}
    assert "bottom" in read(mia, decision_path(wait(begin({"gate": approval()}, nested), "gate")))


def test_times_are_in_the_zone_that_the_host_activates(mia):
    request = wait(begin({"gate": approval()}), "gate")
    Wait.objects.update(deadline=datetime(2099, 3, 4, 20, tzinfo=UTC))
    with timezone.override("Asia/Tokyo"):
        response = visitor(mia).get(decision_path(request))
    assert "Decide by March 5, 2099, 5 a.m. JST" in text(response)
    assert "data-local" not in response.text


def test_queries_do_not_grow_with_votes_comments_or_approvers(mia):
    voters = [staff(f"voter{index}", "Managers") for index in range(6)]
    run = begin({"gate": approval(quorum=7)})
    client, path, counts = visitor(mia), decision_path(wait(run, "gate")), []
    for group in (voters[:1], voters[1:]):
        for voter in group:
            approve(run, "gate", voter)
            workflows.comment(run, "Hello", user=voter)
        counts.append(len(queries(client, path)))
    assert counts[0] == counts[1]
