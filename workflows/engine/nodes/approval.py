"""An approval asks people. A yes covers one basis, so it never stands on another."""

from django.utils.translation import gettext as _

from workflows.approvals import naming
from workflows.engine.core.scope import Scope
from workflows.engine.nodes.behaviour import AskPeople, Behaviour, CallHandler, Finish
from workflows.graph.expressions import fill
from workflows.graph.schema import Approval
from workflows.graph.statuses import Status
from workflows.graph.values import vet
from workflows.models import Wait


class ApprovalBehaviour(Behaviour[Approval]):
    def begin(self, node: Approval, scope: Scope) -> CallHandler | AskPeople:
        if scope.called is None and node.calls:
            return CallHandler()
        variables, accounts, called = scope.variables, scope.accounts, scope.called or {}
        excluded = naming.resolve(node.exclude, variables, called, accounts)
        if accounts:  # a bar also covers whoever has the name now
            excluded += naming.resolve(node.exclude, variables, called, {})
        initial = {name: scope.evaluate(f.initial) for name, f in node.fields.items() if f.initial}
        return AskPeople(
            approvers=naming.resolve(node.approvers, variables, called, accounts),
            excluded=naming.widened(list(dict.fromkeys(excluded))),
            escalate_to=naming.resolve(node.escalate_to, variables, called, accounts),
            description=fill(node.description, variables) if node.description else None,
            initial=vet(initial, _("An initial value")) if initial else None,
        )

    def answered(self, node: Approval, wait: Wait) -> Finish:
        approved = wait.status == Wait.Status.APPROVED
        return Finish(Status.SUCCESS if approved else Status.REJECTED, wait.result)
