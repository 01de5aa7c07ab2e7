import workflows
from tests.upgrade.scenario import Scenario, approval, expect, step, user
from workflows.testing import drain

RENDER_THEN_FILE = {
    "render": step("submit", resume="collect"),
    "file": step(after="render"),
}


def approve_a_payment(scenario):
    """Leaves "pay" for the next worker."""
    scenario.begin({"review": approval(), "pay": step(after="review"), "book": step(after="pay")})
    workflows.approve(scenario.request("review"), user=user("max"))


class ReadyStepIsCalled(Scenario):
    def store(self, worker):
        approve_a_payment(self)
        worker.plan()
        expect((self.status(), self.node("pay")["status"]), ("running", "queued"))

    def finish(self):
        self.expect_end("success", effects=["pay", "book"])


class StepOfADeadWorkerIsTakenOverUnderTheSameKey(Scenario):
    def store(self, worker):
        approve_a_payment(self)
        self.key = worker.claim().context.idempotency_key
        expect(self.node("pay")["status"], "running")

    def finish(self):
        self.expect_end("success", effects=["pay", "book"])
        expect(self.effects("idempotency_key")[0], self.key)


class StepWhoseReportWasCommittedIsNotCalledAgain(Scenario):
    def store(self, worker):
        approve_a_payment(self)
        worker.claim_and_call()
        expect((self.node("pay")["status"], self.effects()), ("running", ["pay"]))

    def finish(self):
        expect(self.node("pay")["result"]["done"], "pay")
        self.expect_end("success", effects=["pay", "book"])


class NextAttemptHasTheSameKey(Scenario):
    def store(self, worker):
        self.begin({"pay": step("do_once_upgraded", atomic=False, retries=1)})
        expect((self.node("pay")["status"], self.node("pay")["attempts"]), ("queued", 1))

    def finish(self):
        self.expect_end("success", effects=["pay", "pay"])
        expect(self.node("pay")["attempts"], 2)
        before, after = self.effects("idempotency_key")
        expect(after, before)


class RedoneStepKeepsItsSecondKeyThroughARetry(Scenario):
    """The first key was used up in round 1, so the key must not fall back to it."""

    def store(self, worker):
        nodes = {
            "draft": step("do_once_upgraded", atomic=False, redo=True, hold_on_failure=True),
            "review": approval(allow_send_back=True),
        }
        self.begin(nodes)
        workflows.set_result(self.run, "draft", {})
        drain()
        self.send_back("review")
        self.resubmit()
        first, second = self.effects("idempotency_key")
        assert first != second

    def finish(self):
        self.retry("draft")
        self.approve("review")
        self.expect_end("success", effects=["draft", "draft", "draft"])
        _first, second, retried = self.effects("idempotency_key")
        expect(retried, second)


class PausedStepResumesWithItsState(Scenario):
    def store(self, worker):
        self.begin(RENDER_THEN_FILE)
        expect(self.node("render")["status"], "paused")

    def finish(self):
        self.send("rendered", {"pages": 3})
        expect(self.node("render")["result"], {"format": "pdf", "pages": 3})
        self.expect_end("success", effects=["submit", "collect", "file"])


class StepThatWasAboutToResumeGetsItsEvent(Scenario):
    def store(self, worker):
        self.begin(RENDER_THEN_FILE)
        workflows.send_event("rendered", {"pages": 3}, run=self.run)
        worker.plan()
        expect(self.node("render")["status"], "queued")

    def finish(self):
        expect(self.node("render")["result"], {"format": "pdf", "pages": 3})
        self.expect_end("success", effects=["submit", "collect", "file"])
