"""The named queries of the hot paths. Each takes and gives ordinary values or model instances."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from workflows.db.statements import Lock, Statement, database, execute, fetch, fetch_all, locking
from workflows.db.tables import M, table
from workflows.models import (
    Approver,
    Definition,
    DefinitionVersion,
    Delivery,
    Event,
    NodeRecord,
    Run,
    RunMessage,
    Ticket,
    Wait,
)
from workflows.models.waits import LINE

RunRows = tuple[Run, list[NodeRecord], list[Wait]]

NO_ROWS = -1  # as a revision for `read_runs`: no worker has written to the run yet


class Locked(NamedTuple):
    revision: int
    crashes: int | None


def lock_roots(held: Collection[UUID], due_by: datetime, most_due: int) -> dict[UUID, Locked]:
    """The longest due roots and then the ``held`` ones, skipping any that are locked."""
    runs = table(Run)
    head = f"SELECT id, revision, crashes FROM {runs.name} WHERE "
    filters: list[Statement] = []
    if most_due:
        due = f"due_at <= %s ORDER BY due_at LIMIT {most_due}"
        filters.append((due, [runs.param("due_at", due_by)]))
    if held:
        filters.append(runs.among("id", held))
    found = fetch_all([(head + where + locking("skip"), params) for where, params in filters])
    return {runs.value("id", key): Locked(*rest) for rows in found for key, *rest in rows}


def roots_needing_handlers(due_by: datetime) -> dict[UUID, str]:
    runs = table(Run)
    query = f"SELECT id, needs FROM {runs.name} WHERE due_at <= %s AND needs IS NOT NULL"
    rows = fetch(query, [runs.param("due_at", due_by)])
    return {runs.value("id", key): handler for key, handler in rows}


def lines_in_use() -> list[str]:
    """Those in which a run waits for a place. Each is one look at an index, however long it is."""
    query = f"SELECT MIN(line) FROM {table(Ticket).name} WHERE line > %s"
    found = [""]
    while (line := fetch(query, found[-1:])[0][0]) is not None:
        found.append(line)
    return found[1:]


def revisions_of(run_ids: Collection[UUID]) -> dict[UUID, int]:
    runs = table(Run)
    where, params = runs.among("id", run_ids)
    rows = fetch(f"SELECT id, revision FROM {runs.name} WHERE {where}", params) if run_ids else []
    return {runs.value("id", key): revision for key, revision in rows}


def read_runs(since: Mapping[UUID, int | None]) -> list[RunRows]:
    """These runs, each with its rows that are newer than a revision; with ``None``, all of them."""
    if not since:
        return []
    runs, records, waits = table(Run), table(NodeRecord), table(Wait)
    filters: list[Statement] = [
        ("run_id = %s AND revision > %s", [records.param("run_id", key), revision])
        for key, revision in since.items()
        if revision is not None and revision != NO_ROWS
    ]
    if unknown := [key for key, revision in since.items() if revision is None]:
        filters.append(records.among("run_id", unknown))
    queries = [query for each in filters for query in (records.query(*each), waits.query(*each))]
    answers = fetch_all([runs.query(*runs.among("id", since)), *queries])
    its_records = _by_run(NodeRecord, answers[1::2])
    its_waits = _by_run(Wait, answers[2::2])
    return [(run, its_records[run.id], its_waits[run.id]) for run in runs.read(answers[0])]


def _by_run(model: type[M], answers: list[list[Any]]) -> dict[UUID, list[M]]:
    found: dict[UUID, list[M]] = defaultdict(list)
    for row in table(model).read([row for rows in answers for row in rows]):
        found[row.__dict__["run_id"]].append(row)
    return found


def lock_requests(ids: Collection[UUID | None]) -> tuple[list[Run], list[Wait], list[Approver]]:
    """Lock the roots of these requests, in id order, and only then read the requests."""
    runs, waits, approvers = table(Run), table(Wait), table(Approver)
    where, params = waits.among("id", ids)
    owners = f"SELECT COALESCE(root_id, run_id) FROM {waits.name} WHERE {where}"
    if database().vendor == "postgresql":
        roots: Statement = (f"id = ANY(ARRAY({owners}))", params)
    else:  # MySQL's subquery would lock the wait before the run, the reverse of everybody else
        roots = runs.among("id", [runs.value("id", key) for (key,) in fetch(owners, params)])
    locked, found, named = fetch_all(
        [
            runs.query(f"{roots[0]} ORDER BY id", roots[1], "wait"),
            waits.query(f"{where} AND kind IN ('approval', 'task')", params),
            approvers.query(*approvers.among("wait_id", ids)),
        ]
    )
    return runs.read(locked), waits.read(found), approvers.read(named)


def read_record(record: NodeRecord, lock: Lock) -> NodeRecord | None:
    """The record as it is stored now. ``None`` if its lock was to be skipped, and is held."""
    records = table(NodeRecord)
    key = [records.param("run_id", record.run_id), record.name]
    return next(iter(records.select("run_id = %s AND name = %s", key, lock)), None)


def store_report(run_id: UUID, name: str, token: int, report: Mapping[str, Any]) -> bool:
    """Returns whether the claim with this token still holds."""
    records = table(NodeRecord)
    query = f"UPDATE {records.name} SET report = %s WHERE run_id = %s AND name = %s AND token = %s"
    params = [records.param("report", report), records.param("run_id", run_id), name, token]
    return bool(execute([(query, params)]))


def next_due() -> datetime | None:
    """When a worker is next needed; in the past if work is waiting."""
    runs, messages = table(Run), table(RunMessage)
    rows = fetch(
        f"SELECT MIN(due_at) FROM {runs.name} WHERE due_at IS NOT NULL "
        f"UNION ALL SELECT MIN(due_at) FROM {messages.name}"
    )
    return min((runs.value("due_at", at) for (at,) in rows if at is not None), default=None)


def is_any_message_due(now: datetime) -> bool:
    messages = table(RunMessage)
    query = f"SELECT 1 FROM {messages.name} WHERE due_at <= %s LIMIT 1"
    return bool(fetch(query, [messages.param("due_at", now)]))


def lock_due_messages(now: datetime, most: int) -> list[RunMessage]:
    messages = table(RunMessage)
    where = f"due_at <= %s ORDER BY due_at, id LIMIT {most}"
    return messages.select(where, [messages.param("due_at", now)], "skip")


def unused_events(
    addresses: Collection[str], names: Collection[str] | None, after: Event | None, most: int
) -> list[Event]:
    """Oldest first, going on from ``after``."""
    events = table(Event)
    filters = [events.among("address", addresses), ("used_at IS NULL", [])]
    if names is not None:
        filters.append(events.among("name", names))
    if after:
        at = events.param("created_at", after.created_at)
        filters.append(("created_at >= %s AND (created_at > %s OR id > %s)", [at, at, after.id]))
    where = " AND ".join([each for each, _params in filters])
    params = [param for _where, some in filters for param in some]
    # Ordered as the index is, so that a key's backlog is not read to be sorted.
    return events.select(f"{where} ORDER BY used_at, created_at, id LIMIT {most}", params)


def open_event_waits(addresses: Collection[str]) -> list[Wait]:
    """In the order in which they take events. The address of a broadcast, ``""``, finds all."""
    waits = table(Wait)
    where, params = ("kind = 'event'", []) if "" in addresses else waits.among("address", addresses)
    return waits.select(f"{where} AND status = 'open' ORDER BY {', '.join(LINE)}", params)


def is_any_delivery_due(destination: str, now: datetime) -> bool:
    deliveries = table(Delivery)
    query = f"SELECT 1 FROM {deliveries.name} WHERE destination = %s AND due_at <= %s LIMIT 1"
    return bool(fetch(query, [destination, deliveries.param("due_at", now)]))


def is_version_stored(digest: str) -> bool:
    return bool(fetch(f"SELECT 1 FROM {table(DefinitionVersion).name} WHERE digest = %s", [digest]))


def current_digest(workflow: str) -> str | None:
    rows = fetch(f"SELECT current_id FROM {table(Definition).name} WHERE name = %s", [workflow])
    return rows[0][0] if rows else None
