"""Pairs events with waits.

A sender and a waiter can each commit without seeing the other, so each leaves a message with its
address, and the pairing is done afterwards, by a worker that sees both.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from uuid import UUID

from workflows.db import queries
from workflows.db.tables import table
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.models import Event, HistoryEntry, Run, Wait

_PAGE = 200


@dataclass
class Match:
    """An event and the waits that it would end: one, or any number for a broadcast."""

    event: Event
    waits: list[Wait] = field(default_factory=list)


def propose(addresses: Collection[str]) -> list[Match]:
    """Oldest event to oldest wait, from a reading that takes no lock."""
    if not (addresses and queries.unused_events(addresses, None, None, 1)):
        return []
    waiting: dict[str, dict[UUID, Wait]] = defaultdict(dict)
    for wait in queries.open_event_waits(addresses):
        waiting[wait.address][wait.id] = waiting[""][wait.id] = wait
    matches = []
    for event in _events_for(waiting[""].values(), broadcasts="" in addresses):
        match = Match(event)
        for wait in filter(event.ends, waiting[event.address].values()):
            match.waits.append(wait)
            if not event.broadcast:
                break
        for wait in match.waits:
            del waiting[wait.address][wait.id], waiting[""][wait.id]
        if match.waits or event.broadcast:
            matches.append(match)
    return matches


def apply(changes: UnitOfWork, matches: list[Match], runs: Mapping[UUID, Run]) -> set[str]:
    """Make the matches that still hold under lock. Returns the addresses to look at again."""
    if not matches:
        return set()
    events = table(Event).having("id", [match.event.id for match in matches], "skip")
    unused = {event.id for event in events if event.used_at is None}
    wanted = [wait.id for match in matches for wait in match.waits if wait.run_id in runs]
    still_open = {wait.id: wait for wait in table(Wait).having("id", wanted) if wait.is_open}
    again: set[str] = set()
    used = []
    for match in matches:
        event = match.event
        if event.address in again or event.id not in unused:
            again.add(event.address)
            continue
        found = [still_open[wait.id] for wait in match.waits if wait.id in still_open]
        for wait in found:
            _receive(changes, runs[wait.run_id], wait, event)
        if len(found) == len(match.waits):
            used.append(event.id)
        else:
            again.add(event.address)
    Event.objects.filter(id__in=used).update(used_at=changes.now)
    return again


def is_awaited(wait: Wait) -> str | None:
    """The address of an event that came in time for this wait but has not been matched yet."""
    events = _events_for([wait], broadcasts=True)
    return next((str(event.address) for event in events if event.ends(wait)), None)


def _events_for(waits: Collection[Wait], *, broadcasts: bool) -> Iterator[Event]:
    """The unused events that might end these, oldest first.

    They are read a page at a time, for as long as any of the waits is left in the collection.
    """
    last, size = None, min(len(waits) + 1, _PAGE)
    while waits or broadcasts:
        addresses = {wait.address for wait in waits} | ({""} if broadcasts else set())
        # A broadcast is used up whether or not anything waits for it.
        names = None if broadcasts else {name for wait in waits for name in wait.events}
        page = queries.unused_events(addresses, names, last, size)
        yield from page
        if len(page) < size:
            return
        last, size = page[-1], min(size * 4, _PAGE)


def _receive(changes: UnitOfWork, run: Run, wait: Wait, event: Event) -> None:
    wait.result = {
        "name": event.name,
        "data": event.data,
        "error": event.error,
        "at": event.created_at,
    }
    changes.close(run, wait, Wait.Status.RECEIVED)
    changes.instruct(run)
    about = {"source": event.source, "id": event.sender_id}
    changes.log(run, HistoryEntry.Kind.EVENT_RECEIVED, wait.node, text=event.name, data=about)
