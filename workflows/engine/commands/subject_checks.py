"""Before a vote, or a result set by hand: whether the subject is still as the run has it.

Reading it runs the host's properties, which may be slow, so it is done while no run is locked.
"""

import logging
import threading
from collections import deque
from contextlib import suppress
from functools import partial
from uuid import UUID

from django.db import Error, InterfaceError, OperationalError, connections
from django.utils.translation import gettext as _

from workflows.authoring import subjects
from workflows.authoring.subjects import Copy
from workflows.engine.core.instructions import CompareSubject
from workflows.engine.core.scope import copy_in
from workflows.engine.core.transactions import atomically, shielded
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.exceptions import Conflict
from workflows.models import Run, sql

logger = logging.getLogger("workflows.worker")

# Roots that a refusal has asked a worker to look at, in a transaction that may be rolled back.
_unconfirmed: deque[UUID] = deque()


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


def have_compared(changes: UnitOfWork, root: Run) -> None:
    """After such a refusal: have a worker follow the change up.

    The ``Conflict`` is likely to roll the caller's transaction back, and our notice with it. So
    the notice is written again, on a connection of its own.
    """
    changes.notify(root.id, CompareSubject())
    blocks = sql.database().atomic_blocks
    if len(blocks) > 1:  # one of them is ours
        _unconfirmed.append(root.id)
        # No other connection can see into a test's transaction. There, `drain` writes it.
        if not getattr(blocks[0], "_from_testcase", False):
            threading.Thread(target=partial(_write_apart, root.id)).start()


def repeat_notices() -> None:
    """For ``drain``, which must not race with the threads that do this otherwise."""
    while _unconfirmed:
        _write(_unconfirmed.pop())


def _write_apart(root_id: UUID) -> None:
    try:
        _write(root_id)
    except Error as error:  # the next vote, or the next step, will notice the change again
        logger.warning("run=%s: could not ask for its subject to be compared: %s", root_id, error)
    finally:
        with suppress(ValueError):
            _unconfirmed.remove(root_id)
        connections.close_all()


def _write(root_id: UUID) -> None:
    changes = UnitOfWork()
    changes.notify(root_id, CompareSubject())
    atomically(partial(changes.write, wake=True))
