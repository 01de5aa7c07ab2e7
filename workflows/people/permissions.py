"""What a user holds: this app's permissions, leave to start a run, and others' delegations."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from django.apps import apps
from django.contrib.auth import get_permission_codename
from django.db.models import Model
from django.utils.translation import gettext as _

from workflows.authoring import subjects
from workflows.exceptions import NotAllowed
from workflows.graph.structure import Graph
from workflows.models import Delegation, Run
from workflows.people import persons
from workflows.people.persons import Person
from workflows.people.principals import Principal


class Away(NamedTuple):
    """Somebody for whom another may decide now."""

    person: Person
    delegation: Delegation


def holds(user: Any, codename: str) -> bool:
    """Whether the user has one of this app's permissions, as the host's backends see it."""
    is_saved = getattr(user, "pk", None) is not None
    return is_saved and _has_perm(user, f"workflows.{codename}")


def why_not(user: Any, codename: str) -> NotAllowed | None:
    """``None`` as the user is the application itself, which needs no permission."""
    if user is None or holds(user, codename):
        return None
    return NotAllowed(_("You need the permission workflows.%s to do this.") % codename)


def require(user: Any, codename: str) -> None:
    if refusal := why_not(user, codename):
        raise refusal


def is_requester(user: Any, run: Run) -> bool:
    is_same = run.requester_id is not None and run.requester_id == getattr(user, "pk", None)
    return is_same and bool(user.is_active)


def is_starter(person: Person, graph: Graph) -> bool:
    starters = map(Principal.written, graph.header.starters)
    return person.is_active and not person.principals.isdisjoint(starters)


def why_no_start(user: Any, graph: Graph, subject: Any = None) -> NotAllowed | None:
    """For interfaces that face people. ``start`` itself trusts the application that calls it.

    ``subject`` is an object or its key. Without one, only the workflow is asked about.
    """
    is_allowed = holds(user, "add_run")
    if not is_allowed and graph.header.starters:
        is_allowed = is_starter(persons.load(user), graph)
    if not is_allowed:
        return no_start(graph.name)
    declared = graph.header.subject
    if declared is None or subject is None:
        return None
    needed = _change_permission(apps.get_model(declared.model))
    # A proxy, or a model that inherits from the declared one, has a permission of its own.
    enough = {needed, _change_permission(subject)} if isinstance(subject, Model) else {needed}
    if any(_has_perm(user, each) for each in enough):
        return None
    instance = subject if isinstance(subject, Model) else subjects.find(declared, subject)
    if instance is not None and any(_has_perm(user, each, instance) for each in enough):
        return None
    return NotAllowed(_("You need the permission %s to start a run about this object.") % needed)


def no_start(workflow: str) -> NotAllowed:
    message = _(
        'You may not start "%s". You need the permission workflows.add_run, '
        "or a place among the workflow's starters."
    )
    return NotAllowed(message % workflow)


def delegators(person: Person, now: datetime) -> list[Away]:
    if not person.has_account:
        return []
    given = Delegation.objects.in_force(now).filter(to=person.user.pk).select_related("user")
    delegations = list(given.order_by("id"))
    away = persons.load_many([each.user for each in delegations])
    return [each for each in map(Away, away, delegations) if each.person.is_active]


def next_end(person: Person, now: datetime) -> datetime | None:
    """When the first of the delegations to this person runs out."""
    ends = (away.delegation.ends for away in delegators(person, now))
    return min(filter(None, ends), default=None)


def delegates(
    keys: Collection[Principal], workflow: str, now: datetime
) -> dict[Principal, list[Any]]:
    """For each of these people who is away, the users who may decide for them."""
    found, wanted = defaultdict(list), set(keys)
    for each in Delegation.objects.in_force(now).select_related("to").order_by("id"):
        if each.covers(workflow) and persons.account(each.user_id) in wanted:
            found[persons.account(each.user_id)].append(each.to)
    return found


def _has_perm(user: Any, permission: str, instance: Model | None = None) -> bool:
    has_perm = getattr(user, "has_perm", None)
    about = () if instance is None else (instance,)
    return bool(has_perm and user.is_active and has_perm(permission, *about))


def _change_permission(model: Any) -> str:
    return f"{model._meta.app_label}.{get_permission_codename('change', model._meta)}"
