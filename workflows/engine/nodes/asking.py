"""What approvals and tasks share: working out the request that they open."""

from typing import Literal

from django.utils.translation import gettext as _

from workflows.engine.core.scope import Scope
from workflows.engine.nodes.behaviour import AskPeople, CallHandler
from workflows.exceptions import InvalidInput
from workflows.graph.durations import Computed
from workflows.graph.expressions import fill
from workflows.graph.schema import Asking, check_quorum
from workflows.graph.values import scrub, vet
from workflows.people.naming import Naming


def begin(node: Asking, scope: Scope) -> CallHandler | AskPeople:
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
    deadline, due_at = scope.after(node.timeout), scope.after(node.due)
    return AskPeople(
        approvers=naming.approvers(node.asked_option),
        excluded=naming.excluded(),
        namesakes=naming.bars,
        escalate_to=naming.approvers("escalate_to"),
        description=fill(node.description, variables) if node.description else None,
        initial=vet(initial, _("An initial value")) if initial else None,
        quorum=_quorum(node, scope),
        deadline=deadline,
        due_at=min(due_at, deadline) if due_at and deadline else due_at,
        remind_at=scope.after(node.remind_every),
        escalate_at=scope.after(node.escalate_after),
    )


def _quorum(node: Asking, scope: Scope) -> int | Literal["all"]:
    if not isinstance(node.quorum, Computed):
        return node.quorum
    try:
        return check_quorum(scope.evaluate(node.quorum.source))
    except ValueError as error:
        raise InvalidInput(scrub(f'"{node.quorum.source}": {error}')) from None
