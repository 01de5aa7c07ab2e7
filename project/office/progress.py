"""Turns what ``workflows.describe`` returns into a checklist for the requester."""

from typing import Any

from django.utils.translation import gettext_lazy as _

LABELS = {
    "policy": _("Policy check"),
    "duplicates": _("Duplicate check"),
    "manager": _("A manager"),
    "finance": _("Finance"),
    "pay": _("Payment"),
    "legal": _("Legal"),
    "security": _("Security"),
    "counsel": _("Outside counsel"),
    "upload": _("Bank letter"),
    "check": _("Finance"),
    "register": _("Registration"),
}
NOTES = {
    "queued": _("Not yet"),
    "running": _("Running"),
    "paused": _("Waiting"),
    "success": _("Done"),
    "waived": _("Not needed"),
    "rejected": _("Rejected"),
    "timed_out": _("Timed out"),
    "failed": _("Failed"),
    "skipped": _("Skipped"),
    "cancelled": _("Cancelled"),
}


def steps(run: dict[str, Any]) -> list[dict[str, Any]]:
    waits = {wait["node"]: wait for wait in run["waits"] if wait["status"] == "open"}
    return [
        {
            **node,
            "label": LABELS.get(name, name),
            "note": NOTES[node["status"]],
            "wait": waits.get(name),
        }
        for name, node in run["nodes"].items()
    ]
