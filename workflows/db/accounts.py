"""The named queries on the host's users and groups."""

from functools import cache
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import BooleanField, CharField, OuterRef, Subquery, Value

from workflows.db.statements import fetch
from workflows.db.tables import table


def with_an_address(keys: set[Any]) -> set[Any]:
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


@cache
def _memberships_query() -> str | None:
    """Whether a user is active, in one row, and in the others their groups.

    Every decision asks this, so it is built once, and without a join, whose planning would take
    longer than all the rest. Both parameters are the user's key.
    """
    if not (_has_field("is_active") and _has_field("groups")):
        return None
    groups: Any = get_user_model()._meta.get_field("groups")
    key, member, group = Value("", CharField()), groups.m2m_field_name(), groups.m2m_reverse_name()
    name = groups.related_model._base_manager.filter(pk=OuterRef(group)).values("name")
    active = (
        get_user_model()
        ._base_manager.filter(pk=key)
        .order_by()
        .values_list("is_active", Value(None, CharField()))
    )
    joined = groups.remote_field.through._base_manager.filter(**{member: key}).order_by()
    named = joined.values_list(Value(None, BooleanField()), Subquery(name.order_by()))
    return " UNION ALL ".join(rows.query.sql_with_params()[0] for rows in (active, named))


def _has_field(name: str) -> bool:
    return any(field.name == name for field in get_user_model()._meta.get_fields())
