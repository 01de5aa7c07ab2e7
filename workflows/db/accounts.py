"""The named queries on the host's users and groups.

Their tables can have any shape, so the ORM writes each query, once, and it is then reused.
"""

from collections.abc import Collection
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db.models import BooleanField, CharField, IntegerField, OuterRef, Subquery, Value

from workflows.db.statements import Statement, database, fetch, fetch_all
from workflows.db.tables import table

Keys = dict[str, Any]  # primary keys, by name

MOST_PARAMETERS = 5_000  # in one query, well within SQLite's limit


@cache
def has_field(name: str) -> bool:
    """Whether the user model has it."""
    return any(field.name == name for field in get_user_model()._meta.get_fields())


def keys_by_name(usernames: Collection[str], group_names: Collection[str]) -> list[Keys]:
    """Of these users, and of these groups. A name must match exactly, even on MySQL."""
    asked = _asked(usernames, group_names)
    queries = [_name_queries(*each) for each in asked]
    answers = iter(fetch_all([query for some in queries for query in some]))
    found = []
    for (model, _field, names), some in zip(asked, queries, strict=True):
        rows = [row for _query in some for row in next(answers)]
        keys = {str(name): model._meta.pk.to_python(key) for name, key in rows}
        found.append({name: keys[name] for name in names if name in keys})
    return found


def queries_by_name(usernames: Collection[str], group_names: Collection[str]) -> list[Statement]:
    """What ``keys_by_name`` would ask, to read ahead."""
    return [query for each in _asked(usernames, group_names) for query in _name_queries(*each)]


def _asked(
    usernames: Collection[str], group_names: Collection[str]
) -> list[tuple[Any, str, Collection[str]]]:
    users = get_user_model()
    return [
        (users, users.USERNAME_FIELD, usernames),
        (apps.get_model("auth.Group"), "name", group_names),
    ]


def _name_queries(model: Any, field_name: str, names: Collection[str]) -> list[Statement]:
    field, params = model._meta.get_field(field_name), []
    for name in names:
        with suppress(ValidationError, ValueError):  # a username may be a number
            params.append(field.get_db_prep_value(field.to_python(name), database()))
    starts = range(0, len(params), MOST_PARAMETERS)
    chunks = [params[start : start + MOST_PARAMETERS] for start in starts]
    return [(_name_query(model, field_name, len(chunk)), chunk) for chunk in chunks]


@lru_cache(maxsize=64)
def _name_query(model: Any, field_name: str, count: int) -> str:
    blanks = [Value(str(number), CharField()) for number in range(count)]
    rows = model._base_manager.filter(**{f"{field_name}__in": blanks}).order_by()
    return str(rows.values_list(field_name, "pk").query.sql_with_params()[0])


def standing_of(user: Any) -> tuple[bool, dict[int, str]]:
    """Whether the user is active, and by key the names of their groups. Every decision asks this.

    It is for a user model that has ``is_active`` and ``groups``.
    """
    [rows] = fetch_all(queries_for_standing(user))
    groups = {group: name for _is_active, group, name in rows if group is not None}
    return any(is_active for is_active, _group, _name in rows), groups


def queries_for_standing(user: Any) -> list[Statement]:
    """What ``standing_of`` would ask, to read ahead. Nothing, if it is not for this user."""
    if getattr(user, "pk", None) is None or not (has_field("is_active") and has_field("groups")):
        return []
    key = user._meta.pk.get_db_prep_value(user.pk, database())
    return [(_standing_query(), [key, key])]


@cache
def _standing_query() -> str:
    """It has no join, whose planning would take longer than all the rest."""
    users = get_user_model()
    groups: Any = users._meta.get_field("groups")
    key, member, group = Value("", CharField()), groups.m2m_field_name(), groups.m2m_reverse_name()
    no_group = (Value(None, IntegerField()), Value(None, CharField()))
    active = users._base_manager.filter(pk=key).order_by().values_list("is_active", *no_group)
    name = groups.related_model._base_manager.filter(pk=OuterRef(group)).values("name")
    joined = groups.remote_field.through._base_manager.filter(**{member: key}).order_by()
    named = joined.values_list(Value(None, BooleanField()), group, Subquery(name.order_by()))
    return " UNION ALL ".join(rows.query.sql_with_params()[0] for rows in (active, named))


def with_an_address(keys: set[Any]) -> set[Any]:
    """Those of these users whom mail may reach."""
    model = get_user_model()
    users, key = table(model), model._meta.pk.attname
    if not (address := _address_column(model)):
        return keys  # it may be a property, or in a parent's table: the sender will see
    where, params = users.among(key, keys)
    query = f"SELECT {users.columns[key]} FROM {users.name} WHERE {where} AND {address} <> ''"
    return {users.value(key, found) for (found,) in fetch(query, params)}


@cache
def _address_column(model: Any) -> str | None:
    name = model.get_email_field_name()
    local = any(field.attname == name for field in model._meta.local_concrete_fields)
    return table(model).columns[name] if local else None
