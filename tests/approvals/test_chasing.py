"""Reminders, escalation and reassignment."""

import pytest
from django.contrib.auth.models import Group

from tests.support.runs import approval, approve, begin, person, status, wait
from workflows import Conflict, InvalidInput, NotAllowed, delegate, inbox, reassign
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


@pytest.fixture
def olga(db):
    return person("olga", "Operators", perms=["reassign_approval"])


def test_reminders_go_to_those_who_have_not_voted_until_it_closes(board, mailoutbox):
    for user in board:
        user.email = f"{user.username}@example.com"
        user.save()
    run = begin({"boss": approval(quorum=2, remind_every="1d")})
    approve(run, "boss", board[0])
    mailoutbox.clear()
    for _ in range(5):
        advance("12h")
    approve(run, "boss", board[1])
    advance("9d")
    assert run.history.filter(kind="reminded").count() == 2
    assert sorted(mail.to[0][:3] for mail in mailoutbox) == ["mia", "mia", "moe", "moe"]


def test_escalation_adds_approvers_and_leaves_the_quorum(board, fin):
    run = begin({"boss": approval(quorum="all", escalate_after="2d", escalate_to="group:Finance")})
    advance("1d")
    assert not inbox(fin).exists()
    advance("1d")
    for voter in (fin, *board[:2]):
        assert status(run) == "paused"
        approve(run, "boss", voter)
    assert (status(run), run.history.filter(kind="escalated").count()) == ("success", 1)


def test_escalation_lifts_no_bar(max_, fin):
    begin({"boss": approval(escalate_after="1d", escalate_to="user:fin")}, user=fin)
    advance("1d")
    assert not inbox(fin).exists()


def test_reassigning_replaces_the_approvers_and_keeps_the_votes(board, fin, olga):
    run = begin({"boss": approval(quorum=2)})
    approve(run, "boss", board[0])
    reassign(wait(run, "boss"), [fin], user=olga)
    assert not inbox(board[1]).exists()
    approve(run, "boss", fin)
    assert status(run) == "success"


def test_reassigning_unblocks_a_run_at_once(fin):
    run = begin({"boss": approval()})
    reassign(wait(run, "boss"), "group:Finance")
    drain()
    assert status(run) == "paused"


def test_a_refused_reassignment_changes_nothing(ana, max_, olga):
    request = wait(begin({"boss": approval()}, user=ana), "boss")
    for barred in (olga, "user:olga", [max_, ana]):
        with pytest.raises(NotAllowed):
            reassign(request, barred, user=olga)
    for nobody in ([], "user:typo", "group:Operators"):
        with pytest.raises(InvalidInput):
            reassign(request, nobody, user=olga)
    assert list(inbox(max_)) == [request]


def test_the_operator_gains_no_vote_through_a_group_or_a_delegation(max_, fin, olga):
    olga.groups.add(Group.objects.get(name="Finance"))
    delegate(fin, olga)
    run = begin({"boss": approval()})
    reassign(wait(run, "boss"), "group:Finance", user=olga)
    with pytest.raises(NotAllowed, match="you reassigned it"):
        approve(run, "boss", olga)


def test_a_closed_request_cannot_be_reassigned(max_, fin):
    run = begin({"boss": approval()})
    approve(run, "boss", max_)
    with pytest.raises(Conflict):
        reassign(run.waits.get(), fin)
