"""The accounts from which a ``user`` field is picked."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import Q, QuerySet

from workflows.db import accounts
from workflows.people import folding, persons
from workflows.people.directory import Directory, permission_named
from workflows.people.principals import Kind, Principal


def among(written: Iterable[str]) -> QuerySet[Any]:
    """The active users whom these names mean now, by username."""
    principals, users = [*map(Principal.written, written)], persons.all_users()
    keys = Directory().keys(principals).values()
    named = Q(pk__in=[key.value for key in keys if key.kind == Kind.ACCOUNT])
    if accounts.has_field("groups"):
        ways = [Q(groups__in=[key.value for key in keys if key.kind == Kind.GROUP])]
        for grants in (permission_named(p.value) for p in principals if p.kind == Kind.PERMISSION):
            ways += [Q(user_permissions__in=grants), Q(groups__permissions__in=grants)]
        for way in ways:
            named |= Q(pk__in=users.filter(way).values("pk"))
    if accounts.has_field("is_active"):
        named &= Q(is_active=True)
    return users.filter(named).order_by(get_user_model().USERNAME_FIELD)


def search(written: Iterable[str], text: str, most: int) -> list[persons.Person]:
    columns = [get_user_model().USERNAME_FIELD, "first_name", "last_name"]
    matching = folding.containing(text, [*filter(accounts.has_field, columns)])
    return [*map(persons.identify, among(written).filter(matching)[:most])]
