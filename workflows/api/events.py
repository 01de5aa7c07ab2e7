"""Events from outside: sent by a caller, or by a source's webhook."""

from types import SimpleNamespace
from typing import Any

from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from workflows.api import sources
from workflows.api.arguments import Arguments, Flag, Id, Key, Moment, Text
from workflows.api.base import Endpoint, operation
from workflows.engine.commands.events import send_event
from workflows.engine.commands.start import bounded
from workflows.engine.core import workers
from workflows.exceptions import InvalidInput, NotFound, WorkflowError
from workflows.graph import limits
from workflows.people import permissions, persons
from workflows.reading.shapes import Shape, Value, render, warning_field

_FACTS = ("sender_id", "name", "is_duplicate", "created_at")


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
        permissions.require(self.user, "add_event")
        # Each caller is a source, so that one's ids cannot make another's events look repeated.
        event = send_event(**given, source=persons.key_of(self.user))
        facts = {name: getattr(event, name) for name in _FACTS}
        return SimpleNamespace(**facts, warning=workers.missing_worker())


class Hook(Endpoint):
    authentication_classes = []
    permission_classes = []
    throttle_classes = []  # a host's limit for anonymous callers would drop a busy source's events

    def post(self, request: Request, source: str, **path: Any) -> Response:
        adapter = sources.load(source)
        if adapter is None:
            raise NotFound(_('There is no such source in WORKFLOWS["SOURCES"].'))
        stored, refusals = [], []
        # One event for a run that has ended must not hold back the rest of a batch.
        for arguments in bounded(adapter.events(request._request)):
            try:
                if not isinstance(arguments.get("broadcast", False), bool):
                    raise InvalidInput(_('"broadcast" must be true or false.'))
                stored.append(send_event(**arguments, source=source))
            except WorkflowError as error:
                refusals.append(error)
        if refusals:
            raise refusals[0]
        return Response({"results": [render(StoredEvent, each) for each in stored]})
