"""A sub-workflow starts a child run, and keeps that run through every rewind."""

from django.utils.translation import gettext as _

from workflows.authoring import fields
from workflows.engine.core import versions
from workflows.engine.core.scope import Scope
from workflows.engine.nodes.behaviour import Behaviour, StartChild
from workflows.exceptions import InvalidInput
from workflows.graph import limits
from workflows.graph.schema import Child
from workflows.graph.statuses import BAD_ENDINGS
from workflows.models import NodeRecord


class ChildBehaviour(Behaviour[Child]):
    def begin(self, node: Child, scope: Scope) -> StartChild:
        graph = versions.child_graph(scope.run.outermost, node.workflow)
        if scope.run.depth >= limits.CHILD_DEPTH:
            raise InvalidInput(_("Sub-workflows are limited to %d levels.") % limits.CHILD_DEPTH)
        if graph.header.subject:
            raise InvalidInput(_("A sub-workflow cannot have a subject. Pass it values as input."))
        given = {name: scope.evaluate(source) for name, source in node.input.items()}
        return StartChild(graph, fields.clean(graph.header.input, given, _("The input")))

    def stands(self, record: NodeRecord, action: StartChild) -> bool:
        # Otherwise each node of the child run answers for itself. What handles a failure may act
        # on a yes that was given before it, so that must be asked for again.
        has_failed = record.child_id is not None and record.former in BAD_ENDINGS
        return has_failed and not (action.graph.approvals or action.graph.children)
