"""What a run shows to whom, over REST and on every page."""

import pytest

import workflows
from tests.support.admin import url
from tests.support.api import Caller
from tests.support.pages import INBOX, account_path, decision_path, visitor
from tests.support.runs import approval, approve, begin, event, person, step, wait
from workflows.approvals.links import run_path
from workflows.testing import drain


@pytest.fixture
def run(ana, max_, fin):
    pay = {"salary": {"type": "text"}}
    run = begin(
        {
            "score": step(config={"result": "RISK"}),
            "ask": approval(after="score"),
            "hr": approval("group:Finance", after="ask", fields=pay, title="HIDDEN title"),
            "issue": step(after="hr", config={"result": "HIDDEN token"}),
            "each": step(for_each="['HIDDEN item']"),
            "hold": step("pause", config={"key": "HIDDEN key"}),
            "bad": step("fail", hold_on_failure=True),
        },
        user=ana,
    )
    approve(run, "ask", max_)
    run.other = wait(run, "hr")
    approve(run, "hr", fin, data={"salary": "HIDDEN salary"}, comment="HIDDEN comment")
    return run


def everything(caller, run):
    paths = ("runs/", f"runs/{run.id}/", f"runs/{run.id}/history/", f"approvals/{run.other.id}/")
    return "".join(caller.call("GET", path).text for path in paths)


def test_an_approver_sees_what_led_to_their_request_and_only_statuses_besides(run, approver):
    nodes = approver.get(f"runs/{run.id}/")["nodes"]
    assert nodes["score"]["result"] == "RISK"
    assert nodes["ask"]["result"]["decisions"][0]["person"] == "max"
    assert (nodes["issue"]["status"], nodes["issue"]["withheld"]) == ("success", True)
    seen = everything(approver, run)
    assert [word for word in ("HIDDEN", "it broke", "Traceback") if word in seen] == []


def every_page(user, run):
    user.is_staff = True
    user.save()
    paths = [url("run_changelist"), url("run_change", run), run_path(run)]
    paths += [url("run_node", run, node=record.name) for record in run.nodes.all()]
    paths += [path(each) for each in run.waits.all() for path in (decision_path, account_path)]
    responses = [visitor(user).get(path) for path in paths]
    assert {each.status_code for each in responses} == {200, 404}
    return "".join(each.text for each in responses if each.status_code == 200)


def test_the_pages_show_an_approver_no_more_than_rest_does(run, max_):
    seen = every_page(max_, run)
    assert "RISK" in seen
    assert [word for word in ("HIDDEN", "it broke", "Traceback") if word in seen] == []


@pytest.mark.parametrize("whole", [False, True])
def test_the_right_to_repair_a_run_shows_an_approver_no_more_of_it(whole, run):
    perms = ["retry_run", "set_result", "add_event", *["view_run"] * whole]
    client = visitor(person("olga", "Managers", perms=perms, is_staff=True))
    pages = {
        url("run_retry", run, node="bad"): "it broke",
        url("run_set_result", run, node="bad"): "it broke",
        url("wait_send", wait(run, "hold")): "HIDDEN key",
    }
    for path, secret in pages.items():
        response = client.get(path)
        assert (response.status_code, secret in response.text) == (200, whole)


@pytest.mark.parametrize("whole", [False, True])
def test_no_event_or_bulk_page_shows_the_title_of_another_branch(whole, ana):
    nodes = {"hr": approval("group:Finance", title="HIDDEN"), "paid": event(title="HIDDEN")}
    run = begin({"ask": approval(), **nodes}, user=ana)
    perms = ["add_event", *["view_run"] * whole]
    client = visitor(person("olga", "Managers", perms=perms, is_staff=True))
    for response in (
        client.get(url("wait_send", wait(run, "paid"))),
        client.post(INBOX, {"action": "approve", "selected": wait(run, "hr").pk}),
    ):
        assert (response.status_code, "HIDDEN" in response.text) == (200, whole)


def test_the_pages_show_the_requester_all_but_tracebacks(run, ana):
    seen = every_page(ana, run)
    for word in ("title", "token", "key", "salary", "comment"):
        assert f"HIDDEN {word}" in seen
    assert "it broke" in seen
    assert "Traceback" not in seen


def test_the_pages_hide_the_title_and_the_sending_back_of_another_branch(ana, max_, fin):
    other = approval("group:Finance", title="HIDDEN title", allow_send_back=True)
    run = begin({"ask": approval(title="Yours"), "hr": other}, user=ana)
    assert "HIDDEN" not in every_page(max_, run)
    workflows.send_back(wait(run, "hr"), user=fin, comment="HIDDEN comment")
    drain()
    seen = every_page(max_, run)
    assert "fin sent this back" in seen
    assert "HIDDEN" not in seen


def test_a_later_approver_sees_the_decisions_before_theirs(run, fin):
    earlier = run.waits.get(node="ask")
    assert Caller(fin).get(f"approvals/{earlier.id}/")["decisions"][0]["person"] == "max"


def test_the_requester_sees_all_but_tracebacks(run, requester):
    seen = everything(requester, run)
    for word in ("title", "token", "item", "key", "salary", "comment"):
        assert f"HIDDEN {word}" in seen
    assert "it broke" in seen
    assert "Traceback" not in seen


def test_an_operator_sees_tracebacks(run, operator):
    assert "Traceback" in operator.get(f"runs/{run.id}/")["nodes"]["bad"]["traceback"]


def test_the_approver_of_one_item_does_not_see_the_decisions_on_another(db):
    kim, lee = person("kim"), person("lee")
    run = begin({"ask": approval("from:item", for_each="['kim', 'lee']")})
    approve(run, "ask[0]", kim, comment="From Kim")
    approve(run, "ask[1]", lee, comment="From Lee")
    seen = str([Caller(kim).get(f"runs/{run.id}/{page}") for page in ("", "history/")])
    assert "From Kim" in seen
    assert "From Lee" not in seen
