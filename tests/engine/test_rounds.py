from datetime import timedelta

import pytest

import workflows
from tests.support.runs import (
    approval,
    approve,
    begin,
    define,
    event,
    node,
    person,
    send,
    status,
    statuses,
    step,
    wait,
    written,
)
from workflows import Conflict, InvalidInput, NotAllowed, clock, inbox, resubmit
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


def boss(**options):
    return approval(allow_send_back=True, **options)


def send_back(run, user):
    workflows.send_back(wait(run, "boss"), user=user, comment="Add a receipt")


def go_round(run, user, input=None):
    send_back(run, user)
    drain()
    resubmit(run, user=None, input=input)
    drain()


def test_sending_back_closes_the_other_requests_until_the_requester_resubmits(ana, max_, fin):
    define({"legal": approval("group:Finance")}, "inner")
    nodes = {"boss": boss(), "finance": approval("group:Finance")}
    run = begin({**nodes, "sub": {"type": "workflow", "workflow": "inner"}}, user=ana)
    send_back(run, max_)
    assert not inbox(fin).exists()
    advance("9d")
    assert (status(run), workflows.describe(run)["sent_back"]) == ("paused", True)
    resubmit(run, user=ana)
    drain()
    assert (inbox(max_).get().round, inbox(fin).count()) == (2, 2)


def test_sending_back_must_be_offered_and_explained(max_):
    run = begin({"boss": approval(), "other": boss()})
    with pytest.raises(NotAllowed, match="cannot be sent back"):
        send_back(run, max_)
    with pytest.raises(InvalidInput):
        workflows.send_back(wait(run, "other"), user=max_, comment=" ")


def test_it_is_too_late_to_send_back_once_the_payment_has_started(max_):
    run = begin({"boss": boss(), "pay": step()})
    with pytest.raises(Conflict, match='"pay" has already started'):
        send_back(run, max_)


def test_only_a_run_that_was_sent_back_is_resubmitted_by_those_who_may(ana, max_):
    define({"boss": boss()}, input={"n": {"type": "integer"}})
    run = workflows.start("flow", {"n": 1}, user=ana)
    drain()
    with pytest.raises(Conflict):
        resubmit(run, user=ana)
    send_back(run, max_)
    with pytest.raises(NotAllowed):
        resubmit(run, user=max_)
    with pytest.raises(InvalidInput):
        resubmit(run, user=ana, input={"n": "many"})
    helper = person("hal", "Managers", perms=["resubmit_run"])
    resubmit(run, user=helper, input={"n": 2})
    drain()
    assert (inbox(helper).count(), workflows.describe(run)["input"]) == (0, {"n": 2})


def test_votes_choices_and_conditions_are_taken_afresh(max_, fin):
    nodes = {
        "size": {"type": "choice", "cases": {"large": "input.n > 9", "small": True}},
        "audit": approval("group:Finance", after="size:large"),
        "finance": approval("group:Finance", when="input.n > 9"),
        "first": approval(),
        "boss": boss(after="first"),
    }
    run = begin(nodes, {"n": 1})
    approve(run, "first", max_)
    go_round(run, max_, {"n": 10})
    assert {each.node for each in run.waits.open()} == {"audit", "finance", "first"}


def test_a_step_is_undone_and_redone_or_keeps_its_result_as_it_states(max_, calls):
    nodes = {
        "number": step("write", redo=False, compensate="undo"),
        "hold": step("write", after="number", redo=True, compensate="undo"),
        "draft": step("spy", after="hold", redo=True),
    }
    run = begin({**nodes, "boss": boss(after="draft")})
    kept = node(run, "number")["result"]
    go_round(run, max_)
    assert written(run) == ["number", "hold", "undo hold", "hold"]
    assert [ctx.feedback for ctx in calls] == [None, "Add a receipt"]
    assert calls[1].results["number"] == kept
    assert calls[0].idempotency_key != calls[1].idempotency_key


def test_events_received_and_timers_passed_stay_so(max_):
    nodes = {"paid": event(), "rest": {"type": "timer", "delay": "1d"}}
    run = begin({**nodes, "boss": boss(after=["paid", "rest"])})
    send(run, data=7)
    advance("1d")
    go_round(run, max_)
    assert (inbox(max_).get().round, node(run, "paid")["result"]) == (2, 7)


def test_a_paused_step_that_is_not_redone_keeps_its_wait(max_):
    run = begin({"pay": step("pause", redo=False), "boss": boss()})
    go_round(run, max_)
    send(run, "settled")
    assert (node(run, "pay")["status"], written(run)) == ("success", ["pay"])


@pytest.mark.parametrize(("redo", "lines"), [(True, [3]), (True, [3, 4, 5]), (False, [1, 2])])
def test_a_for_each_is_redone_or_kept_as_a_whole(redo, lines, max_):
    nodes = {"each": step(for_each="input.lines", redo=redo), "boss": boss(after="each")}
    run = begin(nodes, {"lines": [1, 2]})
    go_round(run, max_, {"lines": lines})
    assert (node(run, "each")["result"], inbox(max_).count()) == (lines, 1)


def test_a_list_whose_items_have_been_done_cannot_change(max_):
    nodes = {"each": step("write", for_each="input.lines", redo=False), "boss": boss(after="each")}
    run = begin(nodes, {"lines": [1, 2]})
    with pytest.raises(InvalidInput, match='would change the list of "each"'):
        go_round(run, max_, {"lines": [3]})
    assert (status(run), len(written(run))) == ("paused", 2)
    resubmit(run, user=None)
    drain()
    assert (inbox(max_).count(), len(written(run))) == (1, 2)


def test_sending_back_erases_no_rejection_that_a_worker_has_yet_to_see(max_, ana):
    run = begin({"legal": approval(), "boss": boss()}, user=ana)
    workflows.reject(wait(run, "legal"), user=max_)
    send_back(run, max_)
    resubmit(run, user=ana)
    drain()
    assert (status(run), workflows.describe(run)["round"]) == ("rejected", 1)


def test_sending_back_erases_no_timeout_that_a_worker_has_yet_to_see(max_):
    run = begin({"legal": approval(timeout="1h"), "boss": boss()})
    clock.offset += timedelta(hours=1)
    send_back(run, max_)
    drain()
    assert (status(run), statuses(run)["legal"]) == ("timed_out", "timed_out")


def test_a_run_that_was_sent_back_can_be_cancelled(max_):
    run = begin({"a": step("write", redo=False, compensate="undo"), "boss": boss(after="a")})
    send_back(run, max_)
    workflows.cancel(run)
    drain()
    assert (status(run), written(run)) == ("cancelled", ["a", "undo a"])
