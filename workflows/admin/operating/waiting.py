"""What open waits are waiting for, in words."""

from collections import defaultdict
from collections.abc import Iterable
from uuid import UUID

from django.contrib.auth import get_user_model
from django.utils.translation import gettext as _

from workflows.approvals import naming, people
from workflows.models import Approver, Wait

_MOST_NAMES = 6


def explain(waits: Iterable[Wait]) -> dict[UUID, str]:
    """In two queries, however many there are."""
    waits = list(waits)
    named: dict[UUID, list[str]] = defaultdict(list)
    rows = Approver.objects.filter(wait__in=waits, role=Approver.Role.APPROVER)
    for wait_id, principal in rows.order_by("principal").values_list("wait_id", "principal"):
        named[wait_id].append(principal)
    shown = {each for principals in named.values() for each in principals[:_MOST_NAMES]}
    keys = [each.removeprefix("user:") for each in shown if each.startswith("user:")]
    users = get_user_model()._base_manager.filter(pk__in=keys)
    names = {people.key_of(user): people.name_of(user) for user in users}

    def name(principal: str) -> str:
        if principal.startswith("user:"):
            return names.get(principal) or _("a deleted user")
        return naming.label(principal)

    def words(wait: Wait) -> str:
        if wait.kind == Wait.Kind.TIMER:
            return _("its time")
        if wait.kind == Wait.Kind.EVENT:
            values = {"event": " / ".join(wait.events), "key": wait.key}
            keyed = _("the event %(event)s, with the key %(key)s")
            return (keyed if wait.key else _("the event %(event)s")) % values
        principals = named[wait.id]
        who = ", ".join(map(name, principals[:_MOST_NAMES])) or _("nobody")
        who += "…" if len(principals) > _MOST_NAMES else ""
        votes = {"who": who, "votes": wait.approvals, "quorum": wait.quorum}
        return who if wait.quorum == 1 else _("%(who)s (%(votes)s of %(quorum)s approved)") % votes

    return {wait.id: words(wait) for wait in waits}
