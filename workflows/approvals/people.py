"""People, and the principals that name them. See ``models.approvals`` for the spelling."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.db.models import Q, QuerySet

from workflows.db import accounts
from workflows.db.statements import database, fetch
from workflows.graph.values import scrub


@dataclass(frozen=True, kw_only=True)
class Person:
    """An account, or an address with no account that decides by link."""

    key: str  # user:PK or email:ADDRESS
    username: str
    name: str
    email: str = ""
    is_active: bool = True
    principals: frozenset[str] = frozenset()  # whatever names this person
    # The same human under other names. These can bar a person, but never admit one.
    aliases: frozenset[str] = frozenset()

    @property
    def has_account(self) -> bool:
        return self.key.startswith("user:")


def key_of(user: Any) -> str:
    return f"user:{user._meta.pk.to_python(user.pk)}"


def name_of(user: Any) -> str:
    full_name = getattr(user, "get_full_name", str)() or ""
    return scrub(str(full_name).strip() or str(user.get_username()))


def identify(user: Any) -> Person:
    """The user as a person, from the object alone: with no groups, and no query."""
    key, username = key_of(user), str(user.get_username())
    email = getattr(user, user.get_email_field_name(), "") or ""
    return Person(
        key=key,
        username=username,
        name=name_of(user),
        email=email,
        is_active=user.is_active,
        principals=frozenset({key, f"username:{username}"}),
        aliases=frozenset({f"email:{email.lower()}"} if email else ()),
    )


def load(user: Any, among: Collection[str] | None = None) -> Person:
    """The user as the database has them now. ``among``: the only principals that matter."""
    if isinstance(user, Person):
        return user
    if getattr(user, "pk", None) is None:
        return Person(key="", username="", name="", is_active=False)
    person = identify(user)
    if query := accounts._memberships_query():
        rows = fetch(query, [user._meta.pk.get_db_prep_value(user.pk, database())] * 2)
    else:
        groups = user.groups.values_list("name") if hasattr(user, "groups") else []
        rows = [(each.is_active, *group) for each in _users(pk=user.pk) for group in groups or [()]]
    found = {f"group:{row[1]}" for row in rows if row[1:] and row[1] is not None}
    if among is None or any(principal.startswith("perm:") for principal in among):
        found |= _grants(user)
    active = any(row[0] for row in rows)
    return replace(person, is_active=active, principals=person.principals | found)


def load_address(address: str) -> Person:
    """Whoever holds a link sent to this address. What bars their account bars them too."""
    address, field = address.lower(), get_user_model().get_email_field_name()
    found = _users(**{f"{field}__iexact": address}) if _has_field(field) else []
    return Person(
        key=f"email:{address}",
        username=address,
        name=address,
        email=address,
        principals=frozenset({f"email:{address}"}),
        aliases=frozenset().union(*(load(account).principals for account in found)),
    )


def named_by(principal: str) -> list[Person]:
    """Everyone whom this principal names now. Superusers hold only what was granted to them."""
    kind, _, value = principal.partition(":")
    if kind == "email":
        return [load_address(value)]
    if kind == "user":
        users = _users(pk=value)
    elif kind == "username":
        users = _users(**{get_user_model().USERNAME_FIELD: value})
        return [person for person in map(identify, users) if person.username == value]
    elif kind == "nobody" or not _has_field("groups"):
        return []
    elif kind == "group":
        users = _users(groups__in=_groups(value))
    else:
        app, _, codename = value.partition(".")
        grants = _permissions(content_type__app_label=app, codename=codename)
        direct, by_group = (
            _users(user_permissions__in=grants),
            _users(groups__permissions__in=grants),
        )
        return list({user.pk: identify(user) for user in (*direct, *by_group)}.values())
    return [identify(user) for user in users]


def known_as(name: str) -> list[str]:
    """The keys of the accounts whose username or address is this, in any case."""
    model = get_user_model()
    fields = filter(_has_field, (model.USERNAME_FIELD, model.get_email_field_name()))
    return [key_of(user) for field in fields for user in _users(**{f"{field}__iexact": name})]


def exists(principal: str) -> bool:
    """Whether there is such a group or permission, with or without anybody in it."""
    kind, _, value = principal.partition(":")
    if kind == "group":
        return bool(_groups(value))
    app, _, codename = value.partition(".")
    return codename in _permissions(content_type__app_label=app).values_list("codename", flat=True)


def _groups(name: str) -> list[Any]:
    groups = apps.get_model("auth.Group")._default_manager.filter(name=name)
    return [group for group in groups if group.name == name]  # MySQL ignores case


def _grants(user: Any) -> set[str]:
    if not _has_field("groups"):
        return set()
    held = Q(pk__in=user.user_permissions.values("pk")) | Q(group__in=user.groups.values("pk"))
    grants = _permissions().filter(held).order_by()
    names = grants.values_list("content_type__app_label", "codename")
    return {f"perm:{app}.{codename}" for app, codename in names}


def _users(**filters: Any) -> QuerySet[Any]:
    return get_user_model()._base_manager.filter(**filters)


def _permissions(**filters: Any) -> QuerySet[Any]:
    return apps.get_model("auth.Permission")._default_manager.filter(**filters)


def _has_field(name: str) -> bool:
    return any(field.name == name for field in get_user_model()._meta.get_fields())
