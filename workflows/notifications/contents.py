"""What a mail's templates are given, if there is still anything to tell this person."""

from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import gettext as _

from workflows import clock
from workflows.approvals import earlier, links, rule
from workflows.approvals.people import Person
from workflows.approvals.requests import Request
from workflows.exceptions import WorkflowError
from workflows.models import Decision, Delivery, Run, Wait
from workflows.notifications import happenings
from workflows.notifications.happenings import TO_APPROVERS
from workflows.reading import display
from workflows.reading.display import Value

Context = dict[str, Any]


def context_for(delivery: Delivery, person: Person) -> Context | None:
    run = Run.objects.get(id=delivery.run_id)
    about = _request if delivery.kind in TO_APPROVERS else _run
    if (context := about(delivery, run, person)) is None:
        return None
    return {
        **context,
        "kind": delivery.kind,
        "headline": happenings.headline(delivery),
        "run": run,
        "recipient": person,
        "lines": list(display.lines(context["values"])),
    }


def _request(delivery: Delivery, run: Run, person: Person) -> Context | None:
    wait = Wait.objects.get(id=delivery.facts["approval"]["id"])
    try:
        voter = rule.voter_for(Request.load(run, wait), person, clock.now())
    except WorkflowError:  # it has closed, they have voted, or it is no longer theirs
        return None
    url = links.absolute(links.path_for(wait, person))
    values = display.values_of(run, wait)
    if wait.deadline:
        values.append(display.value_of(_("Decide by"), wait.deadline))
    context = {"wait": wait, "title": wait.title, "url": url, "values": values}
    context |= {"description": wait.description, "action": _("Review and decide")}
    if not person.has_account:
        if url is None:
            raise ImproperlyConfigured('Deciding by link needs WORKFLOWS["SITE_URL"].')
        return context  # no more than their link shows
    if run.requester_name:
        values.insert(0, Value(_("Requested by"), run.requester_name))
    return {
        **context,
        "acting_for": voter.name if voter != person else None,
        "changes": display.changes_before(run, wait),
        "redone": [value.label for value in display.new_results(run, wait)],
    }


def _run(delivery: Delivery, run: Run, person: Person) -> Context | None:
    context: Context = {
        "title": run.title,
        "url": links.absolute(links.run_path(run)),
        "action": _("See the details"),
    }
    if delivery.kind == "run_blocked":
        # An operator need not be allowed to see the run's values.
        context |= {"description": run.reason, "values": []}
        return context if run.status == Run.Status.BLOCKED else None
    if delivery.kind == "step_in_doubt":
        message = _(
            'A call of "%s" was lost, and will not be finished. It may have had its effect all '
            "the same. Check, and undo it by hand if need be."
        )
        return {**context, "description": message % delivery.facts["node"], "values": []}
    if delivery.kind == "run_finished" and run.status != delivery.facts["run"]["status"]:
        return None  # it has been retried
    votes = Decision.objects.filter(wait__run=run, wait__round=run.round)
    if delivery.kind == "sent_back":
        if run.has_ended or run.round != delivery.facts["run"]["round"]:
            return None
        votes = votes.filter(verdict=Decision.Verdict.SENT_BACK)
        context["action"] = _("Change and resubmit")
    decisions = _standing(run, list(votes[:20]))
    return {**context, "values": display.values_of(run), "decisions": decisions}


def _standing(run: Run, votes: list[Decision]) -> list[Decision]:
    yeses = [vote for vote in votes if vote.verdict == Decision.Verdict.APPROVED]
    lapsed = earlier.lapsed(run, {vote.wait_id for vote in yeses})
    return [vote for vote in votes if not (vote in yeses and vote.wait_id in lapsed)]
