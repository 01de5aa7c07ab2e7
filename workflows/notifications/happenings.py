from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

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
    "step_in_doubt",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
TO_APPROVERS = ("approval_requested", "approval_reminder", "approval_escalated")
TO_REQUESTER = ("sent_back", "run_finished")
TO_OPERATORS = ("run_blocked", "step_in_doubt")


@dataclass(frozen=True)
class Happening:
    """Something that people or other systems may want to hear of."""

    kind: Kind
    run: Run
    wait: Wait | None = None
    decision: Decision | None = None
    approvers: Sequence[Person] = ()  # those who are being asked to decide
    node: str | None = None  # the step that is in doubt

    def facts(self) -> dict[str, Any]:
        """What is true now, for a delivery that may be sent days later."""
        run, wait, decision = self.run, self.wait, self.decision
        subject = {"model": run.subject_type, "id": run.subject_id}
        return {
            "run": {
                **_pick(run, "id", "workflow", "title", "status", "round", "reason"),
                "requester": run.requester_username,
                "subject": subject if run.subject_type else None,
                "parent": run.parent_id,
            },
            **({"node": self.node} if self.node else {}),
            "approval": wait
            and _pick(wait, "id", "node", "title", "status", "quorum", "approvals", "deadline"),
            "decision": decision
            and {
                **_pick(decision, "verdict", "comment"),
                "by": decision.usernames[0],
                "by_name": decision.actor_name,
                "for": decision.usernames[1] if decision.is_delegated else None,
            },
        }


def _pick(row: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(row, name) for name in names}
