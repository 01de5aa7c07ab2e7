"""How much of a run a user is shown, on every page and over REST.

Its requester and operators see it whole. An approver sees what they are asked about and all that
led up to it, but only the statuses of the rest: the payment that follows a yes, or another
department's branch, is none of their business.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import Q
from django.utils.translation import gettext as _

from workflows.approvals import access
from workflows.authoring.fields import label_of
from workflows.models import HistoryEntry, NodeRecord, Run, Wait
from workflows.models.history import HistoryKind
from workflows.models.nodes import UNDO, node_of
from workflows.models.runs import Stage

_MOST_CHILDREN = 5

# These quote a step's error, or are an operator's note about one.
_TECHNICAL = {
    HistoryKind.BLOCKED,
    HistoryKind.ATTEMPT_FAILED,
    HistoryKind.NODE_FAILED,
    HistoryKind.RETRIED,
    HistoryKind.STEP_IN_DOUBT,
}


@dataclass
class Sight:
    user: Any
    run: Run

    @cached_property
    def is_operator(self) -> bool:
        return access.holds(self.user, "view_run")

    @cached_property
    def is_whole(self) -> bool:
        return self.is_operator or access.is_requester(self.user, self.run)

    @cached_property
    def _asked(self) -> set[str]:
        """The records, such as ``legal`` or ``review[2]``, of the requests put to this user."""
        waits = access.waits_involving(self.user, self.run)
        return set(waits.values_list("node", flat=True))

    @cached_property
    def _asked_nodes(self) -> set[str]:
        return set(map(node_of, self._asked))

    @property
    def sees_run(self) -> bool:
        return self.is_whole or bool(self._asked)

    @property
    def reason(self) -> str | None:
        """Why the run is blocked. The full reason can quote a step's error."""
        if self.run.reason and not self.is_whole:
            return _("This run needs an operator.")
        return self.run.reason

    @property
    def feedback(self) -> dict[str, str]:
        """While the run waits to be resubmitted: ``by`` whom it was sent back, and why."""
        if self.run.stage != Stage.SENT_BACK:
            return {}
        if self.is_whole or self.sees(
            self.run.history.filter(kind=HistoryKind.SENT_BACK).latest("id").node
        ):
            return dict(self.run.next_round)
        return {"by": self.run.next_round["by"]}

    @property
    def stalled_children(self) -> list[Run]:
        """The first few child runs that are blocked or sent back; of a root, at any depth."""
        run = self.run
        if run.has_ended or not (run.graph.children and self.is_whole):
            return []
        family = Run.objects.filter(root_id=run.root_id or run.id)
        children = family.filter(parent=run) if run.root_id else family
        stalled = children.filter(Q(status=Run.Status.BLOCKED) | Q(stage=Stage.SENT_BACK))
        return list(stalled.order_by("created_at")[:_MOST_CHILDREN])

    @property
    def may_comment(self) -> bool:
        return self.is_requester_or("comment_run") or bool(self._asked)

    def is_requester_or(self, permission: str) -> bool:
        return access.is_requester(self.user, self.run) or access.holds(self.user, permission)

    def sees(self, record: str) -> bool:
        if self.is_whole or record in self._asked:
            return True
        above, node = self.run.graph.is_upstream, node_of(record)
        return not record.endswith(UNDO) and any(above(node, of=each) for each in self._asked_nodes)

    def title_of(self, wait: Wait) -> str:
        return wait.title if self.sees(wait.node) else label_of(wait.node)

    def withhold(self, entry: HistoryEntry) -> bool:
        """Blank the entry's details, and say so, if they are hidden. Never save it."""
        hidden = not self.is_whole and (
            entry.kind in _TECHNICAL or bool(entry.node and not self.sees(entry.node))
        )
        if hidden:
            entry.text = entry.data = None
        return hidden

    def withhold_record(self, record: NodeRecord) -> NodeRecord:
        """Blank whatever of the record is hidden. Never save it."""
        if not self.is_operator:
            record.traceback = None
        if not self.is_whole:
            record.error = record.state = None
        if not self.sees(record.name):
            record.result = None
        return record
