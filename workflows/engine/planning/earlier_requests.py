"""What a request that is asked again takes over from its node's earlier ones."""

from typing import Any

from django.db.models import Q

from workflows.engine.core.state import RunState
from workflows.graph.values import same
from workflows.models import NodeRecord, Wait
from workflows.models.nodes import node_of
from workflows.models.waits import WaitQuerySet
from workflows.people.persons import Person


def last_answers(state: RunState, task: NodeRecord, asked: list[Person]) -> dict[str, Any]:
    """Only if whoever gave them is asked again. They are no business of an outsider's."""
    if not task.generation:  # it has not been done before
        return {}
    done = _waits_of(task).filter(status=Wait.Status.COMPLETED).last()
    if done is None or not same(done.item, state.item(task)):
        return {}
    is_asked = done.decisions.get().voter in {person.key for person in asked}
    return done.result["data"] if is_asked else {}


def added_before(state: RunState, record: NodeRecord) -> dict[str, str]:
    """By key, the names of those whose yes an earlier request needed too."""
    last = state.changes.last_wait(record) or _waits_of(record).last()
    earlier = [last] if record.index is None else _about_item(state, record, last)
    if _has_taken_a_new_place(state):
        fellows = Q(run__parent=state.run.parent_id, run__workflow=state.run.workflow)
        earlier += _with_additions(state, fellows, record.node)
    additions = (wait.added for wait in earlier if wait and wait.added)
    return {key: entry["name"] for added in additions for key, entry in added.items()}


def _about_item(state: RunState, record: NodeRecord, last: Wait | None) -> list[Wait | None]:
    """An item may have moved. If one has been edited too, it could be any of those that are new."""
    item, items = state.item(record), state.records[record.node].items
    if last and same(last.item, item):
        return [last]
    waits = _with_additions(state, Q(run=state.run.id), record.node)
    equal: list[Wait | None] = [wait for wait in waits if same(wait.item, item)]
    return equal or [wait for wait in waits if not any(same(wait.item, each) for each in items)]


def _has_taken_a_new_place(state: RunState) -> bool:
    """Whether this is an item's child run, whose item may have had another run before."""
    if not (state.parent and state.link.index is not None):
        return False
    is_new = state.run.round == 1 and state.parent.run.round > 1
    return is_new or bool((state.run.feedback or {}).get("changes"))


def _with_additions(state: RunState, within: Q, node: str) -> list[Wait]:
    """A node's requests that somebody was added to. They are read once in a transaction."""
    known = state.family.additions
    if (within, node) not in known:
        waits = Wait.objects.filter(within, added__isnull=False)
        known[within, node] = [wait for wait in waits if node_of(wait.node) == node]
    return known[within, node]


def _waits_of(record: NodeRecord) -> WaitQuerySet:
    return Wait.objects.filter(run_id=record.run_id, node=record.name).order_by("opened_at")
