import pytest

import workflows
from tests.upgrade.readings import show
from tests.upgrade.scenario import AMOUNT, Scenario, approval, child, event, expect, step, user
from workflows.testing import drain

DRAFT_AND_REVIEW = {
    "draft": step(redo=True, compensate="undo"),
    "review": approval(after="draft", allow_send_back=True),
    "pay": step(after="review"),
}
DRAFTED_TWICE = ["draft", "undo draft", "draft", "pay"]


class SentBackRunWaitsToBeResubmitted(Scenario):
    def store(self, worker):
        self.begin(DRAFT_AND_REVIEW, {"total": 900})
        self.send_back("review")

    def finish(self):
        assert workflows.describe(self.run)["sent_back"]
        self.resubmit({"total": 500})
        drafted = self.node("draft")["result"]
        expect((drafted["input"], drafted["feedback"]), ({"total": 500}, "Too much"))
        self.approve("review")
        self.expect_end("success", effects=DRAFTED_TWICE, asked=["review"], new_rounds=1)


class SendBackThatNoWorkerSawIsFollowed(Scenario):
    def store(self, worker):
        self.begin(DRAFT_AND_REVIEW)
        workflows.send_back(self.request("review"), user=user("max"), comment="Too much")

    def finish(self):
        self.resubmit()
        self.approve("review")
        self.expect_end("success", effects=DRAFTED_TWICE, asked=["review"], new_rounds=1)


class ChildCancelledByASendBackIsAskedInTheNextRound(Scenario):
    def store(self, worker):
        nodes = {
            "reserve": step(redo=True, compensate="undo"),
            "legal": approval("user:lea", after="reserve"),
        }
        checks = self.publish(nodes, "Child")
        self.begin(
            {
                "checks": child(checks),
                "review": approval(allow_send_back=True),
                "pay": step(after=["checks", "review"]),
            }
        )
        child_run = self.node("checks")["run"]
        self.send_back("review")
        expect(self.status(child_run), "cancelled")

    def finish(self):
        self.resubmit()
        self.approve("review")
        self.approve("legal", "lea")
        effects = ["reserve", "undo reserve", "reserve", "pay"]
        self.expect_end("success", effects=effects, asked=["legal", "review"], new_rounds=1)


class ResubmissionThatNoWorkerSawBeginsOneRound(Scenario):
    def store(self, worker):
        self.begin(DRAFT_AND_REVIEW, {"total": 900})
        self.send_back("review")
        workflows.resubmit(self.run, user=user("ana"), input={"total": 500})

    def finish(self):
        self.approve("review")
        expect(self.node("pay")["result"]["input"], {"total": 500})
        self.expect_end("success", effects=DRAFTED_TWICE, asked=["review"], new_rounds=1)


class RoundThatWasStillUndoingItsStepsBegins(Scenario):
    def store(self, worker):
        self.begin(DRAFT_AND_REVIEW)
        self.send_back("review")
        workflows.resubmit(self.run, user=user("ana"))
        worker.plan()
        expect(self.node("draft")["compensation"]["status"], "queued")

    def finish(self):
        self.approve("review")
        self.expect_end("success", effects=DRAFTED_TWICE, asked=["review"], new_rounds=1)


class WorkKeptFromTheFirstRoundIsNotDoneAgain(Scenario):
    """The second round has not yet reached the step and the event that it keeps."""

    def store(self, worker):
        nodes = {
            "lead": approval("user:lea"),
            "register": step(after="lead", redo=False),
            "receipt": event("received", after="register"),
            "review": approval(after="receipt", allow_send_back=True),
            "pay": step(after="review"),
        }
        self.begin(nodes)
        self.approve("lead", "lea")
        self.send("received", {"number": 7})
        self.send_back("review")
        self.resubmit()
        expect(self.request("lead").round, 2)

    def finish(self):
        self.approve("lead", "lea")
        self.approve("review")
        expect(self.node("register")["result"]["done"], "register")
        expect(self.node("receipt")["result"], {"number": 7})
        self.expect_end("success", effects=["register", "pay"], asked=["review"])


class RequestsOfEarlierRoundsKeepTheirValues(Scenario):
    def store(self, worker):
        nodes = {
            "lead": approval("user:lea"),
            "review": approval(after="lead", allow_send_back=True),
            "pay": step(after="review"),
        }
        self.begin(nodes, {"note": "first"}, order=self.new_order(), subject=AMOUNT)
        self.approve("lead", "lea")
        self.send_back("review")
        self.edit_order(amount=80)
        self.resubmit({"note": "second"})
        self.approve("lead", "lea")
        self.edit_order(amount=60)
        drain()
        self.approve("lead", "lea")
        expect(self.request("review").round, 3)

    def finish(self):
        # One more round, so that the stored requests are read after newer values are written.
        self.send_back("review")
        self.edit_order(amount=40)
        self.resubmit({"note": "third"})
        self.approve("lead", "lea")
        self.approve("review")
        shown = [show(each) for each in self.requests().filter(node="review").order_by("round")]
        expect(
            [(each["input"]["note"], each["subject"]["values"]["amount"]) for each in shown],
            [("first", "100.00"), ("second", "80.00"), ("second", "60.00"), ("third", "40.00")],
        )
        self.expect_end("success", effects=["pay"], asked=["lead", "review"], new_rounds=1)


class PointOfNoReturnStillRefusesASendBack(Scenario):
    def store(self, worker):
        nodes = {
            "lead": approval("user:lea"),
            "pay": step(after="lead"),
            "review": approval(allow_send_back=True),
        }
        self.begin(nodes)
        self.approve("lead", "lea")

    def finish(self):
        with pytest.raises(workflows.Conflict) as refusal:
            self.send_back("review")
        expect(refusal.value.code, "too_late")
        self.approve("review")
        self.expect_end("success", effects=["pay"])


class PointOfNoReturnInAChildStillRefusesASendBack(Scenario):
    def store(self, worker):
        payment = self.publish({"lead": approval("user:lea"), "pay": step(after="lead")}, "Child")
        self.begin({"payment": child(payment), "review": approval(allow_send_back=True)})
        self.approve("lead", "lea")

    def finish(self):
        with pytest.raises(workflows.Conflict) as refusal:
            self.send_back("review")
        expect(refusal.value.code, "too_late")
        self.approve("review")
        self.expect_end("success", effects=["pay"])
