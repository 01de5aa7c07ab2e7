import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from django.db import connection

import workflows
from tests.site.models import Claim
from tests.support.api import Caller
from tests.support.pages import ABOUT_CLAIM
from tests.support.runs import (
    approval,
    begin,
    event,
    node,
    person,
    send,
    status,
    step,
    wait,
    written,
)
from workflows.approvals import rule
from workflows.models import Decision
from workflows.testing import advance, drain

LIMIT = {"limit": {"type": "decimal", "max": 500, "initial": "input.amount"}}


def path(run, action="", name="ask"):
    return f"approvals/{wait(run, name).id}/{action}{'/' * bool(action)}"


def test_a_request_shows_its_content_its_form_and_what_the_caller_may_do(ana, approver, requester):
    ask = approval(title="Pay {input.amount}", fields=LIMIT, timeout="1d")
    run = begin({"ask": ask}, {"amount": 100}, user=ana)
    shown = approver.get(path(run))
    assert (shown["title"], shown["input"]) == ("Pay 100", {"amount": 100})
    assert shown["approvers"] == ["Managers"]
    [field] = shown["fields"]
    assert (field["name"], field["required"], field["max"]) == ("limit", False, 500)
    assert Decimal(field["default"]) == 100
    allowed = {name for name, action in shown["actions"].items() if action["allowed"]}
    assert allowed == {"approve", "reject", "claim", "comment"}
    assert "you submitted it" in requester.get(path(run))["actions"]["approve"]["detail"]


def test_a_decision_carries_its_comment_and_its_exact_fields(approver):
    run = begin({"ask": approval(fields=LIMIT)}, {"amount": 100})
    assert list(approver.post(path(run, "approve"), {"data": {"limit": 501}}, 400)["fields"]) == [
        "limit"
    ]
    approver.post(path(run, "approve"), '{"comment": "Less", "data": {"limit": 80.10}}')
    drain()
    result = node(run, "ask")["result"]
    assert (result["data"], result["decisions"][0]["comment"]) == ({"limit": "80.10"}, "Less")


def test_repeating_a_decision_is_harmless_and_reversing_it_is_a_conflict(approver):
    request = path(begin({"ask": approval()}))
    assert approver.post(f"{request}approve/") == approver.post(f"{request}approve/")
    assert approver.post(f"{request}reject/", status=409) == {
        "code": "closed",
        "detail": "max has already approved this request.",
    }
    assert Decision.objects.count() == 1


def test_a_vote_after_the_deadline_is_refused(approver):
    request = path(begin({"ask": approval(timeout="1h")}), "approve")
    advance("2h")
    assert "deadline" in approver.post(request, status=409)["detail"]


def test_a_request_goes_back_and_returns_with_what_changed(ana, approver, requester):
    run = begin({"ask": approval(allow_send_back=True)}, {"amount": 900}, user=ana)
    first = path(run)
    approver.post(f"{first}send-back/", {}, 400)
    approver.post(f"{first}send-back/", {"comment": "Too much"})
    drain()
    assert requester.get(f"runs/{run.id}/")["sent_back"]
    assert len(approver.ids("approvals/?decided=true")) == 1
    requester.post(f"runs/{run.id}/resubmit/", {"input": {"amount": 90}})
    drain()
    change = {"source": "input", "field": "amount", "old": 900, "new": 90}
    assert approver.get(path(run))["changes"] == [change]
    assert approver.get(first)["input"] == {"amount": 900}


def test_a_decision_on_a_changed_subject_is_refused_and_a_new_round_opens(approver):
    run = begin({"ask": approval()}, subject=ABOUT_CLAIM, about=Claim.objects.create(amount=100))
    Claim.objects.update(amount=10_000)
    assert approver.get(path(run))["actions"]["approve"]["code"] == "subject_changed"
    assert approver.post(path(run, "approve"), status=409)["code"] == "subject_changed"
    drain()
    shown = approver.get(path(run))
    assert (shown["round"], shown["subject"]["values"]["amount"]) == (2, "10000.00")
    assert not Decision.objects.exists()


def test_a_yes_to_values_that_a_parallel_step_has_since_changed_is_refused(approver):
    @workflows.handler("double")
    def double(ctx):
        ctx.subject.amount *= 2
        ctx.subject.save()

    nodes = {"ask": approval(), "rate": event(), "convert": step("double", after="rate")}
    run = begin(nodes, subject=ABOUT_CLAIM, about=Claim.objects.create(amount=100))
    seen = approver.get(path(run))["seen"]
    send(run)
    assert approver.post(path(run, "approve"), {"seen": seen}, 409)["code"] == "outdated"
    approver.post(path(run, "approve"), {"seen": approver.get(path(run))["seen"]})


def test_a_bulk_decision_has_an_outcome_for_each_item_in_order(max_, approver):
    person("mo", "Managers")
    users = (None, max_, None)
    ids = [str(wait(begin({"ask": approval()}, user=user), "ask").id) for user in users]
    results = approver.post("approvals/bulk/", {"decision": "reject", "ids": ids})["results"]
    assert [each["id"] for each in results] == ids
    outcomes = [each.get("status") or each["error"]["code"] for each in results]
    assert outcomes == ["rejected", "requester", "rejected"]


def test_the_inbox_is_filtered_and_keeps_what_was_decided(max_, approver):
    a = wait(begin({"ask": approval(title="100% cotton", timeout="1h")}, name="a"), "ask")
    b = wait(begin({"other": approval()}, name="b", title="Wool"), "other")
    for query, expected in {
        "": [a, b],
        "workflow=b": [b],
        f"run={a.run_id}": [a],
        "node=other": [b],
        "search=%25": [a],
        "search=wool": [b],
        "due_before=2999-01-01": [a],
        "opened_after=2999-01-01": [],
        "decided=true": [],
    }.items():
        assert approver.ids(f"approvals/?{query}") == [str(each.id) for each in expected], query
    workflows.approve(a, user=max_)
    assert approver.ids("approvals/?decided=true") == [str(a.id)]
    assert approver.ids("approvals/") == [str(b.id)]


def test_reassigning_moves_a_request_to_another_inbox(operator, approver, fin):
    run = begin({"ask": approval()})
    body = {"approvers": ["group:Finance"], "reason": "Away"}
    assert operator.post(path(run, "reassign"), body)["approvers"] == ["Finance"]
    assert (approver.ids("approvals/"), len(Caller(fin).ids("approvals/"))) == ([], 1)


def test_a_delegate_decides_until_the_delegation_is_ended(approver, fin):
    deputy, runs = Caller(fin), [begin({"ask": approval()}) for _ in range(2)]
    made = approver.post("delegations/", {"to": "fin", "ends": "2999-01-01"}, 201)
    assert (made["user"], made["to"], made["ends"]) == ("max", "fin", "2999-01-02T00:00:00+00:00")
    assert deputy.get("delegations/")["results"] == [made]
    [vote] = deputy.post(path(runs[0], "approve"))["decisions"]
    assert (vote["person"], vote["on_behalf_of"]) == ("fin", "max")
    assert deputy.call("DELETE", f"delegations/{made['id']}/").status_code == 403
    assert approver.call("DELETE", f"delegations/{made['id']}/").status_code == 204
    deputy.post(path(runs[1], "approve"), status=404)


@pytest.mark.parametrize(
    "fault", [{"to": "nobody"}, {"to": "max"}, {"ends": "2001-01-01"}, {"workflow": "flo"}]
)
def test_a_bad_delegation_names_its_field(approver, fin, fault):
    begin({"ask": approval()})
    refusal = approver.post("delegations/", {"to": "fin", **fault}, 400)
    assert list(refusal["fields"]) == list(fault)
    assert '"flow"' not in refusal["detail"]


def test_an_operator_lists_all_that_waits(operator, max_):
    timer = {"type": "timer", "delay": "1d"}
    begin({"ask": approval(), "paid": event(key="'A-1'"), "later": timer})
    shown = {each["kind"]: each for each in operator.get("waits/")["results"]}
    assert shown.keys() == {"approval", "event", "timer"}
    assert (shown["event"]["events"], shown["event"]["key"]) == (["go"], "A-1")
    assert operator.ids("waits/?key=A-1") == [shown["event"]["id"]]
    assert operator.ids("waits/?kind=timer") == [shown["timer"]["id"]]
    assert operator.ids("waits/?status=approved") == []


def test_ten_racing_decisions_give_one_outcome_and_no_error(transactional_db, monkeypatch):
    voter_for = rule.voter_for

    def slowly(request, *args):
        # Were the run not locked, all the others would find the request open meanwhile.
        time.sleep(0.3 if request.wait.is_open else 0)
        return voter_for(request, *args)

    monkeypatch.setattr(rule, "voter_for", slowly)
    callers = [Caller(person(f"m{number}", "Managers")) for number in range(10)]
    nodes = {"yes": step("write", after="ask"), "no": step("write", after="ask:rejected")}
    run = begin({"ask": approval(), **nodes})
    request, barrier = path(run), threading.Barrier(10)

    def decide(number):
        barrier.wait()
        try:
            return callers[number].call("POST", request + ("approve/", "reject/")[number % 2])
        finally:
            connection.close()

    with ThreadPoolExecutor(10) as pool:
        statuses = [response.status_code for response in pool.map(decide, range(10))]
    drain()
    assert sorted(statuses) == [200] + [409] * 9
    outcome = [("success", ["yes"]), ("rejected", ["no"])][statuses.index(200) % 2]
    assert (status(run), written(run)) == outcome
