"""How much of a run a caller is shown.

Its requester and operators see it whole. An approver sees what they are asked about and all that
led up to it, but only the statuses of the rest: the payment that follows a yes, or another
department's branch, is none of their business.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from workflows.approvals import access
from workflows.engine import lookups
from workflows.exceptions import NotFound
from workflows.graph.values import scrub
from workflows.models import Run, Wait
from workflows.models.nodes import UNDO, node_of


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
        """The records, such as ``legal`` or ``review[2]``, of the requests put to this caller."""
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

    def sees(self, record: str) -> bool:
        if self.is_whole or record in self._asked:
            return True
        above, node = self.run.graph.is_upstream, node_of(record)
        return not record.endswith(UNDO) and any(above(node, of=each) for each in self._asked_nodes)


def find_run(user: Any, given: str, *, or_holder_of: str | None = None) -> Sight:
    """A run that is hidden from the caller is refused in the same words as one that is absent."""
    run = Run.objects.filter(id=key).first() if (key := lookups.id_of(given)) else None
    if run and _admits(sight := Sight(user, run), or_holder_of):
        return sight
    raise NotFound(_('There is no run "%s".') % scrub(given, 80))


def find_request(user: Any, given: str, *, or_holder_of: str | None = None) -> tuple[Sight, Wait]:
    requests = Wait.objects.approvals().select_related("run")
    wait = requests.filter(id=key).first() if (key := lookups.id_of(given)) else None
    if wait and _admits(sight := Sight(user, wait.run), or_holder_of):
        return sight, wait
    raise lookups.no_such_request(given)


def _admits(sight: Sight, permission: str | None) -> bool:
    return bool(permission and access.holds(sight.user, permission)) or sight.sees_run
