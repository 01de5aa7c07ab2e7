import pytest
from django.contrib.auth.models import Group

import workflows
from tests.upgrade.scenario import Scenario, approval, event, expect, step, user
from workflows.testing import advance, drain

REVIEW_THEN_PAY = {"review": approval(), "pay": step(after="review")}


class QueuedRunStarts(Scenario):
    def store(self, worker):
        self.start(REVIEW_THEN_PAY)
        expect(self.status(), "queued")

    def finish(self):
        self.approve("review")
        self.expect_end("success", effects=["pay"], asked=["review"])


class OpenRequestIsDecidedAndEarlierOnesStand(Scenario):
    def store(self, worker):
        nodes = {
            "prepare": step(),
            "size": {
                "type": "choice",
                "after": "prepare",
                "cases": {"large": "input.total > 500", "small": True},
            },
            "note": step(after="size:small"),
            "legal": approval(after="size:large", when="input.total > 5000"),
            "lead": approval("user:lea", after="legal"),
            "review": approval(after="lead", title="Pay {input.total}?"),
            "pay": step(after="review"),
        }
        self.begin(nodes, {"total": "900.50"}, input_fields={"total": {"type": "decimal"}})
        self.approve("lead", "lea")

    def finish(self):
        assert self.request("review") in workflows.inbox(user("max"))
        self.approve("review")
        self.expect_end("success", effects=["prepare", "pay"])


class VoteBeforeAnyWorkerStartsCounts(Scenario):
    def store(self, worker):
        self.begin(REVIEW_THEN_PAY)

    def before_workers_start(self):
        workflows.approve(self.request("review"), user=user("max"))

    def finish(self):
        self.expect_end("success", effects=["pay"])


class PartVotedQuorumKeepsItsVotes(Scenario):
    def store(self, worker):
        review = approval(["user:max", "user:fin", "user:lea"], quorum=2)
        self.begin({"review": review, "pay": step(after="review")})
        self.approve("review", "max")

    def finish(self):
        assert self.request("review") not in workflows.inbox(user("max"))
        self.approve("review", "fin")
        decisions = self.node("review")["result"]["decisions"]
        expect([decision["person"] for decision in decisions], ["max", "fin"])
        self.expect_end("success", effects=["pay"])


class EarlierApproverStaysBarred(Scenario):
    def store(self, worker):
        nodes = {
            "first": approval(),
            "delivery": event("delivered", after="first"),
            "second": approval(["user:max", "user:fin"], after="delivery", distinct_from="first"),
        }
        self.begin(nodes)
        self.approve("first")

    def finish(self):
        self.send("delivered")
        with pytest.raises(workflows.NotAllowed) as refusal:
            self.approve("second", "max")
        expect(refusal.value.code, "upstream")
        self.approve("second", "fin")
        self.expect_end("success", effects=[], asked=["second"])


class ApprovalThatNoWorkerSawIsFollowed(Scenario):
    def store(self, worker):
        self.begin(REVIEW_THEN_PAY)
        workflows.approve(self.request("review"), user=user("max"))
        expect(self.node("review")["status"], "paused")

    def finish(self):
        self.expect_end("success", effects=["pay"])


class RejectionThatNoWorkerSawIsFollowed(Scenario):
    def store(self, worker):
        self.begin(REVIEW_THEN_PAY)
        workflows.reject(self.request("review"), user=user("max"))

    def finish(self):
        self.expect_end("rejected", effects=[])


class RunWithTooFewApproversGoesOnOnceThereAreEnough(Scenario):
    def store(self, worker):
        Group.objects.create(name="Auditors")
        self.begin({"review": approval("group:Auditors"), "pay": step(after="review")})
        expect(self.status(), "blocked")

    def finish(self):
        expect(self.status(), "blocked")
        user("fin").groups.add(Group.objects.get(name="Auditors"))
        advance("2m")
        expect(self.status(), "paused")
        self.approve("review", "fin")
        self.expect_end("success", effects=["pay"])


class RunOfAWorkflowWrittenInPythonFinishes(Scenario):
    def store(self, worker):
        self.run = str(workflows.start("expense", {"amount": "12.50"}, user=user("ana")).id)
        drain()

    def finish(self):
        self.approve("review")
        self.expect_end("success", effects=["pay Decimal('12.50')"])
