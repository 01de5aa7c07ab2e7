import re
from datetime import timedelta
from decimal import Decimal

import pytest

import workflows
from tests.support.admin import url, words
from tests.support.runs import approval, approve, begin, event, node, status, step, wait
from workflows import clock
from workflows.admin import lists
from workflows.models import Run
from workflows.testing import drain

pytestmark = pytest.mark.django_db

BROKEN = {"pay": step("fail", config={"times": 1}), "ship": step(after="pay")}


def test_the_list_says_where_each_run_stands(root, max_):
    begin(BROKEN, name="a")
    begin({"sign": approval(title="Sign it"), "go": event()}, name="b")
    begin({"sign": approval("group:Nobody")}, name="c")
    page = words(root.get(url("run_changelist")))
    assert 'a Failed At "pay"' in page
    assert 'b Paused Waiting for "Go" (+1)' in page
    assert "c Blocked Too few people can approve" in page


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"status": "failed"}, ["Rent"]),
        ({"workflow": "b"}, ["Train fare"]),
        ({"workflow": "\0"}, []),
        ({"q": "FARE train"}, ["Train fare"]),
    ],
)
def test_the_list_can_be_filtered_and_searched(root, query, found):
    begin(BROKEN, name="a", title="Rent")
    begin({"a": step()}, name="b", title="Train fare")
    listed = root.get(url("run_changelist", **query)).context["cl"].result_list
    assert [run.title for run in listed] == found


def test_a_long_list_says_that_it_is_cut_short_and_an_id_still_finds_an_old_run(root, monkeypatch):
    monkeypatch.setattr(lists, "REACH", 3)
    old = begin({"a": step()}, {"n": "old"}, title="{input.n}")
    workflows.start_many("flow", [{"n": "new"}] * 4)
    assert "3 runs There may be more" in words(root.get(url("run_changelist")))
    assert "0 runs" in words(root.get(url("run_changelist", q="old")))
    assert "1 run" in words(root.get(url("run_changelist", q=old.pk)))


def test_the_page_shows_waves_results_errors_votes_and_the_timeline(root, max_):
    nodes = {
        "quote": step(config={"result": {"unit_price": 12}}),
        "sign": approval(after="quote"),
        "pay": step("fail", after="sign", retries=1, retry_delay=0),
    }
    run = begin(nodes, {"cost_centre": "R&D"})
    approve(run, "sign", max_, comment="Fine by me")
    page = words(root.get(url("run_change", run)))
    assert re.search(r"Wave 1 quote Succeeded 1 [\d.]+ s Unit price: 12 Wave 2", page)
    assert "Approved: max — Fine by me" in page
    assert re.search(r"Wave 3 pay Failed 2 [\d.]+ s RuntimeError: it broke", page)
    assert "Cost centre R&D" in page
    assert page.index("The run failed") < page.index("Approved · sign max") < page.index("Started")


def test_a_blocked_run_says_why(root):
    run = begin({"sign": approval("group:Nobody")})
    page = words(root.get(url("run_change", run)))
    assert "Blocked. Too few people can approve" in page
    assert "Approval · Blocked" in page


def test_a_for_each_is_counted_and_its_items_have_pages(root, max_):
    run = begin({"sign": approval(for_each="input.lines")}, {"lines": ["a", "b", "c"]})
    approve(run, "sign[1]", max_)
    assert "Paused · 1/3" in words(root.get(url("run_change", run)))
    assert "sign[1] Succeeded" in words(root.get(url("run_node", run, node="sign")))
    assert "Waiting for Managers" in words(root.get(url("run_node", run, node="sign[2]")))
    for unknown in ("sign[3]", "sign[x]", "other", "", "\0"):
        assert root.get(url("run_node", run, node=unknown)).status_code == 404


def test_polling_gets_nothing_until_something_changes(root):
    run = begin({"go": event()})
    clock.offset += timedelta(seconds=60 - clock.now().second)  # a new minute is a change too
    address = url("run_change", run, since=root.get(url("run_change", run)).context["stamp"])
    assert root.get(address).status_code == 204
    workflows.comment(run, "Any news?", user=root.user)
    fresh = root.get(address)
    assert "Any news?" in fresh.text
    assert "<html" not in fresh.text


def test_only_holders_of_view_run_see_a_traceback(staff):
    requester, operator = staff("ana"), staff("op", perms="view_run")
    address = url("run_node", begin(BROKEN, user=requester.user), node="pay")
    assert "site/workflows.py" in words(operator.get(address))
    assert "it broke" in words(requester.get(address))
    assert "site/workflows.py" not in requester.get(address).text


def test_a_retry_is_recorded_with_who_and_why_and_cannot_be_repeated(staff):
    operator, run = staff("op", perms="view_run retry_run"), begin(BROKEN)
    address = url("run_retry", run, node="pay")
    assert address in operator.get(url("run_change", run)).text
    assert operator.post(address, {"reason": "The bank is back"}).status_code == 302
    assert "already being retried" in words(operator.post(address), 409)
    drain()
    assert status(run) == "success"
    page = operator.get(url("run_change", run))
    assert re.search("Retried · pay op .* The bank is back", words(page))
    assert address not in page.text


def test_a_failed_compensation_can_be_retried_from_the_page(root):
    run = begin({"a": step(compensate="fail", config={"times": 1}), "b": step("fail", after="a")})
    address = url("run_retry", run, node="a:undo")
    assert address in root.get(url("run_change", run)).text
    root.post(address)
    drain()
    assert status(run) == "failed"
    assert "Compensation a:undo Succeeded" in words(root.get(url("run_change", run)))


def test_a_result_set_by_hand_keeps_its_decimals_and_a_typo_is_refused(root):
    run = begin(BROKEN)
    address = url("run_set_result", run, node="pay")
    assert "Result Line " in words(root.post(address, {"result": '{"paid": 1'}), 400)
    root.post(address, {"result": '{"paid": 10.10}'})
    drain()
    assert run.nodes.get(name="pay").result == {"paid": Decimal("10.10")}
    assert node(run, "ship")["status"] == "success"


def test_an_approval_cannot_be_given_a_result(root, max_):
    run = begin({"sign": approval()})
    assert "set-result" not in root.get(url("run_change", run)).text
    assert root.post(url("run_set_result", run, node="sign")).status_code == 403
    assert wait(run, "sign").is_open


def test_a_requester_can_comment_and_cancel(staff):
    ana = staff("ana")
    run = begin({"go": event()}, user=ana.user)
    assert ana.post(url("run_comment", run), {"text": " "}).status_code == 400
    ana.post(url("run_comment", run), {"text": "Not needed after all"})
    assert ana.get(url("run_cancel", run)).status_code == 200
    assert wait(run, "go").is_open
    ana.post(url("run_cancel", run))
    drain()
    page = words(ana.get(url("run_change", run)))
    assert status(run) == "cancelled"
    assert "Not needed after all" in page
    assert "Cancel the run" not in page


def test_resubmitting_changes_only_what_was_edited(staff, max_):
    ana = staff("ana")
    fields = {"amount": {"type": "decimal"}, "at": {"type": "datetime"}, "note": {}}
    given = {"amount": "900", "at": "2030-01-02T03:04:05Z", "note": "two\nlines"}
    workflows.publish(
        {"name": "flow", "input": fields, "nodes": {"sign": approval(allow_send_back=True)}}
    )
    run = workflows.start("flow", given, user=ana.user)
    drain()
    workflows.send_back(wait(run, "sign"), user=max_, comment="Too much")
    drain()
    assert "Sent back by max Comment Too much Resubmit" in words(ana.get(url("run_change", run)))
    form = {"input-amount": "500", "input-at": "2030-01-02T03:04", "input-note": "two\r\nlines"}
    assert ana.post(url("run_resubmit", run), form).status_code == 302
    drain()
    assert Run.objects.get().input == {**run.input, "amount": 500}
    assert "Amount was 900 → is now 500" in words(ana.get(url("run_change", run)))
