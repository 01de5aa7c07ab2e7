"""After a rewind, no page or mail shows the earlier state of things as the present one."""

from unittest import mock

import pytest
from django.urls import reverse

import workflows
from tests.engine.rewinds.support import edit, in_turn, retry, say_yes, submit
from tests.site.models import Claim
from tests.support.pages import decision_path, read, staff, text, visitor
from tests.support.runs import (
    approval,
    begin,
    child,
    define,
    node,
    person,
    reject,
    status,
    step,
    wait,
)
from workflows import Fail
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


@pytest.fixture
def requester():
    return person("rita", email="rita@example.com")


@pytest.fixture
def approvers():
    return staff("amy"), staff("bob")


def approve_twice_and_retry(prices, requester, approvers):
    nodes = {
        "quote": step(in_turn(*prices), compensate="ok"),
        "first": approval("user:amy", after="quote"),
        "second": approval("user:bob", after="first"),
        "pay": step("fail", after="second", config={"times": 1}),
        "last": approval("user:amy", after="pay"),
    }
    run = begin(nodes, user=requester)
    say_yes(*approvers)
    retry(run, "pay")
    return run


def test_a_request_that_is_asked_again_shows_the_new_result(requester, approvers, mailoutbox):
    run = approve_twice_and_retry([100, 77777], requester, approvers)
    amy, request = approvers[0], wait(run, "first")

    page = read(amy, decision_path(request))
    answer = visitor(amy).get(reverse("workflows:api:approval", args=[request.pk])).json()

    assert "New since this was last asked Quote 77777" in page
    assert page.count("No longer counts") == 2
    assert answer["redone"] == ["quote"]
    assert "New since this was last asked: Quote" in mailoutbox[-1].body


def test_approvals_that_stand_are_shown_as_standing(requester, approvers):
    run = approve_twice_and_retry([100, 100], requester, approvers)
    page = read(approvers[0], decision_path(wait(run, "last")))
    assert ("Approved bob" in page, "No longer" in page, "again" in page) == (True, False, False)


def test_the_requester_is_not_told_of_approvals_that_lapsed(requester, approvers, mailoutbox):
    run = approve_twice_and_retry([100, 77777], requester, approvers)
    reject(run, "first", approvers[0])
    body = mailoutbox[-1].body
    assert ("Rejected: amy" in body, "Approved" in body) == (True, False)


def test_a_delayed_mail_of_a_failure_is_dropped_after_a_retry(requester, mailoutbox):
    with mock.patch("django.core.mail.backends.locmem.EmailBackend.send_messages") as send:
        send.side_effect = OSError("The mail server is down.")
        run = begin({"pay": step("fail", config={"times": 1})}, user=requester)
    assert send.called
    retry(run, "pay")
    advance("1m")
    assert [message.subject.partition(":")[0] for message in mailoutbox] == ["Completed"]


def test_a_run_whose_step_met_an_edit_is_paused_while_it_is_asked_again(claim, max_):
    run = submit(claim, {"boss": approval(), "pay": step(after="boss")})
    workflows.approve(wait(run, "boss"), user=max_)
    Claim.objects.update(amount=9000)
    drain()
    assert (status(run), wait(run, "boss").round) == ("paused", 2)


def test_a_parents_page_says_why_its_child_is_blocked():
    define({"pay": step(in_turn(Fail("No funds")), hold_on_failure=True)}, "inner")
    run = begin({"sub": child()})
    page = read(
        staff("olga", perms=["view_run"]), reverse("admin:workflows_run_change", args=[run.pk])
    )
    assert 'Blocked inner "pay" failed (No funds)' in page


def test_a_parents_pages_show_that_its_child_was_sent_back(requester, max_):
    define({"boss": approval(allow_send_back=True)}, "inner")
    run = begin({"sub": child()}, user=requester)
    workflows.send_back(workflows.inbox(max_).get(), user=max_, comment="Again")
    drain()
    operator = staff("olga", perms=["view_run"])
    assert "Sent back inner" in read(requester, reverse("workflows:run", args=[run.pk]))
    assert "Sent back inner" in read(operator, reverse("admin:workflows_run_change", args=[run.pk]))


def test_a_childs_approver_learns_that_the_parent_has_changed_but_not_how(approvers):
    amy = approvers[0]
    define({"boss": approval("user:amy")}, "inner")
    nodes = {"quote": step(in_turn(100, 77777), compensate="ok"), "sub": child(after="quote")}
    run = begin({**nodes, "pay": step("fail", after="sub")})
    say_yes(amy)
    retry(run, "pay")
    page = read(amy, decision_path(workflows.inbox(amy).get()))
    assert ("Its values or its results have changed" in page, "77777" in page) == (True, False)


class TestSettingAResult:
    @pytest.fixture
    def operator(self):
        return staff("olga", perms=["view_run", "set_result"])

    def fail_to_pay(self, claim, approver, **options):
        pay = step(in_turn(Fail("No"), Fail("No")), after="boss", hold_on_failure=True, **options)
        run = submit(claim, {"boss": approval(), "pay": pay})
        say_yes(approver)
        return run

    @pytest.mark.parametrize("cause", ["edit", "retry"])
    def test_a_form_from_before_a_rewind_is_refused(self, cause, claim, max_, operator):
        run = self.fail_to_pay(claim, max_, redo=True)
        client = visitor(operator)
        path = reverse("admin:workflows_run_set_result", args=[run.pk]) + "?node=pay"

        def open_form():
            return {"seen": client.get(path).context["forms"][0]["seen"].value(), "result": "1"}

        stale = open_form()
        if cause == "edit":
            edit(9000)
            say_yes(max_)
        else:
            retry(run, "pay")
        assert "has gone back" in text(client.post(path, stale))
        assert node(run, "pay")["status"] == "failed"

        client.post(path, open_form())
        drain()
        assert status(run) == "success"

    def test_it_is_not_offered_while_the_subject_differs(self, claim, max_, operator):
        run = self.fail_to_pay(claim, max_)
        path = reverse("admin:workflows_run_change", args=[run.pk])
        assert "Set the result" in read(operator, path)
        edit(9000)
        assert "Set the result" not in read(operator, path)
