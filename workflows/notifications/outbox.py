"""Stores deliveries in the transaction of the change that they tell of.

Every decision and every planning cycle comes through here, so it renders nothing, and makes at
most one query.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import Any
from uuid import uuid4

from django.contrib.auth import get_user_model

from workflows import conf
from workflows.models import Delivery, sql
from workflows.models.deliveries import MAIL
from workflows.notifications import endpoints
from workflows.notifications.happenings import TO_OPERATORS, TO_REQUESTER, Happening


def statements(happenings: Sequence[Happening], now: datetime) -> Iterator[sql.Statement]:
    table = sql.table(Delivery)
    rows = [
        table.new(
            id=uuid4(),
            run_id=happening.run.id,
            kind=happening.kind,
            facts=happening.facts(),
            created_at=now,
            destination=destination,
            audience=audience,
            due_at=now,
        )
        for happening, destination, audience in _routes(happenings)
    ]
    if rows:
        yield from table.save(rows)


def _routes(happenings: Sequence[Happening]) -> Iterator[tuple[Happening, str, list[str] | None]]:
    for endpoint in endpoints.configured():
        yield from (
            (each, endpoint.destination, None) for each in happenings if endpoint.wants(each)
        )
    kinds = conf.option("MAIL")
    to_requesters = []
    for each in happenings:
        if each.kind not in kinds:
            continue
        if each.kind in TO_OPERATORS:
            yield each, MAIL, []  # the sender looks up who the operators are
        elif each.kind in TO_REQUESTER:
            # A child run's end is only a step of the run that the requester started.
            a_step = each.kind == "run_finished" and each.run.parent_id
            if each.run.requester_id is not None and not a_step:
                to_requesters.append(each)
        elif any(person.email for person in each.approvers):
            yield each, MAIL, [person.key for person in each.approvers]
    if to_requesters:
        reachable = _with_an_address({each.run.requester_id for each in to_requesters})
        for each in to_requesters:
            if each.run.requester_id in reachable:
                yield each, MAIL, [f"user:{each.run.requester_id}"]


def _with_an_address(keys: set[Any]) -> set[Any]:
    model = get_user_model()
    users, key = sql.table(model), model._meta.pk.attname
    if not (address := _address_column(model)):
        return keys  # it may be a property, or in a parent's table: the sender will see
    where, params = users.among(key, keys)
    query = f"SELECT {users.columns[key]} FROM {users.name} WHERE {where} AND {address} <> ''"
    return {users.value(key, found) for (found,) in sql.fetch(query, params)}


@cache
def _address_column(model: Any) -> str | None:
    name = model.get_email_field_name()
    local = any(field.attname == name for field in model._meta.local_concrete_fields)
    return sql.table(model).columns[name] if local else None
