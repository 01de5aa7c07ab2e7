"""The changes that people and other systems can hear of, and one sentence for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from django.utils.translation import gettext_lazy as _

from workflows.models import Decision, Delivery, Run, Wait
from workflows.people.persons import Person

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

_SENTENCES = {
    "approval_requested": _("Approval needed: %(title)s"),
    "approval_reminder": _("Reminder, approval needed: %(title)s"),
    "approval_escalated": _("Escalated, approval needed: %(title)s"),
    "approval_decided:approved": _("%(name)s approved: %(title)s"),
    "approval_decided:rejected": _("%(name)s rejected: %(title)s"),
    "approval_decided:sent_back": _("%(name)s asked for changes: %(title)s"),
    "approval_decided:completed": _("%(name)s completed: %(title)s"),
    "sent_back": _("Sent back: %(title)s"),
    "run_blocked": _("Blocked: %(title)s"),
    "step_in_doubt": _("A step may have happened: %(title)s"),
    "run_finished:success": _("Completed: %(title)s"),
    "run_finished:rejected": _("Rejected: %(title)s"),
    "run_finished:failed": _("Failed: %(title)s"),
    "run_finished:timed_out": _("Timed out: %(title)s"),
    "run_finished:cancelled": _("Cancelled: %(title)s"),
}
_TASK_SENTENCES = {
    "approval_requested": _("Task for you: %(title)s"),
    "approval_reminder": _("Reminder, task for you: %(title)s"),
    "approval_escalated": _("Escalated, task for you: %(title)s"),
}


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
            and _pick(
                wait, "id", "kind", "node", "title", "status", "quorum", "approvals", "deadline"
            ),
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


def headline(delivery: Delivery) -> str:
    """On one line, whatever the title holds."""
    facts: dict[str, Any] = delivery.facts
    run, decision = facts["run"], facts["decision"] or {}
    how = decision.get("verdict", run["status"])
    sentence = _SENTENCES.get(delivery.kind) or _SENTENCES[f"{delivery.kind}:{how}"]
    if (facts["approval"] or {}).get("kind") == Wait.Kind.TASK:
        sentence = _TASK_SENTENCES.get(delivery.kind, sentence)
    values = {"title": _title(delivery), "name": decision.get("by_name")}
    return " ".join((sentence % values).split())


def _title(delivery: Delivery) -> str:
    """A request's own title, such as "Finance", may not say which run it belongs to."""
    run, request = delivery.facts["run"], delivery.facts["approval"]
    if request is None or delivery.kind == "sent_back":
        return str(run["title"])
    if run["title"] in request["title"]:
        return str(request["title"])
    return f"{run['title']} ({request['title']})"
