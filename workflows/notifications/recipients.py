"""Whom a mail goes to. It is worked out when the mail's turn comes, not when it is stored."""

from workflows import clock, conf
from workflows.db import accounts
from workflows.models import Delivery
from workflows.notifications.happenings import TO_APPROVERS, TO_OPERATORS
from workflows.people import permissions, persons
from workflows.people.directory import Directory, person_for, principals_in
from workflows.people.persons import Person
from workflows.people.principals import Principal


def of(delivery: Delivery) -> list[Principal]:
    """The key of each person who may be due this mail."""
    if delivery.kind in TO_OPERATORS:
        return _operators()
    keys = [Principal(key) for key in delivery.audience]
    if delivery.kind in TO_APPROVERS:
        delegates = permissions.delegates(keys, delivery.facts["run"]["workflow"], clock.now())
        keys += [persons.key_of(user) for users in delegates.values() for user in users]
    return list(dict.fromkeys(keys))


def find(key: str | None) -> Person | None:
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
