"""An approval asks people. A yes covers one basis, so it never stands on another."""

from django.utils.translation import gettext as _

from workflows.engine.core.scope import Scope
from workflows.engine.nodes.behaviour import AskPeople, Behaviour, CallHandler, Finish
from workflows.graph.expressions import fill
from workflows.graph.schema import Approval
from workflows.graph.statuses import Status
from workflows.graph.values import vet
from workflows.models import Wait
from workflows.people.naming import Naming


class ApprovalBehaviour(Behaviour[Approval]):
    def begin(self, node: Approval, scope: Scope) -> CallHandler | AskPeople:
        if scope.called is None and node.calls:
            return CallHandler()
        variables = scope.variables
        naming = Naming(
            node=node,
            run=scope.run,
            variables=variables,
            called=scope.called or {},
            directory=scope.directory,
        )
        initial = {name: scope.evaluate(f.initial) for name, f in node.fields.items() if f.initial}
        return AskPeople(
            approvers=naming.approvers("approvers"),
            excluded=naming.excluded(),
            namesakes=naming.bars,
            escalate_to=naming.approvers("escalate_to"),
            description=fill(node.description, variables) if node.description else None,
            initial=vet(initial, _("An initial value")) if initial else None,
        )

    def answered(self, node: Approval, wait: Wait) -> Finish:
        approved = wait.status == Wait.Status.APPROVED
        return Finish(Status.SUCCESS if approved else Status.REJECTED, wait.result)
