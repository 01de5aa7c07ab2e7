"""Carries notices to their runs, once a worker can take the lock that their writers could not."""

from datetime import timedelta
from uuid import UUID

from workflows import clock
from workflows.engine.core import locks, matching
from workflows.engine.core.transactions import atomically
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.models import Notice, Run, sql

_BATCH = 500
_LATER = timedelta(milliseconds=50)


def deliver() -> bool:
    """Returns whether any notice was due."""
    notices = sql.table(Notice)
    now = [notices.param("due_at", clock.now())]
    if not sql.fetch(f"SELECT 1 FROM {notices.name} WHERE due_at <= %s LIMIT 1", now):
        return False
    changes = atomically(_deliver)
    if changes:
        changes.announce()
    return changes is not None


def _deliver() -> UnitOfWork | None:
    changes, table, runs = UnitOfWork(), sql.table(Notice), sql.table(Run)
    now = [table.param("due_at", changes.now)]
    notices = table.select(f"due_at <= %s ORDER BY due_at, id LIMIT {_BATCH}", now, "skip")
    if not notices:
        return None
    matches = matching.propose({each.address for each in notices if each.address is not None})
    wanted = {notice.run_id for notice in notices if notice.run_id}
    waits = [wait for match in matches for wait in match.waits]
    wanted |= {wait.root_id or wait.run_id for wait in waits}
    roots = runs.select(*runs.among("id", wanted), "skip")
    locked = locks.with_children(roots, {wait.run_id for wait in waits} if roots else ())
    busy: set[UUID | str | None] = set(matching.apply(changes, matches, locked))
    if skipped := wanted - locked.keys():
        busy.update(Run.objects.filter(id__in=skipped).values_list("id", flat=True))
    for notice in notices:
        if notice.run_id in locked:
            changes.pass_on(locked[notice.run_id], notice.instruction)
    later = {notice.id for notice in notices if (notice.run_id or notice.address) in busy}
    Notice.objects.filter(id__in=later).update(due_at=changes.now + _LATER)
    where, params = table.among("id", [each.id for each in notices if each.id not in later])
    changes.statements.append((f"DELETE FROM {table.name} WHERE {where}", params))
    changes.write()
    return changes
