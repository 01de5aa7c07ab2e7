"""Whom ``distinct_from`` bars from a request that is about to open."""

from collections.abc import Iterator
from uuid import UUID

from django.db.models import Q

from workflows.engine.core.state import RunState
from workflows.graph.schema import Asking
from workflows.graph.statuses import Status
from workflows.models import Approver, Decision, NodeRecord, Wait
from workflows.models.approvals import Role, Verdict
from workflows.people.principals import Kind, Principal


def earlier_people(state: RunState, record: NodeRecord, node: Asking) -> Iterator[Principal]:
    """Whoever said yes in a standing request of those nodes, or ever completed such a task."""
    if not node.distinct_from:
        return
    standing, nodes = set(), Q()
    for whole in map(state.record, node.distinct_from):
        if whole.name == record.node:
            standing |= {each.name for each in state.items_of(whole) if _has_votes(state, each)}
        elif whole.status not in (Status.SKIPPED, Status.WAIVED):
            standing |= {whole.name, *whole.item_names}
        nodes |= Q(node=whole.name) | Q(node__startswith=f"{whole.name}[")
    if not standing and node.distinct_from == [record.node]:
        return
    waits = Wait.objects.filter(nodes, run_id=state.run.id)
    requests = {wait.id for name, wait in waits.latest_by_node().items() if name in standing}
    votes = Decision.objects.filter(
        wait__in=waits, verdict__in=(Verdict.APPROVED, Verdict.COMPLETED)
    )
    for request, verdict, actor, voter in votes.values_list("wait_id", "verdict", "actor", "voter"):
        if request in requests or verdict == Verdict.COMPLETED:
            yield from (Principal(actor), Principal(voter))
            if Principal(actor).kind == Kind.ADDRESS:
                yield from _accounts_that_voted_by_link(request)


def _has_votes(state: RunState, fellow: NodeRecord) -> bool:
    """That count: those of a request that it had before a rewind do not."""
    wait = state.waits.get(fellow.wait_id) if fellow.wait_id else None
    return bool(wait.approvals or wait.added) if wait else fellow.status == Status.SUCCESS


def _accounts_that_voted_by_link(wait_id: UUID) -> Iterator[Principal]:
    rows = Approver.objects.filter(wait=wait_id, role=Role.VOTED)
    for principal in map(Principal, rows.values_list("principal", flat=True)):
        if principal.kind == Kind.ACCOUNT:
            yield principal
