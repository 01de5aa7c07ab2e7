"""Whom a mail goes to. It is worked out when the mail's turn comes, not when it is stored."""

from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import Q

from workflows import clock, conf
from workflows.approvals import naming, people
from workflows.approvals.people import Person
from workflows.models import Delegation, Delivery
from workflows.notifications.happenings import TO_APPROVERS, TO_OPERATORS


def of(delivery: Delivery) -> list[str]:
    """The key of each person who may be due this mail."""
    if delivery.kind in TO_OPERATORS:
        return _operators()
    keys: list[str] = delivery.audience
    if delivery.kind in TO_APPROVERS:
        keys = keys + _delegates(keys, delivery.facts["run"]["workflow"])
    return list(dict.fromkeys(keys))


def find(key: str | None) -> Person | None:
    """The person as they are now, if mail can reach them."""
    if key is None:
        return None
    kind, _, value = key.partition(":")
    if kind == "email":
        return people.load_address(value)
    person = people.load(get_user_model()._base_manager.filter(pk=value).first())
    return person if person.is_active and person.email else None


def _delegates(keys: list[str], workflow: str) -> list[str]:
    now, wanted = clock.now(), set(keys)
    current = Delegation.objects.filter(
        Q(ends=None) | Q(ends__gt=now), starts__lte=now, workflow__in=("", workflow)
    )
    pairs = current.values_list("user", "to")
    return [f"user:{to}" for away, to in pairs if f"user:{away}" in wanted]


def _operators() -> list[str]:
    named = naming.principals(conf.option("OPERATORS"))
    found = _reachable([person for each in named for person in people.named_by(each)])
    model: Any = get_user_model()
    if found or not any(field.name == "is_superuser" for field in model._meta.fields):
        return found
    # A blocked run that nobody hears of stays blocked.
    return _reachable([*map(people.identify, model._base_manager.filter(is_superuser=True))])


def _reachable(found: list[Person]) -> list[str]:
    return list(dict.fromkeys(each.key for each in found if each.is_active and each.email))
