"""Incoming webhooks. A source's adapter stands in for authentication."""

from typing import Any

from django.utils.translation import gettext as _
from rest_framework.request import Request
from rest_framework.response import Response

from workflows.api import sources
from workflows.api.base import Endpoint
from workflows.api.endpoints.events import StoredEvent
from workflows.engine.commands.events import send_event
from workflows.engine.commands.start import bounded
from workflows.exceptions import InvalidInput, NotFound, WorkflowError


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
        return Response({"results": StoredEvent(stored, many=True).data})
