"""The subject during one call: that it is what was approved, and who has changed it since."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Self

from django.db import DEFAULT_DB_ALIAS, InterfaceError, OperationalError, connections
from django.db.models import Model

from workflows.authoring import subjects
from workflows.authoring.subjects import Copy, copy_in
from workflows.db import lending
from workflows.db.transactions import shielded
from workflows.engine.core import gate
from workflows.engine.core.state import RunState
from workflows.engine.planning.attempts import CallReport
from workflows.graph.schema import Subject
from workflows.models import NodeRecord
from workflows.models.nodes import ON_END
from workflows.models.runs import Stage


class SubjectChanged(BaseException):
    """Ends a call before it can act on values that nobody approved. Not for handlers to catch."""


class SubjectSpoiled(BaseException):
    """Rolls back an approved step, which may have read what somebody else wrote meanwhile."""


@dataclass(kw_only=True)
class SubjectGuard:
    declared: Subject
    subject_id: str
    copy: Copy
    is_gated: bool  # the handler acts on the strength of a yes
    must_match: bool  # it may see the subject only as the copy has it
    may_edit: bool  # the copy follows its edits
    locks_first: bool  # before an atomic call, and not only if the handler reads the subject
    locks: bool = False
    _loaded: tuple[Model | None] | None = None
    _matched: bool = False
    _same: Copy | None = None  # the last reading that matched the copy

    @classmethod
    def for_call(cls, state: RunState, record: NodeRecord) -> Self | None:
        root = state.family.root.run
        if root.subject_type is None or (declared := root.graph.header.subject) is None:
            return None
        is_gated = gate.is_gated(state, record)
        # What such a step returns is shown to approvers as being about the copy.
        informs = record.is_of_a_node and root.stage == Stage.FORWARD
        return cls(
            declared=declared,
            subject_id=root.subject_id,
            copy=copy_in(root),
            is_gated=is_gated,
            must_match=is_gated or (informs and not gate.subject_trouble(state.family)),
            # After a bad outcome, on_end must not change what a retry would pay.
            may_edit=is_gated or record.name != ON_END,
            # A call that a neighbour's edit has spoiled must not be spoiled again and again.
            locks_first=is_gated or bool(record.deaths),
        )

    @property
    def values(self) -> dict[str, Any] | None:
        """What was approved, with users and files under the names that they have now."""
        return (self._same or self.copy).values

    def compare_unlocked(self) -> None:
        """Before an atomic call that may never need the lock. Raises ``SubjectChanged``."""
        self.locks = False
        if self.must_match and not self.locks_first and not self._matches(self._load()):
            raise SubjectChanged

    def before_call(self, *, atomic: bool) -> None:
        """Raises ``SubjectChanged``."""
        self.locks = atomic
        self._loaded = None
        self._matched = False
        if self.must_match and (self.locks_first or not atomic):
            self.instance()

    def instance(self) -> Model | None:
        """The object, whose row an atomic handler then holds. Raises ``SubjectChanged``."""
        if self._loaded is None:
            instance = self._load()
            if self.must_match:
                self._matched = self._matches(instance)
            elif self.locks and self.may_edit:
                # The handler runs all the same, so its transaction must stay whole.
                with suppress(Exception), shielded():
                    self._matched = self._compare(instance)
            if self.must_match and not self._matched:
                raise SubjectChanged
            self._loaded = (instance,)
        return self._loaded[0]

    def read(self) -> Copy:
        return subjects.current(self.declared, self.subject_id, self.copy)

    def add_edit(self, report: CallReport, *, others_can_write: bool) -> None:
        """At the end of an atomic call: report a change to the subject, and whose it is.

        The row's lock does not cover related rows or files, so a difference may be somebody
        else's. Raises ``SubjectSpoiled``.
        """
        if not self._matched:
            return
        now = self.read()
        if now.matches(self.copy):
            return
        if not self._is_somebody_elses(now, others_can_write=others_can_write):
            report["edit"] = {"before": vars(self.copy), "after": vars(now)}
        elif self.is_gated:
            raise SubjectSpoiled
        else:
            report["subject_differs"] = True

    def _is_somebody_elses(self, now: Copy, *, others_can_write: bool) -> bool:
        # A file's content is in no transaction, so nothing tells who wrote over it.
        if self.copy.has_file_overwritten_in(now):
            return True
        if not others_can_write or connections[DEFAULT_DB_ALIAS].vendor == "sqlite":
            return False  # we are the only writer
        with _second_connection():
            return not self.read().matches(self.copy)

    def _load(self) -> Model | None:
        try:
            with lending.waiting() if self.locks else nullcontext():
                return subjects.load(self.declared, self.subject_id, lock=self.locks)
        except LookupError:  # its model has gone, which blocks the run
            if self.must_match:
                raise SubjectChanged from None
            raise

    def _compare(self, instance: Model | None) -> bool:
        reading = subjects.copy_of(self.declared, instance, self.copy)
        self._same = reading if reading.matches(self.copy) else None
        return self._same is not None

    def _matches(self, instance: Model | None) -> bool:
        """A property that raises is no fault of the step's. A comparison will report it."""
        try:
            return self._compare(instance)
        except (OperationalError, InterfaceError):
            raise
        except Exception:
            return False


@contextmanager
def _second_connection() -> Iterator[None]:
    """Within this, the host's queries see only what has been committed."""
    ours = connections[DEFAULT_DB_ALIAS]
    connections[DEFAULT_DB_ALIAS] = second = ours.copy()
    try:
        yield
    finally:
        connections[DEFAULT_DB_ALIAS] = ours
        second.close()
