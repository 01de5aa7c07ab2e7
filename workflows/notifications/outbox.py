"""Stores deliveries in the transaction of the change that they tell of.

Every decision and every planning cycle comes through here, so it renders nothing, and makes at
most one query.
"""

from collections.abc import Iterator, Sequence
from uuid import uuid4

from workflows import conf
from workflows.db import accounts
from workflows.db.batch import Batch
from workflows.models import Delivery
from workflows.models.deliveries import MAIL
from workflows.notifications import endpoints
from workflows.notifications.happenings import TO_OPERATORS, TO_REQUESTER, Happening
from workflows.people import persons
from workflows.people.principals import Principal


def add_deliveries(batch: Batch, happenings: Sequence[Happening]) -> None:
    for happening, destination, audience in _routes(happenings):
        batch.add(
            Delivery,
            id=uuid4(),
            run_id=happening.run.id,
            kind=happening.kind,
            facts=happening.facts(),
            created_at=batch.now,
            destination=destination,
            audience=audience,
            due_at=batch.now,
        )


def _routes(
    happenings: Sequence[Happening],
) -> Iterator[tuple[Happening, str, list[Principal] | None]]:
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
        reachable = accounts.with_an_address({each.run.requester_id for each in to_requesters})
        for each in to_requesters:
            if each.run.requester_id in reachable:
                yield each, MAIL, [persons.account(each.run.requester_id)]
