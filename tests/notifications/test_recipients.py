import re
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

import workflows
from tests.support.runs import approval, approve, begin, define, person, reject, step, wait
from workflows import clock
from workflows.engine.execution.runner import Runner
from workflows.models import Delivery, Run
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


def reachable(name, *groups, **fields):
    return person(name, *groups, email=f"{name}@example.com", **fields)


@pytest.fixture
def sent(mailoutbox):
    """Takes the mail sent so far, as (name, the subject's opening words)."""

    def take():
        found = [(to.split("@")[0], m.subject.split(":")[0]) for m in mailoutbox for to in m.to]
        mailoutbox.clear()
        return sorted(found)

    return take


def open_without_sending(nodes, user=None):
    define(nodes)
    run = workflows.start("flow", user=user)
    Runner().work()
    return run


def test_only_those_who_can_decide_are_mailed(sent, max_):
    reachable("mia", "Managers")
    reachable("gone", "Managers", is_active=False)
    reachable("barred", "Managers")
    reachable("root", is_superuser=True)
    person("unreachable", "Managers")
    begin({"a": approval(exclude="user:barred")}, user=reachable("asker", "Managers"))
    assert sent() == [("max", "Approval needed"), ("mia", "Approval needed")]


def test_a_paused_run_mails_once_however_often_workers_wake(sent, max_):
    run = begin({"a": approval()})
    for _ in range(3):
        Run.objects.update(due_at=clock.now())
        advance("2d")
    assert wait(run, "a").is_open
    assert sent() == [("max", "Approval needed")]


def test_current_delegates_are_mailed_too(mailoutbox, ana, max_):
    workflows.delegate(max_, reachable("now"))
    workflows.delegate(max_, reachable("later"), starts=clock.now() + timedelta(days=1))
    define({"a": step()}, name="other")
    workflows.delegate(max_, reachable("elsewhere"), workflow="other")
    workflows.delegate(max_, ana)  # the requester
    begin({"a": approval()}, user=ana)
    bodies = {each.to[0]: each.body for each in mailoutbox}
    assert bodies.keys() == {"max@example.com", "now@example.com"}
    assert "You can decide this for Max." in bodies["now@example.com"]


def test_reminders_skip_voters_and_escalation_reaches_the_newcomers(sent, max_):
    reachable("mia", "Managers")
    reachable("boss")
    options = {"remind_every": "2d", "escalate_after": "3d", "escalate_to": "user:boss"}
    run = begin({"a": approval(quorum=2, **options)})
    approve(run, "a", max_)
    sent()
    advance("2d")
    assert sent() == [("mia", "Reminder, approval needed")]
    advance("1d")
    assert sent() == [("boss", "Escalated, approval needed")]


def test_reassigning_mails_the_new_approver(sent, max_):
    reachable("mia")
    run = begin({"a": approval()})
    sent()
    workflows.reassign(wait(run, "a"), ["user:max", "user:mia"])
    drain()
    assert sent() == [("mia", "Approval needed")]


@pytest.mark.parametrize("meanwhile", ["decided", "cancelled", "deleted", "left the group"])
def test_a_request_that_is_no_longer_theirs_is_not_mailed(sent, max_, meanwhile):
    run = open_without_sending({"a": approval()})
    {
        "decided": lambda: workflows.approve(wait(run, "a"), user=max_),
        "cancelled": lambda: workflows.cancel(run),
        "deleted": max_.delete,
        "left the group": max_.groups.clear,
    }[meanwhile]()
    drain()
    assert sent() == []
    assert Delivery.objects.get(kind="approval_requested").status == "dropped"


def test_the_requester_hears_who_rejected_and_why(mailoutbox, ana, max_):
    reject(begin({"a": approval()}, user=ana, title="Laptop"), "a", max_, comment="Too dear")
    last = mailoutbox[-1]
    assert (last.to, last.subject) == (["ana@example.com"], "Rejected: Laptop")
    assert "Rejected: Max\n> Too dear" in last.body


def test_the_requester_hears_of_a_send_back_and_approvers_of_what_changed(mailoutbox, ana, max_):
    run = begin({"a": approval(allow_send_back=True)}, {"amount": 9}, user=ana, title="Laptop")
    workflows.send_back(wait(run, "a"), user=max_, comment="Less, please")
    drain()
    assert (mailoutbox[-1].to, mailoutbox[-1].subject) == (["ana@example.com"], "Sent back: Laptop")
    assert "> Less, please" in mailoutbox[-1].body
    workflows.resubmit(run, user=ana, input={"amount": 5})
    drain()
    assert "Amount: 9 → 5" in mailoutbox[-1].body


def test_a_child_run_s_end_is_not_mailed(sent, ana):
    define({"a": step()}, name="child")
    begin({"a": {"type": "workflow", "workflow": "child"}}, user=ana)
    assert sent() == [("ana", "Completed")]


def test_operators_hear_once_that_a_run_is_blocked(mailoutbox):
    reachable("olga", perms=["retry_run", "reassign_approval"])
    reachable("root", is_superuser=True)
    begin({"a": approval("group:Nobody")})
    advance("10m")
    [message] = mailoutbox
    assert message.to == ["olga@example.com"]
    assert "Too few people can approve" in message.body


def test_with_no_operator_superusers_hear_of_it(sent):
    reachable("root", is_superuser=True)
    begin({"a": approval("group:Nobody")})
    assert sent() == [("root", "Blocked")]


def test_settings_choose_the_operators_and_the_happenings(sent, configure, ana, max_):
    configure(OPERATORS=["email:oncall@example.com"], MAIL=["run_blocked"])
    run = begin({"a": approval(), "b": approval("group:Nobody")}, user=ana)
    reject(run, "a", max_)
    assert sent() == [("oncall", "Blocked")]


def test_a_host_transaction_that_rolls_back_sends_nothing(sent, endpoint, ana, max_):
    run = begin({"a": approval(allow_send_back=True)}, user=ana)
    Delivery.objects.all().delete()
    sent()
    with transaction.atomic():
        workflows.start("flow", user=ana)
        workflows.send_back(wait(run, "a"), user=max_, comment="No")
        assert Delivery.objects.filter(destination="mail").exists()
        transaction.set_rollback(True)
    drain(webhooks=True)
    assert (sent(), endpoint.received, Delivery.objects.count()) == ([], [], 0)


def test_with_no_address_and_no_webhook_it_costs_one_query_for_all_the_runs():
    requester, manager = person("ana"), person("max", "Managers")
    define({"a": approval()})

    def queries():
        with CaptureQueriesContext(connection) as captured:
            workflows.start_many("flow", [{}] * 20, user=requester)
            Runner().work()
            workflows.approve_many(list(workflows.inbox(manager)), user=manager)
            Runner().work()
        return [each["sql"] for each in captured]

    made = queries()
    assert Run.objects.filter(status="success").count() == 20
    assert [each for each in made if "workflows_delivery" in each] == []
    assert len([each for each in made if "<> ''" in each]) == 1


def test_reassigning_to_the_same_address_replaces_a_link_that_has_expired(client, mailoutbox):
    run = begin({"a": approval("email:counsel@example.com")})
    advance("31d")
    workflows.reassign(wait(run, "a"), "email:counsel@example.com")
    drain()
    paths = [re.findall(r"/workflows/decide/link/\S+", mail.body)[0] for mail in mailoutbox]
    assert [client.get(path).status_code for path in paths] == [410, 200]
