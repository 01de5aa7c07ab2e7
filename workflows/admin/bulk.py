"""Deciding the requests that were ticked in the inbox, with an outcome for each."""

from typing import Any

from django.http import QueryDict
from django.utils.translation import gettext as _

from workflows.approvals.sight import Sight
from workflows.engine.commands.decisions import vote_many
from workflows.engine.commands.start import bounded
from workflows.engine.core import locks
from workflows.engine.finding import find_requests
from workflows.exceptions import InvalidInput, WorkflowError
from workflows.models import Wait
from workflows.models.approvals import Verdict

_ACTIONS = {"approve": Verdict.APPROVED, "reject": Verdict.REJECTED}


def decide(user: Any, posted: QueryDict) -> dict[str, Any]:
    """The context of the outcomes page. Raises ``InvalidInput`` if nothing could be tried."""
    ids = bounded(dict.fromkeys(map(locks.id_of, posted.getlist("selected"))))
    action = posted.get("action", "")
    if not ids or action not in _ACTIONS:
        raise InvalidInput(_("Tick the requests first, then approve or reject them."))
    verdict, seen = _ACTIONS[action], {key: posted.get(f"seen-{key}") for key in ids}
    # A refusal says who closed a request, so only those that this user may see are tried.
    found = find_requests(user, [key for key in ids if key])
    waits = Wait.objects.approvals().filter(id__in=found).select_related("run").in_bulk()
    outcomes = vote_many(waits, verdict, user=user, comment=posted.get("comment", ""), seen=seen)
    refusals = {each.wait_id: _reason(each.error) for each in outcomes}
    for key in (key for key, refusal in refusals.items() if refusal and key):
        waits[key].title = Sight(user, waits[key].run).title_of(waits[key])
    missing = _("There is no such request.")
    rows = [{"wait": key and waits.get(key), "refusal": refusals.get(key, missing)} for key in ids]
    rows.sort(key=lambda row: not row["refusal"])
    counts = {"done": sum(each.ok for each in outcomes), "all": len(ids)}
    titles = {
        "approve": _("Approved %(done)d of %(all)d"),
        "reject": _("Rejected %(done)d of %(all)d"),
    }
    return {"title": titles[action] % counts, "rows": rows, "verdict": verdict}


def _reason(error: WorkflowError | None) -> str | None:
    if isinstance(error, InvalidInput) and error.fields:
        return _("It has fields to fill in. Open it to approve it.")
    return str(error) if error else None
