"""Deletes old ended runs and spent events, in short transactions. Nothing calls it by itself.

A run and its descendants are a *family*, and go together or not at all.
"""

from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from datetime import datetime
from functools import partial
from itertools import islice
from operator import add, attrgetter
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import SET_NULL, ForeignObjectRel, Q, QuerySet

from workflows import clock
from workflows.db.transactions import atomically
from workflows.maintenance import files
from workflows.models import Delivery, Event, HistoryEntry, Run, RunMessage, Upload
from workflows.notifications import endpoints

_BATCH = 250


@dataclass(frozen=True)
class Tally:
    runs: int = 0
    history: int = 0
    events: int = 0
    files: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(add, astuple(self), astuple(other)))


def survey(before: datetime, workflow: str | None = None) -> Iterator[Tally]:
    """What ``purge`` would delete now, batch by batch."""
    for roots in _roots(before, workflow):
        for runs in _chunks(_families(roots, before, Run.objects.all())):
            history = HistoryEntry.objects.filter(run__in=runs).count()
            yield Tally(len(runs), history, files=Upload.objects.filter(root__in=runs).count())
    if workflow is None:
        yield Tally(events=_spent_events(before).count(), files=len([*files.unused(before)]))


def purge(before: datetime, workflow: str | None = None) -> Iterator[Tally]:
    """Delete the families that had wholly ended by ``before``, and tell of each batch.

    With a ``workflow``, only families that began with it, and no events or unused files.
    """
    for roots in _roots(before, workflow):
        yield atomically(partial(_delete_families, roots, before))
    if workflow is None:
        rest = spent = _spent_events(before).order_by("id").values_list("id", flat=True)
        while ids := list(rest[:_BATCH]):
            yield atomically(partial(_delete_events, ids))
            rest = spent.filter(id__gt=ids[-1])
        for unused in _chunks(files.unused(before)):
            files.remove(unused)
            yield Tally(files=len(unused))


def _delete_families(roots: list[UUID], before: datetime) -> Tally:
    # Under these locks `retry` cannot reopen a run. One that it holds is left for the next purge.
    locking = Run.objects.select_for_update(skip_locked=True)
    tally = Tally()
    for runs in _chunks(_families(roots, before, locking)):
        uploads = list(Upload.objects.filter(root__in=runs).values_list("id", flat=True))
        counts = Run.objects.filter(id__in=runs).only("id").delete()[1]
        transaction.on_commit(partial(files.remove, uploads))
        tally += Tally(len(runs), counts.get(HistoryEntry._meta.label, 0), files=len(uploads))
    return tally


def _delete_events(ids: list[int]) -> Tally:
    return Tally(events=Event.objects.filter(id__in=ids).delete()[0])


def _roots(before: datetime, workflow: str | None) -> Iterator[list[UUID]]:
    # The name is compared here: given it, a database would use its index and sort for every page.
    for page in _pages(Run.objects.filter(parent=None, created_at__lt=before, ended_at__lt=before)):
        yield [key for key, name in page if workflow in (None, name)]


def _families(roots: list[UUID], before: datetime, runs: QuerySet[Run]) -> list[UUID]:
    """The members of those families of which every member may go."""
    root_of = {key: key for key in roots}
    children = Run.objects.filter(root__in=roots).values_list("id", "root_id")
    root_of |= {child: root for child, root in children if root}
    kept = set()
    for ids in _chunks(root_of):  # the roots come first, so they are locked first
        ended = runs.filter(id__in=ids, ended_at__lt=before).values_list("id", flat=True)
        free = set(ended) - _in_use(ids) - _still_telling(ids) - _replacing(ids)
        kept |= {root_of[key] for key in ids if key not in free}
    return [key for key, root in root_of.items() if root not in kept]


def _replacing(ids: list[UUID]) -> set[UUID]:
    """The runs that keep an earlier one, which has to stay, from being retried."""
    same = ("workflow", "subject_type", "subject_id")
    later = list(
        Run.objects.filter(id__in=ids, subject_type__isnull=False).only(*same, "created_at")
    )
    if not later:
        return set()
    broken = Run.objects.filter(
        subject_id__in={run.subject_id for run in later}, status__in=("failed", "timed_out")
    )
    earlier = broken.only(*same, "created_at").in_bulk()
    staying = [earlier[key] for key in _in_use(list(earlier)) | _still_telling(list(earlier))]
    about = attrgetter(*same)
    return {
        run.id
        for run in later
        if any(about(each) == about(run) and each.created_at <= run.created_at for each in staying)
    }


def _in_use(ids: list[UUID]) -> set[UUID]:
    """The runs to which the host's rows refer, so that deleting them would take or break those."""
    found: set[UUID] = set()
    for link in Run._meta.get_fields(include_hidden=True):
        if isinstance(link, ForeignObjectRel) and not link.many_to_many:
            model: Any = link.related_model
            if model._meta.app_label != Run._meta.app_label and link.on_delete is not SET_NULL:
                rows = model._base_manager.filter(**{f"{link.field.name}__in": ids})
                found.update(rows.values_list(link.field.attname, flat=True))
    return found


def _still_telling(ids: list[UUID]) -> set[UUID]:
    """The runs with a mail or webhook call still to be made, to somewhere that still exists."""
    known = endpoints.destinations()
    pending = Delivery.objects.filter(run__in=ids, status=Delivery.Status.PENDING)
    return {key for key, to in pending.values_list("run_id", "destination") if to in known}


def _spent_events(before: datetime) -> QuerySet[Event]:
    used, expired = Q(used_at__isnull=False), Q(expires_at__lt=clock.now())
    unmatched = Q(address__in=RunMessage.objects.exclude(address=None).values("address"))
    # An event's row is what makes its id a duplicate, so one with an id stays until it expires.
    spent = (used & (expired | Q(sender_id=None))) | (expired & ~unmatched)
    return Event.objects.filter(spent, created_at__lt=before)


def _pages(runs: QuerySet[Run]) -> Iterator[list[tuple[UUID, str]]]:
    """Oldest first, so that what one batch deletes lies together on disk."""
    rest = rows = runs.order_by("created_at", "id").values_list("id", "workflow", "created_at")
    while page := list(rest[:_BATCH]):
        yield [(key, name) for key, name, _at in page]
        key, _name, at = page[-1]
        rest = rows.filter(created_at__gte=at).exclude(created_at=at, id__lte=key)


def _chunks(ids: Iterable[UUID]) -> Iterator[list[UUID]]:
    rest = iter(ids)
    while chunk := list(islice(rest, _BATCH)):
        yield chunk
