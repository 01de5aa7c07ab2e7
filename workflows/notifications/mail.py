"""Mail: whom it goes to and what it says, both worked out when its turn comes."""

from contextlib import suppress
from typing import Any

from django.core import mail
from django.core.exceptions import ImproperlyConfigured
from django.template.loader import render_to_string
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from workflows import clock, conf
from workflows.approvals import links, rule
from workflows.approvals.requests import Request
from workflows.db import accounts
from workflows.exceptions import WorkflowError
from workflows.models import Decision, Delivery, Run, Wait
from workflows.notifications import happenings
from workflows.notifications.happenings import TO_APPROVERS, TO_OPERATORS
from workflows.people import permissions, persons
from workflows.people.directory import Directory, person_for, principals_in
from workflows.people.persons import Person
from workflows.people.principals import Principal
from workflows.reading import display, history, requests
from workflows.reading.display import Snapshot, Value

TIMEOUT = 15  # seconds. Django's default is to wait for ever.

Context = dict[str, Any]


class Mailer:
    """Keeps one connection for as long as it works."""

    def __init__(self) -> None:
        self._backend: Any = None

    def send(self, delivery: Delivery) -> bool:
        person = _recipient(delivery.recipient)
        if person is None or (context := context_for(delivery, person)) is None:
            return False
        message = _compose(delivery, person.email, context)
        try:
            if self._backend is None:
                self._backend = _backend()
                self._backend.open()
            self._backend.send_messages([message])
        except Exception:
            self.close()
            raise
        return True

    def close(self) -> None:
        backend, self._backend = self._backend, None
        if backend is not None:
            with suppress(OSError):  # what it accepted is sent, however it says goodbye
                backend.close()


def _backend() -> Any:
    mailers = getattr(mail, "mailers", None)  # new in Django 6.1
    backend = mail.get_connection() if mailers is None else mailers.default
    if getattr(backend, "timeout", TIMEOUT) is None:
        backend.timeout = TIMEOUT  # type: ignore[union-attr]
    return backend


def _compose(delivery: Delivery, address: str, context: dict[str, Any]) -> mail.EmailMessage:
    def render(ending: str) -> str:
        names = [f"workflows/mail/{name}{ending}" for name in (delivery.kind, "message")]
        return render_to_string(names, context).strip()

    # "=?" would begin an encoded word, which can hold a line break of its own.
    subject = " ".join(render("_subject.txt").split()).replace("=?", "= ?")
    message = mail.EmailMultiAlternatives(
        subject=Truncator(subject).chars(200),
        body=render(".txt") + "\n",
        to=[address],
        headers={
            # The same on every attempt, so that mail systems can drop a double.
            "Message-ID": f"<{delivery.id}@{mail.DNS_NAME}>",
            "Auto-Submitted": "auto-generated",
        },
    )
    message.attach_alternative(render(".html"), "text/html")
    return message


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
    question = requests.question(run, wait)
    values = question.details
    if wait.due_at:
        values.append(display.value_of(_("Due"), wait.due_at))
    if wait.deadline:
        values.append(
            display.value_of(_("Closes") if wait.is_task else _("Decide by"), wait.deadline)
        )
    action = _("Open the task") if wait.is_task else _("Review and decide")
    context = {"wait": wait, "title": question.title, "url": url, "values": values}
    context |= {"description": question.description, "action": action}
    if not person.has_account:
        if url is None:
            raise ImproperlyConfigured('Deciding by link needs WORKFLOWS["SITE_URL"].')
        return context  # no more than their link shows
    if run.requester_name:
        values.insert(0, Value(_("Requested by"), run.requester_name))
    news = requests.news(run, wait, question.values, person)
    return {
        **context,
        "acting_for": voter.name if voter.key != person.key else None,
        "returned": news.returned,
        "changes": news.changes,
        "is_since_own_decision": news.is_since_own_decision,
        "redone": [value.label for value in news.new_results],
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
    values = Snapshot.of(run).labelled
    if run.resubmit_by:
        values.append(display.value_of(_("Resubmit by"), run.resubmit_by))
    return {**context, "values": values, "decisions": _standing(run, list(votes[:20]))}


def _standing(run: Run, votes: list[Decision]) -> list[Decision]:
    yeses = [vote for vote in votes if vote.verdict == Decision.Verdict.APPROVED]
    lapsed = history.lapsed(run, {vote.wait_id for vote in yeses})
    return [vote for vote in votes if not (vote in yeses and vote.wait_id in lapsed)]


def recipients_of(delivery: Delivery) -> list[Principal]:
    """The key of each person who may be due this mail."""
    if delivery.kind in TO_OPERATORS:
        return _operators()
    keys = [Principal(key) for key in delivery.audience]
    if delivery.kind in TO_APPROVERS:
        delegates = permissions.delegates(keys, delivery.facts["run"]["workflow"], clock.now())
        keys += [persons.key_of(user) for users in delegates.values() for user in users]
    return list(dict.fromkeys(keys))


def _recipient(key: str | None) -> Person | None:
    """The person as they are now, if mail can reach them."""
    person = person_for(Principal(key)) if key else persons.NOBODY
    return person if person.is_active and person.email else None


def _operators() -> list[Principal]:
    members = Directory().members(principals_in(conf.option("OPERATORS")))
    found = _reachable([person for some in members.values() for person in some])
    if found or not accounts.has_field("is_superuser"):
        return found
    # A blocked run that nobody hears of stays blocked.
    return _reachable([*map(persons.identify, persons.all_users().filter(is_superuser=True))])


def _reachable(found: list[Person]) -> list[Principal]:
    return list(dict.fromkeys(each.key for each in found if each.is_active and each.email))
