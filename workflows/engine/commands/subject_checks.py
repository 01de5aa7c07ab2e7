"""Before a vote, or a result set by hand: whether the subject is still as the run has it.

Reading it runs the host's properties, which may be slow, so it is done while no run is locked.
"""

import logging
import threading
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID

from django.db import Error, InterfaceError, OperationalError, connections
from django.utils.translation import gettext as _

from workflows.authoring import subjects
from workflows.authoring.subjects import Copy, copy_in
from workflows.db import statements
from workflows.db.transactions import atomically, shielded
from workflows.engine.core.instructions import CompareSubject
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.exceptions import Conflict
from workflows.models import Run

logger = logging.getLogger("workflows.worker")

_THREAD = "workflows-message"
# Roots that a refusal has asked a worker to look at, in a transaction that may be rolled back.
_unconfirmed: deque[UUID] = deque(maxlen=10_000)


def read(root: Run) -> Copy | None:
    """The subject's values now. ``None`` if they cannot be read: a worker will say why."""
    declared = root.graph.header.subject
    if declared is None:
        return copy_in(root)
    try:
        with shielded():
            return subjects.current(declared, root.subject_id, copy_in(root))
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        return None


def refusal(root: Run, reading: Copy | None) -> Conflict | None:
    if reading is not None and reading.matches(copy_in(root)):
        return None
    message = _("What this request is about has changed, so it cannot be decided as it stands.")
    return Conflict(message, code="subject_changed")


def have_compared(changes: UnitOfWork, root_ids: Collection[UUID]) -> None:
    """After such refusals: have a worker follow the changes up.

    The ``Conflict`` is likely to roll the caller's transaction back, and our messages with it. So
    they are written again, on a connection of their own.
    """
    _notify(changes, root_ids)
    database = statements.database()
    if root_ids and len(database.atomic_blocks) > 1:  # one of them is ours
        _unconfirmed.extend(root_ids)
        if not _is_private(database):
            threading.Thread(target=_write_apart, name=_THREAD).start()


def look_again(root: Run) -> None:
    """Have a worker compare the subject, for somebody who has been told that it has changed."""
    changes = UnitOfWork()
    _notify(changes, [root.id])
    atomically(changes.commit)


def write_unconfirmed() -> None:
    """For ``drain``, since no other connection can see into a test's transaction."""
    for thread in threading.enumerate():
        if thread.name == _THREAD:
            thread.join()
    _write_unconfirmed()


def _is_private(database: Any) -> bool:
    is_test_case = getattr(database.atomic_blocks[0], "_from_testcase", False)
    return bool(is_test_case or (database.vendor == "sqlite" and database.is_in_memory_db()))


def _write_apart() -> None:
    try:
        _write_unconfirmed()
    except Error as error:  # the next vote, or the next step, will notice the change again
        logger.warning("Could not ask for a subject to be compared: %s", error)
    finally:
        connections.close_all()


def _write_unconfirmed() -> None:
    root_ids = set()
    with suppress(IndexError):  # asked, not tested first, because another thread may be asking too
        while True:
            root_ids.add(_unconfirmed.pop())
    if root_ids:
        changes = UnitOfWork()
        _notify(changes, root_ids)
        atomically(partial(changes.write, wake=True))


def _notify(changes: UnitOfWork, root_ids: Collection[UUID]) -> None:
    for root_id in root_ids:
        changes.notify(root_id, CompareSubject())
