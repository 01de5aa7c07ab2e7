"""An event node waits for a message from outside. It rests on the key that it listens on."""

from django.utils.translation import gettext as _

from workflows.engine.core.scope import Scope, vet_key
from workflows.engine.nodes.behaviour import AwaitEvent, Behaviour, Finish
from workflows.graph.schema import Event
from workflows.graph.statuses import Status
from workflows.models import NodeRecord, Wait
from workflows.models.waits import address_of


class EventBehaviour(Behaviour[Event]):
    def begin(self, node: Event, scope: Scope) -> AwaitEvent:
        key = vet_key(scope.evaluate(node.key), _("The key")) if node.key else None
        address = address_of(run_id=scope.run.id, key=key)
        return AwaitEvent(node.event, address, scope.after(node.timeout))

    def stands(self, record: NodeRecord, action: AwaitEvent) -> bool:
        return bool(record.awaited == action.address)

    def answered(self, node: Event, wait: Wait) -> Finish:
        return Finish(Status.SUCCESS, wait.result["data"], outcome=wait.result["name"])

    def why_no_result(self, node: Event) -> str | None:
        if len(node.event) > 1:
            return _("This node waits for one of several events. Send the event instead.")
        return None
