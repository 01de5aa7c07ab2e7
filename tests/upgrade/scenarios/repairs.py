import workflows
from tests.upgrade.scenario import Scenario, approval, event, expect, step, user
from workflows.testing import advance, drain

QUOTED_TWICE = ["quote", "undo quote", "quote", "pay"]
UNDONE_IN_REVERSE = ["reserve", "charge", "undo charge", "undo reserve"]


def quote(price_after_the_upgrade):
    prices = {"before": 100, "after": price_after_the_upgrade}
    return step("quote", config=prices, compensate="undo")


def fail_to_pay(scenario, *, next_price):
    nodes = {
        "quote": quote(next_price),
        "review": approval(after="quote"),
        "pay": step("do_once_upgraded", after="review"),
    }
    scenario.begin(nodes)
    scenario.approve("review")
    expect((scenario.status(), scenario.effects()), ("failed", ["quote", "undo quote"]))


def time_out_on_the_signature(scenario, *, next_price):
    nodes = {
        "quote": quote(next_price),
        "review": approval(after="quote"),
        "signature": event("signed", after="review", timeout="10m"),
        "pay": step(after="signature"),
    }
    scenario.begin(nodes)
    scenario.approve("review")
    advance("11m")
    expect((scenario.status(), scenario.effects()), ("timed_out", ["quote", "undo quote"]))


def hold_on_the_payment(scenario):
    nodes = {
        "review": approval(),
        "pay": step("do_once_upgraded", after="review", hold_on_failure=True),
        "book": step(after="pay"),
    }
    scenario.begin(nodes)
    scenario.approve("review")
    expect(scenario.status(), "blocked")


def reserve_and_ask(scenario, *, undo_charge="undo"):
    nodes = {
        "reserve": step(compensate="undo"),
        "charge": step(after="reserve", compensate=undo_charge),
        "review": approval(after="charge"),
    }
    scenario.begin(nodes)


class FailedRunKeepsItsApprovalIfTheQuoteIsTheSame(Scenario):
    def store(self, worker):
        fail_to_pay(self, next_price=100)

    def finish(self):
        expect(self.status(), "failed")
        self.retry("pay")
        self.expect_end("success", effects=QUOTED_TWICE)


class FailedRunAsksAgainIfTheQuoteDiffers(Scenario):
    def store(self, worker):
        fail_to_pay(self, next_price=900)

    def finish(self):
        self.retry("pay")
        expect(self.effects(), ["quote", "undo quote", "quote"])
        self.approve("review")
        self.expect_end("success", effects=QUOTED_TWICE, asked=["review"], new_rounds=None)


class TimedOutRunKeepsItsApprovalIfTheQuoteIsTheSame(Scenario):
    def store(self, worker):
        time_out_on_the_signature(self, next_price=100)

    def finish(self):
        self.retry("signature")
        self.send("signed")
        self.expect_end("success", effects=QUOTED_TWICE)


class TimedOutRunAsksAgainIfTheQuoteDiffers(Scenario):
    def store(self, worker):
        time_out_on_the_signature(self, next_price=900)

    def finish(self):
        self.retry("signature")
        self.approve("review")
        self.send("signed")
        self.expect_end("success", effects=QUOTED_TWICE, asked=["review"], new_rounds=None)


class TimedOutRequestIsAskedAgainByARetry(Scenario):
    def store(self, worker):
        nodes = {
            "lead": approval("user:lea"),
            "review": approval(after="lead", timeout="10m"),
            "pay": step(after="review"),
        }
        self.begin(nodes)
        self.approve("lead", "lea")
        advance("11m")
        expect(self.status(), "timed_out")

    def finish(self):
        self.retry("review")
        self.approve("review")
        self.expect_end("success", effects=["pay"], asked=["review"])


class RetryThatNoWorkerSawIsFollowed(Scenario):
    def store(self, worker):
        fail_to_pay(self, next_price=100)
        workflows.retry(self.run, "pay")

    def finish(self):
        self.expect_end("success", effects=QUOTED_TWICE)


class RetryThatNoWorkerSawAsksAgainIfTheQuoteDiffers(Scenario):
    def store(self, worker):
        fail_to_pay(self, next_price=900)
        workflows.retry(self.run, "pay")

    def finish(self):
        expect(self.effects(), ["quote", "undo quote", "quote"])
        self.approve("review")
        self.expect_end("success", effects=QUOTED_TWICE, asked=["review"], new_rounds=None)


class HeldStepWaitsForItsRetry(Scenario):
    def store(self, worker):
        hold_on_the_payment(self)

    def finish(self):
        expect((self.status(), self.effects()), ("blocked", []))
        self.retry("pay")
        self.expect_end("success", effects=["pay", "book"])


class ResultSetByHandThatNoWorkerSawIsFollowed(Scenario):
    def store(self, worker):
        hold_on_the_payment(self)
        workflows.set_result(self.run, "pay", {"paid": "in cash"})

    def finish(self):
        expect(self.node("pay")["result"], {"paid": "in cash"})
        self.expect_end("success", effects=["book"])


class ResultSetOnAWaitThatNoWorkerSawIsFollowed(Scenario):
    def store(self, worker):
        self.begin({"signature": event("signed"), "pay": step(after="signature")})
        workflows.set_result(self.run, "signature", {"signed": "on paper"})

    def finish(self):
        expect(self.node("signature")["result"], {"signed": "on paper"})
        self.expect_end("success", effects=["pay"])


class CancelThatNoWorkerSawIsFollowed(Scenario):
    def store(self, worker):
        reserve_and_ask(self)
        workflows.cancel(self.run)

    def finish(self):
        self.expect_end("cancelled", effects=UNDONE_IN_REVERSE)


class DueCompensationRuns(Scenario):
    def store(self, worker):
        reserve_and_ask(self)
        workflows.reject(self.request("review"), user=user("max"))
        worker.plan()
        expect(self.status(), "compensating")

    def finish(self):
        self.expect_end("rejected", effects=UNDONE_IN_REVERSE)


class FailedCompensationWaitsForItsRetry(Scenario):
    def store(self, worker):
        reserve_and_ask(self, undo_charge="undo_once_upgraded")
        workflows.reject(self.request("review"), user=user("max"))
        drain()
        expect(self.node("charge")["compensation"]["status"], "failed")

    def finish(self):
        expect((self.status(), self.effects()), ("blocked", ["reserve", "charge"]))
        self.retry("charge")
        self.expect_end("rejected", effects=UNDONE_IN_REVERSE)


class FailedOnEndWaitsForItsRetry(Scenario):
    def store(self, worker):
        self.begin({"review": approval(), "pay": step(after="review")}, on_end="end_once_upgraded")
        self.approve("review")
        expect(self.status(), "blocked")

    def finish(self):
        self.retry("on_end")
        self.expect_end("success", effects=["pay", "end as success"])
