"""A step calls a handler, and again when the event that it paused for has come."""

from workflows.engine.core.scope import Scope
from workflows.engine.nodes.behaviour import Behaviour, CallHandler
from workflows.graph.schema import Step
from workflows.models import NodeRecord, Wait


class StepBehaviour(Behaviour[Step]):
    def begin(self, node: Step, scope: Scope) -> CallHandler:
        return CallHandler()

    def stands(self, record: NodeRecord, action: CallHandler) -> bool:
        # What a handler rests on cannot be known, so its author says: a `redo` step is forced.
        return record.has_started

    def answered(self, node: Step, wait: Wait) -> CallHandler:
        return CallHandler({"name": wait.result["name"], "data": wait.result["data"]})

    def why_no_result(self, node: Step) -> None:
        return None
