from datetime import date, datetime, timedelta

import pytest

import workflows
from tests.support.runs import approval, approve, begin, node, person, status, wait
from workflows import Conflict, InvalidInput, NotAllowed, NotFound, clock, delegate, inbox
from workflows.testing import advance

pytestmark = pytest.mark.django_db


def test_a_delegates_decision_names_both_people(max_, fin):
    run = begin({"boss": approval()})
    delegate(max_, fin)
    approve(run, "boss", fin)
    [decision] = node(run, "boss")["result"]["decisions"]
    assert (decision["person"], decision["on_behalf_of"]) == ("fin", "max")


def test_a_delegation_holds_between_its_dates(max_, fin):
    begin({"boss": approval()})
    tomorrow = (clock.now() + timedelta(days=1)).date()
    delegate(max_, fin, starts=tomorrow, ends=tomorrow)
    counts = []
    for _ in range(3):
        counts.append(inbox(fin).count())
        advance("1d")
    assert counts == [0, 1, 0]


def test_a_delegation_may_be_limited_to_one_workflow(max_, fin):
    leave, other = (begin({"boss": approval()}, name=name) for name in ("leave", "other"))
    delegate(max_, fin, workflow="leave")
    assert [each.run for each in inbox(fin)] == [leave]
    with pytest.raises(NotAllowed):
        approve(other, "boss", fin)


def test_a_delegation_does_not_chain(max_, fin, ana):
    run = begin({"boss": approval()})
    delegate(max_, fin)
    delegate(fin, ana)
    with pytest.raises(NotAllowed):
        approve(run, "boss", ana)


@pytest.mark.parametrize("barred", ["max", "fin"])
def test_both_people_must_pass_every_exclusion(barred, max_, fin):
    delegate(max_, fin)
    submitted = begin({"boss": approval()}, user={"max": max_, "fin": fin}[barred])
    for run in (submitted, begin({"boss": approval(exclude=f"user:{barred}")})):
        with pytest.raises(NotAllowed):
            approve(run, "boss", fin)


def test_a_delegate_and_those_they_act_for_never_make_a_quorum_of_one_person(board, fin):
    run = begin({"boss": approval(quorum=2)})
    delegate(board[0], fin)
    approve(run, "boss", fin)
    delegate(board[1], fin)
    approve(run, "boss", fin)
    with pytest.raises(Conflict, match="already been cast, by fin"):
        approve(run, "boss", board[0])
    assert (status(run), wait(run, "boss").approvals) == ("paused", 1)


def test_distinct_from_bars_both_people(board, fin):
    run = begin({"a": approval(), "b": approval(after="a", distinct_from="a")})
    delegate(board[0], fin)
    approve(run, "a", fin)
    delegate(board[1], fin)
    assert [inbox(user).count() for user in (fin, *board)] == [0, 0, 1, 1]


def test_a_delegation_that_could_never_apply_is_refused(max_, fin):
    past = {"ends": clock.now() - timedelta(days=1)}
    gone = person("gone", is_active=False)
    for to, options in ((max_, {}), (gone, {}), (fin, past), (fin, {"starts": "monday"})):
        with pytest.raises(InvalidInput):
            workflows.delegate(max_, to, **options)
    with pytest.raises(NotFound):
        delegate(max_, fin, workflow="nothing")


@pytest.mark.parametrize("barred", ["requester", "excluded"])
def test_a_delegate_is_not_shown_a_request_from_which_the_delegator_is_barred(barred, max_, fin):
    person("mia", "Managers")
    delegate(max_, fin)
    usual = begin({"boss": approval()})
    if barred == "requester":
        begin({"boss": approval()}, user=max_)
    else:
        begin({"boss": approval(exclude="user:max")})
    assert list(workflows.visible_runs(fin)) == [usual]


@pytest.mark.parametrize("ends", [date.max, datetime.max])
def test_a_delegation_to_the_end_of_time_is_refused_by_name(ends, settings, max_, fin):
    settings.TIME_ZONE = "America/Chicago"
    with pytest.raises(InvalidInput, match="too far away"):
        delegate(max_, fin, ends=ends)
