import workflows
from tests.upgrade.scenario import Scenario, approval, event, expect, step
from workflows.models import Run
from workflows.testing import advance, drain


class KeyedWaitGetsItsEvent(Scenario):
    def store(self, worker):
        nodes = {"payment": event("paid", key="input.invoice"), "ship": step(after="payment")}
        self.begin(nodes, {"invoice": self.name})

    def finish(self):
        workflows.send_event("paid", {"amount": 5}, key=self.name)
        drain()
        expect(self.node("payment")["result"], {"amount": 5})
        self.expect_end("success", effects=["ship"])


class EventThatCameEarlyIsKeptAndItsIdRemembered(Scenario):
    def send_payment(self):
        return workflows.send_event("paid", {"amount": 5}, key=self.name, id=self.name)

    def store(self, worker):
        nodes = {
            "review": approval(),
            "payment": event("paid", key="input.invoice", after="review"),
            "ship": step(after="payment"),
        }
        self.begin(nodes, {"invoice": self.name})
        self.send_payment()
        drain()

    def finish(self):
        self.approve("review")
        expect(self.node("payment")["result"], {"amount": 5})
        self.expect_end("success", effects=["ship"])
        assert self.send_payment().is_duplicate


class EventThatNoWorkerSawIsFollowed(Scenario):
    def store(self, worker):
        self.begin({"payment": event("paid"), "ship": step(after="payment")})
        workflows.send_event("paid", {"amount": 5}, run=self.run)

    def finish(self):
        expect(self.node("payment")["result"], {"amount": 5})
        self.expect_end("success", effects=["ship"])


class DeadlineThatPassedDuringTheUpgradeCounts(Scenario):
    def store(self, worker):
        self.begin({"review": approval(timeout="30m"), "pay": step(after="review")})
        expect(self.status(), "paused")

    def finish(self):
        self.expect_end("timed_out", effects=[])


class TimerKeepsItsTime(Scenario):
    """It was set an hour before the upgrade, so one that started over would be an hour late."""

    def store(self, worker):
        self.begin({"cooling": {"type": "timer", "delay": "3h"}, "pay": step(after="cooling")})

    def finish(self):
        advance("1h")
        expect(self.status(), "paused")
        advance("1h")
        self.expect_end("success", effects=["pay"])


class LargeResultIsMovedOutOfItsRow(Scenario):
    DOCUMENT = {"text": "é" * 50_000}

    def store(self, worker):
        self.begin({"papers": event("papers"), "review": approval(after="papers")})
        self.send("papers", self.DOCUMENT)

    def finish(self):
        expect(bool(Run.objects.get(pk=self.run).large_bytes), True)
        self.approve("review")
        expect(self.node("papers")["result"], self.DOCUMENT)
        self.expect_end("success", effects=[])
