from typing import Any

from django.db import IntegrityError
from django.utils.translation import gettext as _

from workflows import conf
from workflows.db.transactions import atomically
from workflows.engine.core import locks
from workflows.engine.core.locks import RunRef
from workflows.engine.core.scope import vet_key
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.exceptions import InvalidInput
from workflows.graph import limits
from workflows.graph.values import vet, vet_text
from workflows.models import Event, RunMessage
from workflows.models.waits import address_of


def send_event(
    name: str,
    data: Any = None,
    *,
    run: RunRef | None = None,
    key: Any = None,
    id: Any = None,
    error: str | None = None,
    broadcast: bool = False,
    source: str = "",
) -> Event:
    """Record an event for a ``run``, or for whichever wait declared the business ``key``.

    It ends one wait, the oldest, and is kept if none is open yet. A ``broadcast`` ends every wait
    that is open now and is not kept. An ``id`` already seen from this ``source`` returns the first
    event, with ``is_duplicate`` set. ``error`` fails the node. No event decides an approval.
    Raises ``InvalidInput``, ``NotFound``, or ``Conflict`` if the run has ended.
    """
    if (run is not None and key is not None) or (run is None and key is None and not broadcast):
        raise InvalidInput(_("Address the event to either a run or a key."))
    key = None if key is None else vet_key(key, _("The key"))
    values = {
        "name": vet_text(name, _("The event's name")),
        "data": vet(data, _("The event's data")),
        "error": None if error is None else vet_text(error, _("The error"), limits.COMMENT),
        "broadcast": bool(broadcast),
    }
    sender = {
        "source": vet_text(source, _("The source"), blank=True),
        "sender_id": None if id is None else vet_key(id, _("The event's id")),
    }

    def earlier() -> Event | None:
        event = None if id is None else Event.objects.filter(**sender).first()
        if event:
            event.is_duplicate = True
        return event

    def work() -> Event:
        if event := earlier():
            return event
        target = None if run is None else locks.get_run(run)
        if target and target.has_ended:
            raise locks.has_ended(target)
        changes = UnitOfWork()
        address = address_of(run_id=target.id if target else None, key=key)
        times = {
            "created_at": changes.now,
            "expires_at": changes.now + conf.duration("KEEP_EVENTS"),
        }
        event = Event.objects.create(address=address, **values, **sender, **times)
        changes.add(RunMessage, address=address, due_at=changes.now)
        changes.commit()
        return event

    try:
        return atomically(work)
    except IntegrityError:  # the same id, sent twice at once
        if event := earlier():
            return event
        raise
