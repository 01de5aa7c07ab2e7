"""A run as its requester follows it: where it stands, why it came back, and resubmitting it."""

from typing import Any

from django.http import QueryDict

from workflows.approvals.sight import Sight
from workflows.authoring import subjects
from workflows.engine.commands import runs
from workflows.engine.core import due
from workflows.engine.core.scope import copy_in
from workflows.models import HistoryEntry, Run
from workflows.models.runs import Stage
from workflows.pages.activity import activity
from workflows.pages.forms import DeclaredForm
from workflows.reading import display


class RunPage:
    def __init__(self, sight: Sight, posted: QueryDict | None) -> None:
        self.sight, self.run = sight, sight.run
        self.sent_back = self.run.stage == Stage.SENT_BACK
        self.may_resubmit = self.sent_back and sight.is_requester_or("resubmit_run")
        self.form = DeclaredForm(self.run.graph.header.input, self.run.input, posted)

    def resubmit(self) -> None:
        """Raises ``WorkflowError``."""
        input = self.form.require_valid() if self.may_resubmit else None
        runs.resubmit(self.run, user=self.sight.user, input=input)

    def context(self) -> dict[str, Any]:
        run, values = self.run, display.values_of(self.run)
        waits = run.waits.open().order_by("opened_at", "node")[:20]
        if self.may_resubmit:  # the input, which comes last, is in the form
            values = values[: len(run.subject_values or ())]
        return {
            "title": run.title,
            "run": run,
            "sent_back": self.sight.feedback,
            "stalled_children": self.sight.stalled_children,
            "renewing": run.stage in (Stage.RENEWING, Stage.UNDOING),
            "no_worker": due.missing_worker(run),
            "values": values,
            "edits": self._edits() if self.may_resubmit else [],
            "may_resubmit": self.may_resubmit,
            "form": self.form,
            "waits": [(wait, self.sight.title_of(wait)) for wait in waits],
            "activity": [
                told
                for told in activity(self.sight)
                if not (self.sent_back and _is_shown_above(told["entry"], run))
            ],
        }

    def _edits(self) -> list[display.Change]:
        """What has been changed on the subject itself, and will go into the next round."""
        run, declared = self.run, self.run.graph.header.subject
        if declared is None:
            return []
        copy = copy_in(run)
        now = subjects.current(declared, run.subject_id, copy)
        return display.changes_of(run, subjects.differences("subject", copy, now))


def _is_shown_above(entry: HistoryEntry, run: Run) -> bool:
    return entry.kind == HistoryEntry.Kind.SENT_BACK and entry.round == run.round
