"""Fields, constraints and query sets. Only ``workflows.engine`` changes a status."""

from workflows.models.approvals import Approval, Approver, Decision, Delegation
from workflows.models.definitions import Definition, DefinitionVersion
from workflows.models.deliveries import Delivery
from workflows.models.history import HistoryEntry
from workflows.models.large_values import LargeValue
from workflows.models.lines import Place, StepLimit, Ticket
from workflows.models.nodes import NodeRecord
from workflows.models.runs import PastValues, Run, RunMessage
from workflows.models.uploads import Upload
from workflows.models.waits import Event, Wait
from workflows.models.workers import Report, Worker

__all__ = [
    "Approval",
    "Approver",
    "Decision",
    "Definition",
    "DefinitionVersion",
    "Delegation",
    "Delivery",
    "Event",
    "HistoryEntry",
    "LargeValue",
    "NodeRecord",
    "PastValues",
    "Place",
    "Report",
    "Run",
    "RunMessage",
    "StepLimit",
    "Ticket",
    "Upload",
    "Wait",
    "Worker",
]
