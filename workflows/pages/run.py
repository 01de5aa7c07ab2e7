"""A run as its requester follows it: where it stands, why it came back, and resubmitting it."""

from typing import Any

from django.http import QueryDict

from workflows.engine.commands.runs import resubmit
from workflows.models.history import HistoryKind
from workflows.pages.forms import DeclaredForm
from workflows.reading import actions, history, runs
from workflows.reading.visibility import Sight
from workflows.reading.waits import wait_view

_MOST_WAITS = 20


class RunPage:
    def __init__(self, sight: Sight, posted: QueryDict | None, files: Any) -> None:
        self.sight = sight
        self.may_resubmit = actions.on_run(sight).resubmit
        self.form = DeclaredForm(sight.values.graph.header.input, sight.values.input, posted, files)

    def resubmit(self) -> None:
        """Raises ``WorkflowError``."""
        input = self.form.require_valid() if self.may_resubmit else None
        resubmit(self.sight.run, user=self.sight.viewer.user, input=input)

    def context(self) -> dict[str, Any]:
        sight, run = self.sight, runs.summary(self.sight)
        values = sight.values.labelled
        if self.may_resubmit:  # the input, which comes last, is in the form
            values = values[: len(sight.values.subject.values or ())]
        waits = sight.run.waits.open().order_by("opened_at", "node")[:_MOST_WAITS]
        shown_above = (HistoryKind.SENT_BACK, run.round) if run.sent_back else None
        return {
            "title": run.title,
            "run": run,
            "subject_name": sight.values.subject_name,
            "sent_back": runs.feedback(sight),
            "stalled_children": runs.stalled_children(sight),
            "values": values,
            "edits": runs.unsubmitted_edits(sight) if self.may_resubmit else [],
            "may_resubmit": self.may_resubmit,
            "form": self.form,
            "waits": [wait_view(sight, wait) for wait in waits],
            "activity": [
                said for said in history.activity(sight) if (said.kind, said.round) != shown_above
            ],
        }
