from contextlib import ExitStack
from typing import Any

import workflows
from benchmarks import site
from benchmarks.contenders import Contender
from tests.support.runs import person
from workflows.models import Run


class Ours(Contender):
    def __init__(self, url: str, stack: ExitStack) -> None:
        self.requester, self.approver = person("requester"), person("approver", "Reviewers")
        site.publish("approval", site.APPROVAL)
        stack.enter_context(site.cluster())

    def define(self, workflow: str, size: int) -> None:
        site.publish(workflow, getattr(site, workflow)(size))

    def start(self, workflow: str, number: int) -> Any:
        return workflows.start(workflow, {"number": number}, user=self.requester).pk

    def open_inbox(self) -> None:
        self.waits = dict(workflows.inbox(self.approver).values_list("run_id", "id"))

    def approve(self, handle: Any) -> None:
        workflows.approve(self.waits[handle], user=self.approver)

    def paused(self) -> int:
        return Run.objects.filter(status="paused").count()

    def finished(self) -> int:
        return Run.objects.filter(status="success").count()

    def result(self, handle: Any) -> Any:
        return list(workflows.describe(handle)["nodes"].values())[-1]["result"]


class OursInBulk(Ours):
    def start_all(self, numbers: range) -> list[Any]:
        inputs = [{"number": number} for number in numbers]
        return [run.pk for run in workflows.start_many("approval", inputs, user=self.requester)]

    def approve_all(self, handles: list[Any]) -> None:
        workflows.approve_many([self.waits[handle] for handle in handles], user=self.approver)
