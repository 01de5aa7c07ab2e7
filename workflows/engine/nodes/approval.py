"""An approval asks people. A yes covers one basis, so it never stands on another."""

from workflows.engine.core.scope import Scope
from workflows.engine.nodes import asking
from workflows.engine.nodes.behaviour import AskPeople, Behaviour, CallHandler, Finish
from workflows.graph.schema import Approval
from workflows.graph.statuses import Status
from workflows.models import Wait


class ApprovalBehaviour(Behaviour[Approval]):
    def begin(self, node: Approval, scope: Scope) -> CallHandler | AskPeople:
        return asking.begin(node, scope)

    def answered(self, node: Approval, wait: Wait) -> Finish:
        approved = wait.status == Wait.Status.APPROVED
        return Finish(Status.SUCCESS if approved else Status.REJECTED, wait.result)
