"""What reaches beyond a run: mail, links, a caller's idempotency key, and the purge."""

import re
from io import StringIO

import pytest
from django.core.management import call_command
from django.test import Client

import workflows
from tests.upgrade.scenario import AMOUNT, Scenario, approval, child, expect, rows, step, user
from workflows.models import HistoryEntry, Run, Wait
from workflows.testing import advance, drain


def begin_a_family_in_its_second_round(scenario):
    """Each round has a child and a grandchild of its own."""
    inner = scenario.publish({"legal": approval("user:lea")}, "Grandchild")
    checks = scenario.publish({"inner": child(inner)}, "Child")
    review = approval(after="checks", allow_send_back=True)
    scenario.begin({"checks": child(checks), "review": review})
    scenario.approve("legal", "lea")
    scenario.send_back("review")
    scenario.resubmit()
    scenario.approve("legal", "lea")
    expect(len(scenario.family()), 5)


def purge_the_family(scenario):
    family = list(scenario.stored_rounds)
    expect(Run.objects.filter(id__in=family).count(), 5)
    advance("2m")
    options = ["--older-than", "1m", "--workflow", scenario.name, "--noinput"]
    call_command("workflows", "purge", *options, stdout=StringIO(), stderr=StringIO())
    expect(list(Run.objects.filter(id__in=family)), [])
    expect(list(Wait.objects.filter(run__in=family)), [])
    expect(list(HistoryEntry.objects.filter(run__in=family)), [])


class PendingMailIsSentOnce(Scenario):
    def store(self, worker):
        self.start({"review": approval(["user:fin", "user:max"])})
        worker.work_without_mail()
        expect(self.mailed_about(self.request("review")), [])

    def finish(self):
        addresses = self.mailed_about(self.request("review"))
        expect(sorted(addresses), ["fin@example.com", "max@example.com"])
        self.approve("review")
        self.expect_end("success", effects=[])


class MailedLinkStillDecides(Scenario):
    def store(self, worker):
        self.begin({"review": approval("email:counsel@example.com"), "pay": step(after="review")})

    def finish(self):
        mail = rows("Mail").get(address="counsel@example.com")
        [path] = re.findall(r"http://testserver(\S+)", mail.body)
        expect(Client().get(path).status_code, 200)
        Client().post(path, {"action": "approve"})
        drain()
        self.expect_end("success", effects=["pay"])


class RepeatedIdempotencyKeyGivesTheSameRun(Scenario):
    def start_with_the_key(self, total):
        options = {"user": user("ana"), "subject": self.order(), "idempotency_key": "order-1"}
        return str(workflows.start(self.name, {"total": total}, **options).id)

    def store(self, worker):
        nodes = {"review": approval(), "pay": step(after="review")}
        self.publish(nodes, subject=AMOUNT, input={"total": {"type": "decimal"}})
        self.new_order()
        self.run = self.start_with_the_key("12.50")
        drain()

    def finish(self):
        expect(self.start_with_the_key("12.50"), self.run)
        with pytest.raises(workflows.Conflict) as refusal:
            self.start_with_the_key("99")
        expect(refusal.value.code, "key_reused")
        self.approve("review")
        self.expect_end("success", effects=["pay"])


class PurgeDeletesAFamilyThatEndedBeforeTheUpgrade(Scenario):
    def store(self, worker):
        begin_a_family_in_its_second_round(self)
        self.approve("review")

    def finish(self):
        self.expect_end("success", effects=[])
        purge_the_family(self)


class PurgeDeletesAFamilyThatEndedAfterTheUpgrade(Scenario):
    def store(self, worker):
        begin_a_family_in_its_second_round(self)

    def finish(self):
        self.approve("review")
        self.expect_end("success", effects=[])
        purge_the_family(self)
