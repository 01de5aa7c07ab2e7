from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from workflows.approvals.people import Person
from workflows.models import Decision, Run, Wait

Kind = Literal[
    "approval_requested",
    "approval_reminder",
    "approval_escalated",
    "approval_decided",
    "sent_back",
    "run_blocked",
    "run_finished",
]


@dataclass(frozen=True)
class Happening:
    """Something that people or other systems may want to hear of."""

    kind: Kind
    run: Run
    wait: Wait | None = None
    decision: Decision | None = None
    approvers: Sequence[Person] = ()  # those who are being asked to decide
