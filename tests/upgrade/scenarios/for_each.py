from tests.upgrade.scenario import Scenario, approval, child, expect, step

LINES = {"lines": ["desk", "lamp", "chair"]}


class ForEachOfStepsDoesOnlyTheItemsLeft(Scenario):
    def store(self, worker):
        nodes = {"pay": step(for_each="input.lines", max_parallel=1), "book": step(after="pay")}
        self.start(nodes, LINES)
        worker.do_one_step()
        statuses = [item["status"] for item in self.node("pay")["items"]]
        expect(statuses, ["success", "queued", "queued"])

    def finish(self):
        results = self.node("pay")["result"]
        expect([result["done"] for result in results], ["pay[0]", "pay[1]", "pay[2]"])
        self.expect_end("success", effects=["pay[0]", "pay[1]", "pay[2]", "book"])


class ForEachOfApprovalsKeepsTheItemsApproved(Scenario):
    def store(self, worker):
        review = approval(for_each="input.lines", max_parallel=1, title="Buy a {item}?")
        self.begin({"review": review, "pay": step(after="review")}, LINES)
        self.approve("review[0]")

    def finish(self):
        self.approve("review[1]")
        expect(self.request("review[2]").title, "Buy a chair?")
        self.approve("review[2]")
        self.expect_end("success", effects=["pay"], asked=["review[2]"])


class ForEachOfChildrenKeepsTheChildrenEnded(Scenario):
    def approve_child(self, index):
        self.approve("review", run=self.node("buy")["items"][index]["run"])

    def store(self, worker):
        line = self.publish({"review": approval(), "order": step(after="review")}, "Child")
        buy = child(line, for_each="input.lines", max_parallel=1, input={"line": "item"})
        self.begin({"buy": buy, "book": step(after="buy")}, LINES)
        self.approve_child(0)

    def finish(self):
        self.approve_child(1)
        self.approve_child(2)
        ordered = [result["order"]["input"]["line"] for result in self.node("buy")["result"]]
        expect(ordered, LINES["lines"])
        self.expect_end("success", effects=["order", "order", "order", "book"], asked=["review"])
