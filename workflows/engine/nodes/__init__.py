"""What each kind of node does. Runs and trials both ask here, so they cannot disagree.

A new kind needs a class in ``graph.schema``, a behaviour in this table, and a builder method.
"""

from typing import Any

from django.utils.translation import gettext as _

from workflows.engine.core.scope import Scope
from workflows.engine.nodes import approval, child, choice, event, race, step, task, timer
from workflows.engine.nodes.behaviour import Action, Behaviour, Finish, ForEach, Repeat
from workflows.exceptions import InvalidInput
from workflows.graph import limits
from workflows.graph.schema import Node, Repeatable
from workflows.graph.statuses import Status
from workflows.graph.values import vet

_BEHAVIOURS: dict[str, Behaviour[Any]] = {
    "step": step.StepBehaviour(),
    "approval": approval.ApprovalBehaviour(),
    "task": task.TaskBehaviour(),
    "event": event.EventBehaviour(),
    "timer": timer.TimerBehaviour(),
    "choice": choice.ChoiceBehaviour(),
    "workflow": child.ChildBehaviour(),
    "race": race.RaceBehaviour(),
}


def behaviour_of(node: Node) -> Behaviour[Any]:
    return _BEHAVIOURS[node.type]


def begin(node: Node, scope: Scope) -> Action:
    """What a whole node does first. Raises as ``Behaviour.begin`` does."""
    if node.when and not scope.holds(node.when):
        return Finish(Status.WAIVED)
    if isinstance(node, Repeatable) and node.for_each:
        return ForEach(_items(node, node.for_each, scope))
    return Repeat() if node.is_loop else behaviour_of(node).begin(node, scope)


def _items(node: Node, source: str, scope: Scope) -> list[Any]:
    items = scope.evaluate(source)
    if not isinstance(items, list | tuple):
        raise InvalidInput(_('for_each needs a list, which "%s" is not.') % source)
    if len(items) > limits.ITEMS:
        raise InvalidInput(_("for_each is limited to %s items.") % f"{limits.ITEMS:,}")
    if not items and node.decides:
        raise InvalidInput(_('"%s" is empty, so nothing would be decided.') % source)
    return list(vet(items, _("The for_each list")))
