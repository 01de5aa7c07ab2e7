from decimal import Decimal
from uuid import uuid4

import pytest

import workflows
from tests.support.runs import (
    approval,
    approve,
    begin,
    event,
    node,
    person,
    reject,
    status,
    statuses,
    step,
    wait,
)
from workflows import Conflict, InvalidInput, NotFound, inbox
from workflows.testing import drain

pytestmark = pytest.mark.django_db

AMOUNT = {"amount": {"type": "decimal", "max": 100}}


def test_a_decision_closes_its_own_request_at_once_and_a_worker_does_the_rest(max_):
    run = begin({"a": approval(), "b": approval()})
    assert workflows.approve(wait(run, "a").id, user=max_).status == "approved"
    assert list(inbox(max_)) == [wait(run, "b")]
    drain()
    assert statuses(run) == {"a": "success", "b": "paused"}


def test_one_person_named_twice_has_one_vote(max_):
    both = person("bo", "Managers", "Finance")
    run = begin({"boss": approval(["group:Managers", "group:Finance", "user:bo"], quorum=2)})
    approve(run, "boss", both)
    approve(run, "boss", both)
    with pytest.raises(Conflict, match="already voted"):
        reject(run, "boss", both)
    assert (status(run), wait(run, "boss").approvals, inbox(both).count()) == ("paused", 1, 0)


def test_all_is_the_count_of_those_eligible_when_the_request_opens(board):
    person("gone", "Managers", is_active=False)
    run = begin({"boss": approval(quorum="all")}, user=board[0])
    person("new", "Managers")
    for voter in board[1:]:
        assert status(run) == "paused"
        approve(run, "boss", voter)
    assert status(run) == "success"


@pytest.mark.parametrize(
    ("veto", "votes", "ending"),
    [
        *[(True, "yn", "rejected"), (True, "yy", "success")],
        *[(False, "nyy", "success"), (False, "ynn", "rejected"), (False, "nn", "rejected")],
    ],
)
def test_without_a_veto_a_rejection_ends_it_only_once_the_quorum_is_out_of_reach(
    veto, votes, ending, board
):
    run = begin({"boss": approval(quorum=2, veto=veto)})
    for vote, voter in zip(votes, board, strict=False):
        assert status(run) == "paused"
        (approve if vote == "y" else reject)(run, "boss", voter)
    assert status(run) == ending


def test_a_repeat_gets_the_same_answer_and_any_other_decision_a_conflict(board):
    run = begin({"boss": approval(fields=AMOUNT)})
    request, data = wait(run, "boss"), {"amount": 5}
    approve(run, "boss", board[0], data=data)
    entries = run.history.count()
    assert workflows.approve(request, user=board[0], data=data).status == "approved"
    for other in (
        lambda: workflows.approve(request, user=board[0], data={"amount": 6}),
        lambda: workflows.approve(request, user=board[1], data=data),
        lambda: workflows.reject(request, user=board[0]),
    ):
        with pytest.raises(Conflict, match="max has already approved"):
            other()
    assert run.history.count() == entries


def test_fields_are_validated_when_approving_and_reach_the_next_step(max_):
    pay = step(after="boss", when="results.boss.data.amount == 9.5")
    run = begin({"boss": approval(fields=AMOUNT), "pay": pay})
    for data in (None, {"amount": 101}, {"amount": 1, "other": 1}, [1]):
        with pytest.raises(InvalidInput):
            approve(run, "boss", max_, data=data)
    approve(run, "boss", max_, data={"amount": "9.50"}, comment="Fine")
    result = node(run, "boss")["result"]
    [decision] = result["decisions"]
    assert result["data"] == decision["data"] == {"amount": "9.50"}
    assert (decision["person"], decision["comment"]) == ("max", "Fine")
    assert decision["time"] == run.waits.get().closed_at.isoformat()
    assert node(run, "pay")["status"] == "success"


def test_rejecting_needs_no_fields(max_):
    run = begin({"boss": approval(fields=AMOUNT)})
    reject(run, "boss", max_, comment="Too much")
    assert node(run, "boss")["result"]["decisions"][0]["comment"] == "Too much"


@pytest.mark.parametrize(("data", "approved"), [(None, "80"), ({"amount": 60}, "60")])
def test_a_proposal_can_be_edited_and_approved(data, approved, max_):
    fields = {"amount": {"type": "decimal", "initial": "input.amount"}}
    run = begin({"boss": approval(fields=fields)}, {"amount": Decimal(80)})
    approve(run, "boss", max_, data=data)
    assert node(run, "boss")["result"]["data"] == {"amount": approved}


@pytest.mark.parametrize("comment", ["\0", "\ud800", 5])
def test_a_comment_that_cannot_be_stored_is_refused(comment, max_):
    with pytest.raises(InvalidInput):
        approve(begin({"boss": approval()}), "boss", max_, comment=comment)


def test_only_an_approval_can_be_approved(max_):
    for other in (wait(begin({"paid": event()}), "paid"), uuid4(), "nonsense", None):
        with pytest.raises(NotFound):
            workflows.approve(other, user=max_)


def test_a_bulk_decision_has_an_outcome_for_each_item(board):
    fine, own, closed = (begin({"boss": approval()}, user=user) for user in (None, board[0], None))
    needs_data = begin({"boss": approval(fields=AMOUNT)})
    waits = [wait(run, "boss") for run in (fine, own, closed, needs_data, fine)]
    reject(closed, "boss", board[1])
    outcomes = workflows.approve_many([*waits, "nonsense"], user=board[0])
    assert [each.error and each.error.status for each in outcomes] == [
        *(None, 403, 409, 400, None, 404)
    ]
    drain()
    assert [status(run) for run in (fine, own, needs_data)] == ["success", "paused", "paused"]
