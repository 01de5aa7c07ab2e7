"""Carries messages to their runs, once a worker can take the lock that their writers could not."""

from datetime import timedelta
from uuid import UUID

from workflows import clock
from workflows.db import queries
from workflows.db.tables import table
from workflows.db.transactions import atomically
from workflows.engine.core import departures, locks, matching
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.models import Run, RunMessage

_BATCH = 500
_LATER = timedelta(milliseconds=50)


def deliver() -> bool:
    """Returns whether any message was due."""
    if not queries.is_any_message_due(clock.now()):
        return False
    changes = atomically(_deliver)
    if changes:
        changes.announce()
    return changes is not None


def _deliver() -> UnitOfWork | None:
    changes = UnitOfWork()
    messages = queries.lock_due_messages(changes.now, _BATCH)
    if not messages:
        return None
    matches = matching.propose({each.address for each in messages if each.address is not None})
    wanted = {message.run_id for message in messages if message.run_id}
    waits = [wait for match in matches for wait in match.waits]
    wanted |= {wait.root_id or wait.run_id for wait in waits}
    roots = table(Run).having("id", wanted, "skip")
    locked = locks.with_children(roots, {wait.run_id for wait in waits} if roots else ())
    busy: set[UUID | str | None] = set(matching.apply(changes, matches, locked))
    if skipped := wanted - locked.keys():
        busy.update(Run.objects.filter(id__in=skipped).values_list("id", flat=True))
    for message in messages:
        if message.run_id in locked:
            changes.pass_on(locked[message.run_id], message.instruction)
        elif message.departure:
            departures.follow(changes, message.departure)
    later = {message.id for message in messages if (message.run_id or message.address) in busy}
    RunMessage.objects.filter(id__in=later).update(due_at=changes.now + _LATER)
    RunMessage.objects.filter(id__in={each.id for each in messages} - later).delete()
    changes.write(last=True)
    return changes
