from typing import Any

from rest_framework import serializers

from workflows.api.base import Endpoint, operation
from workflows.api.shapes import Arguments, Flag, Id, Key, Moment, Shape, Text, Value, warning_field
from workflows.approvals import access, people
from workflows.engine import due
from workflows.engine.commands.events import send_event
from workflows.graph import limits


class SendEvent(Arguments):
    name = Text()
    data = Value(required=False)
    run = Id(required=False, allow_null=True, help_text="Give this, or `key`.")
    key = Key(required=False, allow_null=True, help_text="The business key that a wait declared.")
    id = Key(required=False, allow_null=True, help_text="An id that you sent before is ignored.")
    error = Text(limits.COMMENT, required=False, allow_null=True, help_text="Fails the node.")
    broadcast = Flag(required=False, help_text="Reach every wait that is open now.")


class StoredEvent(Shape):
    id = serializers.CharField(source="sender_id", allow_null=True)
    name = serializers.CharField()
    duplicate = serializers.BooleanField(source="is_duplicate")
    created_at = Moment()


class Event(StoredEvent):
    warning = warning_field()


class Events(Endpoint):
    @operation("send_event", SendEvent, Event, status=201, refusals=(404, 409))
    def post(self, **given: Any) -> Any:
        """Send an event. Needs `add_event`. No event decides an approval."""
        access.require(self.user, "add_event")
        # Each caller is a source, so that one's ids cannot make another's events look repeated.
        event = send_event(**given, source=people.key_of(self.user))
        return {**StoredEvent(event).data, "warning": due.missing_worker()}
