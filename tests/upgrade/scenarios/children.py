import workflows
from tests.upgrade.scenario import Scenario, approval, child, expect, step, user

CHECKS = {
    "reserve": step(compensate="undo"),
    "legal": approval(after="reserve"),
    "sign": step(after="legal"),
}


def begin_with_a_child(scenario, nodes=CHECKS):
    checks = scenario.publish(nodes, "Child")
    scenario.begin({"checks": child(checks), "pay": step(after="checks")})
    return scenario.node("checks")["run"]


def begin_with_a_grandchild(scenario):
    inner = scenario.publish(CHECKS, "Grandchild")
    nodes = {
        "lead": approval("user:lea"),
        "inner": child(inner, after="lead"),
        "file": step(after="inner"),
    }
    begin_with_a_child(scenario, nodes)
    scenario.approve("lead", "lea")


def fail_in_a_child(scenario):
    nodes = {"legal": approval(), "sign": step("do_once_upgraded", after="legal")}
    child_run = begin_with_a_child(scenario, nodes)
    scenario.approve("legal")
    expect((scenario.status(), scenario.status(child_run)), ("failed", "failed"))
    return child_run


class PausedChildFinishesAndTellsItsParent(Scenario):
    def store(self, worker):
        begin_with_a_child(self)

    def finish(self):
        self.approve("legal")
        self.expect_end("success", effects=["reserve", "sign", "pay"])


class PausedGrandchildFinishesAndTellsItsParents(Scenario):
    def store(self, worker):
        begin_with_a_grandchild(self)

    def finish(self):
        self.approve("legal")
        self.expect_end("success", effects=["reserve", "sign", "file", "pay"])


class CancelOnItsWayDownReachesTheGrandchild(Scenario):
    def store(self, worker):
        begin_with_a_grandchild(self)
        workflows.cancel(self.run)
        worker.work_without_notices()

    def finish(self):
        self.expect_end("cancelled", effects=["reserve", "undo reserve"])


class ParentHearsOfAChildThatHadEnded(Scenario):
    def store(self, worker):
        child_run = begin_with_a_child(self)
        workflows.approve(self.request("legal"), user=user("max"))
        worker.work_without_notices()
        expect((self.status(), self.status(child_run)), ("paused", "success"))

    def finish(self):
        expect(self.node("checks")["result"]["sign"]["done"], "sign")
        self.expect_end("success", effects=["reserve", "sign", "pay"])


class ChildHearsOfAGrandchildThatHadEnded(Scenario):
    def store(self, worker):
        begin_with_a_grandchild(self)
        workflows.approve(self.request("legal"), user=user("max"))
        worker.work_without_notices()
        expect(self.effects(), ["reserve", "sign"])

    def finish(self):
        self.expect_end("success", effects=["reserve", "sign", "file", "pay"])


class FailedChildIsRetriedThroughItsParent(Scenario):
    def store(self, worker):
        fail_in_a_child(self)

    def finish(self):
        self.retry("checks")
        self.expect_end("success", effects=["sign", "pay"])


class ChildOfARetriedParentIsReopened(Scenario):
    def store(self, worker):
        child_run = fail_in_a_child(self)
        workflows.retry(self.run, "checks")
        worker.work_without_notices()
        expect((self.status(), self.status(child_run)), ("paused", "failed"))

    def finish(self):
        self.expect_end("success", effects=["sign", "pay"])


class SucceededChildOfACompensatingParentIsUndone(Scenario):
    def store(self, worker):
        nodes = {
            "open": step(compensate="undo"),
            "checks": child(self.publish(CHECKS, "Child"), after="open"),
            "review": approval(after="checks"),
        }
        self.begin(nodes)
        self.approve("legal")
        workflows.reject(self.request("review"), user=user("max"))
        worker.work_without_notices()
        self.child_run = self.node("checks")["run"]
        expect((self.status(), self.status(self.child_run)), ("compensating", "success"))

    def finish(self):
        expect(self.status(self.child_run), "cancelled")
        effects = ["open", "reserve", "sign", "undo reserve", "undo open"]
        self.expect_end("rejected", effects=effects)


class ChildPublishedAfterTheUpgradeIsNotUsed(Scenario):
    def store(self, worker):
        checks = self.publish({"stored_version": step()}, "Child")
        self.begin({"review": approval(), "checks": child(checks, after="review")})

    def before_workers_start(self):
        self.publish({"new_version": step()}, "Child")

    def finish(self):
        self.approve("review")
        self.expect_end("success", effects=["stored_version"])


class GrandchildPublishedAfterTheUpgradeIsNotUsedByAQueuedRun(Scenario):
    def store(self, worker):
        inner = self.publish({"stored_version": step()}, "Grandchild")
        checks = self.publish({"inner": child(inner)}, "Child")
        self.start({"checks": child(checks)})

    def before_workers_start(self):
        self.publish({"new_version": step()}, "Grandchild")

    def finish(self):
        self.expect_end("success", effects=["stored_version"])
