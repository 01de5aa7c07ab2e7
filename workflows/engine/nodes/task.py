"""A task is a step that a person does. Once it is completed, it stands as a step would."""

from workflows.engine.core.scope import Scope
from workflows.engine.nodes import asking
from workflows.engine.nodes.behaviour import AskPeople, Behaviour, CallHandler, Finish
from workflows.graph.schema import Task
from workflows.graph.statuses import Status
from workflows.models import NodeRecord, Wait


class TaskBehaviour(Behaviour[Task]):
    def begin(self, node: Task, scope: Scope) -> CallHandler | AskPeople:
        return asking.begin(node, scope)

    def stands(self, record: NodeRecord, action: CallHandler | AskPeople) -> bool:
        return bool(record.done)

    def answered(self, node: Task, wait: Wait) -> Finish:
        return Finish(Status.SUCCESS, wait.result, outcome=wait.result["outcome"])
