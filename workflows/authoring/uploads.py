"""Files that people give to a run. Their content is kept in ``WORKFLOWS["STORAGE"]``.

A file is written before the transaction that uses it commits. If that never does, the file has no
row, and ``purge`` finds it by the day in its path.
"""

import hashlib
import re
import uuid
from datetime import UTC, date, datetime
from typing import IO, Any

from django.core.exceptions import ImproperlyConfigured
from django.core.files import File
from django.core.files.storage import Storage, storages
from django.utils.functional import cached_property

from workflows import conf
from workflows.db.batch import Batch
from workflows.graph.references import StoredFile
from workflows.graph.values import files_in, scrub
from workflows.models import Upload

FOLDER = "workflows"
NO_STORAGE = 'a file field needs WORKFLOWS["STORAGE"]. Set it to the name of a private storage.'

_LONGEST_NAME = 200
# Controls, line breaks, and the overrides that can make "fdp.exe" read as "exe.pdf".
_HIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_DAY_DIGITS = 6  # the first of an id, in hexadecimal


class HandlerFile(File):  # type: ignore[type-arg]
    """A file as a handler is given it. It is opened when it is first read."""

    def __init__(self, stored: StoredFile) -> None:
        self.stored = stored
        self.name = stored.name
        self.size = stored.size
        self.sha256 = stored.sha256

    @cached_property
    def file(self) -> IO[bytes]:  # type: ignore[override]
        return storage().open(path_of(self.stored.id))

    def open(self, *args: Any, **kwargs: Any) -> "HandlerFile":
        self.close()
        return self

    def close(self) -> None:
        if "file" in vars(self):
            vars(self).pop("file").close()

    def __deepcopy__(self, memo: Any) -> "HandlerFile":
        return HandlerFile(self.stored)


class Uploads:
    """The files of one command. A run that has yet to start has no ``root_id``."""

    def __init__(self, root_id: uuid.UUID | None = None) -> None:
        self.root_id = root_id
        self._new: dict[int, tuple[StoredFile, Any]] = {}  # by the id() of what was given
        self._written: set[str] = set()

    def take(self, given: "File[Any]") -> StoredFile:
        """Note an upload. Nothing is written yet."""
        if id(given) not in self._new:
            content = hashlib.sha256()
            for chunk in given.chunks():
                content.update(chunk.encode() if isinstance(chunk, str) else chunk)
            stored = StoredFile(_new_id(), name_of(given), given.size, content.hexdigest())
            self._new[id(given)] = stored, given
        return self._new[id(given)][0]

    def find(self, file_id: object) -> StoredFile | None:
        """A file that the run already has."""
        try:
            key = uuid.UUID(str(file_id))
        except ValueError:
            return None
        found = Upload.objects.filter(id=key, root=self.root_id).first() if self.root_id else None
        return found.file if found else None

    def write(self) -> None:
        """A storage may be slow, so a command calls this before it takes its lock."""
        for stored, given in self._new.values():
            if stored.id not in self._written:
                # Wrapped, so that a storage copies a temporary file instead of moving it.
                storage().save(path_of(stored.id), File(given, stored.name))
                self._written.add(stored.id)

    def keep(self, batch: Batch, root_id: uuid.UUID, values: Any) -> None:
        """Give the family those of the new files that are among these values."""
        if self._new:
            self.write()
            used = {each.id for each in files_in(values)}
            for stored, _given in self._new.values():
                if stored.id in used:
                    batch.add(Upload, id=uuid.UUID(stored.id), root_id=root_id, file=stored)


def name_of(given: "File[Any]") -> str:
    """Without any folder, written with either kind of slash."""
    name = re.split(r"[/\\]", str(given.name or ""))[-1]
    return scrub(_HIDDEN.sub("", name), _LONGEST_NAME)


def storage() -> Storage:
    if not conf.option("STORAGE"):
        raise ImproperlyConfigured(NO_STORAGE.capitalize())
    return storages[conf.option("STORAGE")]


def path_of(file_id: str) -> str:
    return f"{FOLDER}/{date.fromordinal(int(file_id[:_DAY_DIGITS], 16))}/{file_id}"


def _new_id() -> str:
    day = datetime.now(UTC).toordinal()
    return str(uuid.UUID(f"{day:0{_DAY_DIGITS}x}{uuid.uuid4().hex[_DAY_DIGITS:]}"))
