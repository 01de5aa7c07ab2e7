"""Removes uploaded files from their storage, which deleting a row does not."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from uuid import UUID

from workflows import conf
from workflows.authoring import uploads
from workflows.engine.core.locks import id_of
from workflows.models import Upload

_BATCH = 500
# Until then, the transaction that is to use a file may still be open.
_LEAST_AGE = timedelta(days=2)


def remove(ids: Iterable[UUID]) -> None:
    for key in ids:
        uploads.storage().delete(uploads.path_of(str(key)))


def unused(before: datetime) -> Iterator[UUID]:
    """The files that no run has, from the days that had ended by then."""
    if not conf.option("STORAGE"):
        return
    last_day = min(before.astimezone(UTC) - timedelta(days=1), datetime.now(UTC) - _LEAST_AGE)
    for day in sorted(_listed(uploads.FOLDER)[0]):
        with suppress(ValueError):  # it is no folder of ours
            if date.fromisoformat(day) <= last_day.date():
                yield from _unused_in(f"{uploads.FOLDER}/{day}")


def _unused_in(folder: str) -> Iterator[UUID]:
    ids = [key for key in map(id_of, _listed(folder)[1]) if key]
    for first in range(0, len(ids), _BATCH):
        some = ids[first : first + _BATCH]
        used = set(Upload.objects.filter(id__in=some).values_list("id", flat=True))
        yield from (key for key in some if key not in used)


def _listed(folder: str) -> tuple[list[str], list[str]]:
    try:
        return uploads.storage().listdir(folder)
    except FileNotFoundError:
        return [], []
