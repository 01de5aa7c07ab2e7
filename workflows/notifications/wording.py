"""One sentence for each happening, shared by mail and Slack."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from workflows.models import Delivery

_SENTENCES = {
    "approval_requested": _("Approval needed: %(title)s"),
    "approval_reminder": _("Reminder, approval needed: %(title)s"),
    "approval_escalated": _("Escalated, approval needed: %(title)s"),
    "approval_decided:approved": _("%(name)s approved: %(title)s"),
    "approval_decided:rejected": _("%(name)s rejected: %(title)s"),
    "approval_decided:sent_back": _("%(name)s asked for changes: %(title)s"),
    "sent_back": _("Sent back: %(title)s"),
    "run_blocked": _("Blocked: %(title)s"),
    "step_in_doubt": _("A step may have happened: %(title)s"),
    "run_finished:success": _("Completed: %(title)s"),
    "run_finished:rejected": _("Rejected: %(title)s"),
    "run_finished:failed": _("Failed: %(title)s"),
    "run_finished:timed_out": _("Timed out: %(title)s"),
    "run_finished:cancelled": _("Cancelled: %(title)s"),
}


def headline(delivery: Delivery) -> str:
    """On one line, whatever the title holds."""
    facts: dict[str, Any] = delivery.facts
    run, decision = facts["run"], facts["decision"] or {}
    how = decision.get("verdict", run["status"])
    sentence = _SENTENCES.get(delivery.kind) or _SENTENCES[f"{delivery.kind}:{how}"]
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
