"""Opens a file for somebody who may see it: that is, who is shown a value which holds it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple

from django.db.models import Q
from django.utils.translation import gettext as _

from workflows.authoring import subjects, uploads
from workflows.db.tables import table
from workflows.engine.core import locks
from workflows.exceptions import NotFound
from workflows.graph.references import StoredFile
from workflows.graph.values import files_in
from workflows.models import Decision, NodeRecord, Run, Upload, Wait
from workflows.reading.display import Snapshot
from workflows.reading.requests import Question
from workflows.reading.visibility import Sight, Viewer


class Download(NamedTuple):
    name: str
    content: IO[bytes]


def upload(viewer: Viewer, file_id: Any) -> Download:
    """Raises ``NotFound``, in the same way for a file that is hidden."""
    key = locks.id_of(file_id)
    found = Upload.objects.select_related("root").filter(id=key).first() if key else None
    if found is None:
        raise _missing()
    if Sight(viewer, found.root).is_whole:
        return _open(found.file)
    family = viewer.runs().filter(Q(id=found.root_id) | Q(root=found.root_id))
    return _among((value for run in family for value in _shown(Sight(viewer, run))), found.id)


def upload_in(question: Question, file_id: Any) -> Download:
    """For the holder of a link, who is shown nothing but the question."""
    return _among([question.values.input, question.item, question.initial], file_id)


def subject_file(sight: Sight, field: str, values_number: int | None = None) -> Download:
    """By default, as in the latest values that they have been shown."""
    numbers = {wait.values_number for wait in sight.asked}
    if values_number is None:
        return subject_file_in(sight.values, field)
    if not (values_number in numbers or (sight.is_whole and values_number >= 1)):
        raise _missing()
    return subject_file_in(Snapshot.of(sight.run, values_number), field)


def subject_file_in(values: Snapshot, field: str) -> Download:
    """Only while the subject still has the file that these values show."""
    declared = values.graph.header.subject
    if declared is None or field not in values.subject.files:
        raise _missing()
    instance = subjects.load(declared, values.subject_id)
    if field not in values.subject.changed_fields(
        subjects.copy_of(declared, instance, values.subject)
    ):
        file = getattr(instance, field)
        with suppress(FileNotFoundError):
            return Download(PurePosixPath(file.name).name, file.storage.open(file.name))
    raise NotFound(_("This file has been replaced or removed since it was shown."), code="replaced")


def _shown(sight: Sight) -> Iterator[Any]:
    """All the values of one run that an approver may see."""
    run: Run = sight.run
    last = max((wait.values_number for wait in sight.asked), default=0)
    yield from (Snapshot.of(run, number).input for number in range(1, last + 1))
    waits = [wait for wait in table(Wait).having("run_id", [run.id]) if sight.sees_wait(wait)]
    yield from ([wait.item, wait.initial] for wait in waits)
    yield from (each.data for each in table(Decision).having("wait_id", [w.id for w in waits]))
    records = table(NodeRecord).having("run_id", [run.id])
    yield from (record.result for record in records if sight.sees_result(record))


def _among(values: Iterable[Any], file_id: Any) -> Download:
    for value in values:
        for file in files_in(value):
            if file.id == str(file_id):
                return _open(file)
    raise _missing()


def _open(file: StoredFile) -> Download:
    try:
        return Download(file.name, uploads.storage().open(uploads.path_of(file.id)))
    except FileNotFoundError:
        raise _missing() from None


def _missing() -> NotFound:
    return NotFound(_("There is no such file."))
