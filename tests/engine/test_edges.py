import pytest

import workflows
from tests.support.runs import (
    approval,
    approve,
    begin,
    event,
    node,
    reject,
    send,
    status,
    statuses,
    step,
)
from workflows.testing import advance

pytestmark = pytest.mark.django_db


def test_a_waiver_lets_plain_edges_through_but_not_success_edges():
    nodes = {"boss": approval(when="input.n > 1"), "pay": step(after="boss")}
    run = begin({**nodes, "thank": step(after="boss:success")}, {"n": 1})
    assert statuses(run) == {"boss": "waived", "pay": "success", "thank": "skipped"}
    assert workflows.describe(run)["waves"] == [["boss"], ["pay"]]
    assert status(run) == "success"


@pytest.mark.parametrize("input", [{}, {"n": "5000"}, {"n": None}])
def test_a_when_that_cannot_be_evaluated_fails_the_approval(input):
    run = begin({"boss": approval(when="input.n > 1"), "pay": step(after="boss")}, input)
    assert statuses(run) == {"boss": "failed", "pay": "skipped"}
    assert 'cannot evaluate "input.n > 1"' in node(run, "boss")["error"]


@pytest.mark.parametrize(
    ("n", "expected", "waves"),
    [
        (100, "success", [["size"], ["check"], ["pay"]]),
        (1, "success", [["size"], ["pay"]]),
        (0, "failed", [["size"]]),
    ],
)
def test_a_choice_takes_its_first_true_case_or_fails(n, expected, waves):
    nodes = {
        "size": {"type": "choice", "cases": {"large": "input.n > 9", "small": "input.n > 0"}},
        "check": step(after="size:large"),
        "pay": step(merge=["check", "size:small"]),
    }
    described = workflows.describe(begin(nodes, {"n": n}))
    assert (described["status"], described["waves"]) == (expected, waves)


@pytest.mark.parametrize(("handler", "invoice"), [("ok", "skipped"), ("fail", "success")])
def test_a_tolerated_failure_is_an_ordinary_branch(handler, invoice):
    run = begin(
        {
            "card": step(handler, tolerate="failed"),
            "invoice": step(after="card:failed"),
            "ship": step(merge=["card", "invoice"]),
        }
    )
    assert (statuses(run)["invoice"], statuses(run)["ship"]) == (invoice, "success")
    assert status(run) == "success"


def test_a_merge_is_no_way_round_a_rejection(max_):
    nodes = {"boss": approval(), "x": step(after="boss"), "audit": step()}
    run = begin({**nodes, "pay": step(merge=["x", "audit"])})
    assert node(run, "pay")["status"] == "queued"
    reject(run, "boss", max_)
    assert node(run, "pay")["status"] == "skipped"
    assert node(run, "pay")["error"] == "dependency rejected: boss"


def test_a_broken_edge_skips_its_node_while_other_parents_are_still_open(max_):
    run = begin({"boss": approval(), "x": step("fail"), "pay": step(after=["boss", "x"])})
    assert statuses(run) == {"boss": "paused", "x": "failed", "pay": "skipped"}
    approve(run, "boss", max_)
    assert status(run) == "failed"


def test_a_rejection_closes_the_other_waits_and_runs_only_its_handlers(max_, fin):
    run = begin(
        {
            "legal": approval(),
            "finance": approval("group:Finance"),
            "book": step(after="finance"),
            "tell": event(after="legal:rejected"),
            "file": step(after="tell"),
        }
    )
    reject(run, "legal", max_)
    assert not workflows.inbox(fin).exists()
    assert status(run) == "paused"
    send(run)
    assert list(statuses(run).values()) == [
        *("rejected", "cancelled", "cancelled", "success", "success")
    ]
    assert status(run) == "rejected"


@pytest.mark.parametrize("order", [{}, {"after": "legal"}], ids=["parallel", "in turn"])
def test_one_node_can_handle_the_rejection_of_either_approval(order, max_, fin):
    nodes = {"legal": approval(), "finance": approval("group:Finance", **order)}
    run = begin({**nodes, "tell": step(merge=["legal:rejected", "finance:rejected"])})
    reject(run, "legal", max_)
    assert (node(run, "tell")["status"], status(run)) == ("success", "rejected")


def test_a_handling_edge_does_not_carry_a_node_past_a_rejection_above_it(max_):
    run = begin(
        {
            "boss": approval(),
            "card": step(after="boss"),
            "audit": step(),
            "ship": step(merge=["card:failed", "audit"]),
        }
    )
    reject(run, "boss", max_)
    assert node(run, "ship")["error"] == "dependency rejected: boss"


def test_silence_is_consent_only_where_the_graph_says_so(max_):
    pay = step(merge=["boss", "boss:timed_out"])
    strict = begin({"boss": approval(timeout="1d"), "pay": pay})
    lenient = begin({"boss": approval(timeout="1d", tolerate="timed_out"), "pay": pay})
    advance("1d")
    assert (status(strict), node(strict, "pay")["status"]) == ("timed_out", "skipped")
    assert (status(lenient), node(lenient, "pay")["status"]) == ("success", "success")


def test_a_rejection_outranks_a_failure_which_outranks_a_timeout(max_):
    nodes = {"x": step("fail"), "boss": approval(timeout="1d")}
    rejected, late = begin(nodes), begin(nodes)
    reject(rejected, "boss", max_)
    advance("1d")
    assert (status(rejected), status(late)) == ("rejected", "failed")


def test_a_pending_approval_holds_up_no_other_branch(max_):
    run = begin({"z": step(after="y"), "y": step(), "boss": approval(), "pay": step(after="boss")})
    assert workflows.describe(run)["waves"] == [["y", "boss"], ["z"]]
    approve(run, "boss", max_)
    assert workflows.describe(run)["waves"] == [["y", "boss"], ["z", "pay"]]
