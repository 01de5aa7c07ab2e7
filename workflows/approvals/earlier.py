"""What became of earlier requests: why one is asked again, and which approvals no longer count."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import QuerySet

from workflows.graph.statuses import Status
from workflows.models import NodeRecord, Run, Wait
from workflows.models.nodes import node_of


def others_in_round(run: Run, wait: Wait) -> QuerySet[Wait]:
    """The other requests that this one's node has made in the same round."""
    return run.waits.filter(node=wait.node, round=wait.round).exclude(id=wait.id)


def redone_before(run: Run, wait: Wait) -> list[NodeRecord]:
    """Of an open request that is asked again within its round: the nodes upstream that have given
    a result since it was last asked. Approvals are left out, as their votes are shown anyway."""
    if not wait.is_open:
        return []
    last = others_in_round(run, wait).order_by("opened_at").last()
    if last is None:
        return []
    graph = run.graph
    since = run.nodes.filter(ended_at__gt=last.opened_at, status=Status.SUCCESS)
    return [
        record
        for record in since.order_by("ended_at", "name")
        if record.is_of_a_node and not record.is_whole and record.node not in graph.approvals
        if graph.is_upstream(record.node, of=node_of(wait.node))
    ]


def follows_an_outer_change(run: Run, wait: Wait) -> bool:
    """Whether this is the first open request of a round that the run's parent began."""
    if not (run.parent_id and wait.is_open and wait.round > 1) or "by" in (run.feedback or {}):
        return False
    return not others_in_round(run, wait).exists()


def lapsed(run: Run, wait_ids: Collection[UUID]) -> set[UUID]:
    """Those of these requests in which a yes no longer counts."""
    if not wait_ids:
        return set()
    names = set(run.waits.filter(id__in=wait_ids).values_list("node", flat=True))
    waits = run.waits.filter(node__in=names).order_by("revision", "opened_at")
    latest = {wait.node: wait for wait in waits}
    records = {
        each.name: each for each in run.nodes.filter(name__in={*names, *map(node_of, names)})
    }

    def stands(wait: Wait) -> bool:
        record, whole = records[wait.node], records[node_of(wait.node)]
        if whole.is_undecided or whole.status in (Status.SKIPPED, Status.WAIVED):
            return False
        if wait.status == Wait.Status.APPROVED:
            return bool(record.status == Status.SUCCESS or record.wait_id == wait.id)
        return wait.status not in (Wait.Status.WITHDRAWN, Wait.Status.SENT_BACK)

    return set(wait_ids) - {wait.id for wait in latest.values() if stands(wait)}
