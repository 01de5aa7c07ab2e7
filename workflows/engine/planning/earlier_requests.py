"""What a request that is asked again takes over from its node's earlier ones."""

from typing import Any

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
    """By key, the names of those whose yes was needed too: here, or for this item elsewhere."""
    earlier = [state.changes.last_wait(record) or _waits_of(record).last()]
    if record.index is not None:
        item = state.item(record)
        earlier += [each for each in _with_additions(state, record.node) if same(each.item, item)]
    additions = (wait.added for wait in earlier if wait and wait.added)
    return {key: entry["name"] for added in additions for key, entry in added.items()}


def _with_additions(state: RunState, node: str) -> list[Wait]:
    """The requests of a for_each that somebody was added to. They are read once a transaction."""
    known = state.family.additions
    if (state, node) not in known:
        waits = Wait.objects.filter(run_id=state.run.id, added__isnull=False)
        known[state, node] = [wait for wait in waits if node_of(wait.node) == node]
    return known[state, node]


def _waits_of(record: NodeRecord) -> WaitQuerySet:
    return Wait.objects.filter(run_id=record.run_id, node=record.name).order_by("opened_at")
