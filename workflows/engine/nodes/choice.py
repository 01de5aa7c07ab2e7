"""A choice picks its first true case. It stands for as long as it would pick the same one."""

from django.utils.translation import gettext as _

from workflows.engine.core.scope import Scope
from workflows.engine.nodes.behaviour import Behaviour, Finish
from workflows.exceptions import InvalidInput
from workflows.graph.schema import Choice
from workflows.graph.statuses import Status


class ChoiceBehaviour(Behaviour[Choice]):
    def begin(self, node: Choice, scope: Scope) -> Finish:
        for name, test in node.cases.items():
            if scope.holds(test):
                return Finish(Status.SUCCESS, name, outcome=name)
        raise InvalidInput(_("No case is true. Add one whose condition is `true`."))
