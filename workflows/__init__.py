"""Durable human-approval workflows for Django.

The names load on first use, because Django imports this package before its models are ready.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_HOMES = {
    "approvals.rule": "inbox",
    "authoring.builder": "Workflow",
    "authoring.context": "Context Fail Pause",
    "authoring.registry": "handler",
    "engine.commands.decisions": (
        "Outcome approve approve_many complete reject reject_many send_back"
    ),
    "engine.commands.definitions": "publish",
    "engine.commands.events": "send_event",
    "engine.commands.approvers": "add_approver delegate reassign",
    "engine.commands.queues": "claim release",
    "engine.commands.repairs": "retry set_result",
    "engine.commands.runs": "cancel comment resubmit",
    "engine.commands.start": "start start_many",
    "reading.public": "deciders describe describe_request form_for runs_for visible_runs",
    "exceptions": "Conflict DefinitionError InvalidInput NotAllowed NotFound WorkflowError",
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names.split()}

if TYPE_CHECKING:
    from workflows.approvals.rule import inbox
    from workflows.authoring.builder import Workflow
    from workflows.authoring.context import Context, Fail, Pause
    from workflows.authoring.registry import handler
    from workflows.engine.commands.approvers import add_approver, delegate, reassign
    from workflows.engine.commands.decisions import (
        Outcome,
        approve,
        approve_many,
        complete,
        reject,
        reject_many,
        send_back,
    )
    from workflows.engine.commands.definitions import publish
    from workflows.engine.commands.events import send_event
    from workflows.engine.commands.queues import claim, release
    from workflows.engine.commands.repairs import retry, set_result
    from workflows.engine.commands.runs import cancel, comment, resubmit
    from workflows.engine.commands.start import start, start_many
    from workflows.exceptions import (
        Conflict,
        DefinitionError,
        InvalidInput,
        NotAllowed,
        NotFound,
        WorkflowError,
    )
    from workflows.reading.public import (
        deciders,
        describe,
        describe_request,
        form_for,
        runs_for,
        visible_runs,
    )
else:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'workflows' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"workflows.{_MODULES[name]}"), name)
        return globals()[name]


__all__ = [
    "Conflict",
    "Context",
    "DefinitionError",
    "Fail",
    "InvalidInput",
    "NotAllowed",
    "NotFound",
    "Outcome",
    "Pause",
    "Workflow",
    "WorkflowError",
    "add_approver",
    "approve",
    "approve_many",
    "cancel",
    "claim",
    "comment",
    "complete",
    "deciders",
    "delegate",
    "describe",
    "describe_request",
    "form_for",
    "handler",
    "inbox",
    "publish",
    "reassign",
    "reject",
    "reject_many",
    "release",
    "resubmit",
    "retry",
    "runs_for",
    "send_back",
    "send_event",
    "set_result",
    "start",
    "start_many",
    "visible_runs",
]
