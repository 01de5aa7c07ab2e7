"""A person, with every principal that names them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.db.models import QuerySet

from workflows.db import accounts
from workflows.graph.values import scrub
from workflows.people.folding import fold
from workflows.people.principals import Kind, Principal

_PERMISSION = ("content_type__app_label", "codename")


@dataclass(frozen=True, kw_only=True)
class Person:
    """An account, or an address with no account that decides by link."""

    key: Principal
    username: str
    name: str
    email: str = ""
    is_active: bool = True
    user: Any = field(default=None, compare=False, repr=False)
    principals: frozenset[Principal] = field(default=frozenset(), compare=False, repr=False)
    # The same human under other names. These can bar a person, but never admit one.
    aliases: frozenset[Principal] = field(default=frozenset(), compare=False, repr=False)

    def __str__(self) -> str:
        return self.name

    @property
    def has_account(self) -> bool:
        return self.user is not None


NOBODY = Person(key=Principal.of(Kind.NOBODY, ""), username="", name="", is_active=False)


def key_of(user: Any) -> Principal:
    return account(user._meta.pk.to_python(user.pk))


def account(pk: Any) -> Principal:
    return Principal.of(Kind.ACCOUNT, pk)


def name_of(user: Any) -> str:
    full_name = getattr(user, "get_full_name", str)() or ""
    return scrub(str(full_name).strip() or str(user.get_username()))


def identify(user: Any) -> Person:
    """The user as a person, from the object alone: with no groups, and no query."""
    key, username = key_of(user), str(user.get_username())
    email = getattr(user, user.get_email_field_name(), "") or ""
    aliases = [Principal.of(Kind.ALIAS, fold(username))]
    if email:
        aliases += [Principal.of(Kind.ADDRESS, email), Principal.of(Kind.ALIAS, fold(email))]
    return Person(
        key=key,
        username=username,
        name=name_of(user),
        email=email,
        is_active=user.is_active,
        user=user,
        principals=frozenset({key, Principal.of(Kind.USERNAME, username)}),
        aliases=frozenset(aliases),
    )


def load(user: Any, *, with_permissions: bool = True) -> Person:
    """The user with their groups and grants, as the database has them now."""
    if isinstance(user, Person):
        return user
    if getattr(user, "pk", None) is None:
        return NOBODY
    if not (accounts.has_field("is_active") and accounts.has_field("groups")):
        return next(iter(load_many(users_with("pk", [user.pk]))), NOBODY)
    person = identify(user)
    is_active, groups = accounts.standing_of(user)
    held = {each for group in groups.items() for each in _of_group(*group)}
    if with_permissions:
        held |= _grants([user.pk])[person.key]
    return replace(person, is_active=is_active, principals=person.principals | held)


def load_many(users: Sequence[Any]) -> list[Person]:
    """As ``load``, in a few queries, for users that have just been read."""
    keys = [user.pk for user in users]
    held = _grants(keys)
    for some in _chunks(keys if accounts.has_field("groups") else []):
        joined = all_users().filter(pk__in=some, groups__isnull=False)
        for key, *group in joined.values_list("pk", "groups", "groups__name"):
            held[account(key)].update(_of_group(*group))
    found = map(identify, users)
    return [replace(each, principals=each.principals | held[each.key]) for each in found]


def holder_of(address: str, owners: Collection[Person]) -> Person:
    """Whoever has a link that was sent to this address. What bars its ``owners`` bars them too."""
    key = Principal.of(Kind.ADDRESS, address)
    aliases = {each for owner in owners for each in owner.principals | owner.aliases}
    return Person(
        key=key,
        username=key.value,
        name=key.value,
        email=key.value,
        is_active=not owners or any(owner.is_active for owner in owners),
        principals=frozenset({key}),
        aliases=frozenset({Principal.of(Kind.ALIAS, fold(address)), *aliases}),
    )


def all_users() -> QuerySet[Any]:
    return get_user_model()._base_manager.order_by()


def users_with(column: str, values: Collection[Any]) -> list[Any]:
    return [
        user for some in _chunks(values) for user in all_users().filter(**{f"{column}__in": some})
    ]


def permissions(**filters: Any) -> QuerySet[Any]:
    return apps.get_model("auth.Permission")._default_manager.filter(**filters).order_by()


def principals_of(grants: QuerySet[Any]) -> set[Principal]:
    return {_of_permission(*row) for row in grants.values_list(*_PERMISSION)}


def _grants(keys: Collection[Any]) -> dict[Principal, set[Principal]]:
    """What has been granted to each user or to their groups. Being a superuser adds nothing."""
    found: dict[Principal, set[Principal]] = defaultdict(set)
    for some in _chunks(keys if accounts.has_field("groups") else []):
        direct, by_group = (
            all_users()
            .filter(pk__in=some, **{f"{path}__isnull": False})
            .values_list("pk", *(f"{path}__{column}" for column in _PERMISSION))
            for path in ("user_permissions", "groups__permissions")
        )
        for key, *permission in direct.union(by_group):
            found[account(key)].add(_of_permission(*permission))
    return found


def _of_group(key: int, name: str) -> list[Principal]:
    return [Principal.of(Kind.GROUP, key), Principal.of(Kind.GROUP_NAME, name)]


def _of_permission(app: str, codename: str) -> Principal:
    return Principal.of(Kind.PERMISSION, f"{app}.{codename}")


def _chunks(values: Collection[Any]) -> Iterator[list[Any]]:
    listed, size = list(values), accounts.MOST_PARAMETERS
    return (listed[start : start + size] for start in range(0, len(listed), size))
