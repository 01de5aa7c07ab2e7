"""What follows when one of a run's own atomic handlers has changed the subject."""

from collections.abc import Iterator
from typing import Any

from workflows.authoring.subjects import Copy, copy_in
from workflows.engine.core import readings, rewind
from workflows.engine.core.rewind import Plan, StepEdit
from workflows.engine.core.state import RunState
from workflows.engine.planning import rewinding, subject_changes, values
from workflows.graph.schema import Change
from workflows.graph.statuses import LIVE, Status
from workflows.graph.validation.references import resting_on_values
from workflows.models import NodeRecord
from workflows.models.history import HistoryKind


def adopt(state: RunState, record: NodeRecord, edit: dict[str, Any]) -> None:
    """The copy follows the edit, and whatever rested on the old values beside it is reopened."""
    family, root = state.family, state.family.root
    subject_changes.discard_reading(family)
    if not Copy(**edit["before"]).matches(copy_in(root.run)):
        subject_changes.compare(family)
        return
    before, after = copy_in(root.run).digest, Copy(**edit["after"])
    rewinding.follow(rewind.plan(state, StepEdit(record)), root)
    *_inner, (_root, outermost) = state.path(record)
    for other in _beside(root, outermost) if outermost.node else ():
        _look_at(root, other, before, after.digest)
    for earlier in root.nodes() if outermost.node else ():
        if root.graph.is_upstream(earlier.name, of=outermost.node):
            for each in root.items_of(earlier) if earlier.is_whole else [earlier]:
                readings.follow_edit(root, each, before, after.digest)
    changes = values.replace(root, root.run.input, after)
    root.log(HistoryKind.SUBJECT_UPDATED, outermost, data={"changes": changes})


def catch_up(state: RunState, record: NodeRecord) -> None:
    """For a step that was under way during such an edit, and now has its result."""
    record.is_overtaken = None
    subject = copy_in(state.family.root.run).digest
    counts = record.ending == Status.SUCCESS
    if counts and readings.rests_on_another_subject(state, record, subject):
        _go_back(state, [record], [record])


def reopen_above(state: RunState, node: NodeRecord) -> bool:
    """Before a step is called again: what was decided above it does not cover an edit below it.

    Returns whether anything has been reopened.
    """
    parts = state.items_of(node) if node.is_whole else [node]
    exposed = [each for each in parts if readings.would_see_a_later_edit(state, each)]
    for each in exposed:
        readings.forget_subject(state, each)
    graph = state.graph
    names = resting_on_values(graph) if exposed else ()
    above = [state.records[name] for name in names if graph.is_upstream(name, of=node.name)]
    if above:
        below = rewind.at_or_below(state, [each.name for each in above])
        rewinding.follow(Plan(reopened=[(state, below)]), state)
        rewinding.follow(Plan(reopened=[(state, above)]), state, changed=True)
    return bool(above)


def _beside(state: RunState, editor: NodeRecord) -> Iterator[NodeRecord]:
    """The nodes on the path that the author put neither before nor after the editor."""
    graph, own = state.graph, editor.node
    for each in state.nodes():
        is_in_line = graph.is_upstream(each.name, of=own) or graph.is_upstream(own, of=each.name)
        if each.name != own and not is_in_line and each.ending in (Status.SUCCESS, *LIVE):
            yield each


def _look_at(root: RunState, node: NodeRecord, before: str, after: str) -> None:
    stale = []
    for each in root.items_of(node) if node.is_whole else [node]:
        if readings.rests_on_another_subject(root, each, after):
            stale.append(each)
        elif each.has_started and not each.done and readings.are_worth_noting(root, each):
            each.is_overtaken = True
            root.save(each)
        else:
            readings.follow_edit(root, each, before, after)
    if stale:
        _go_back(root, rewind.at_or_below(root, [node.name]), stale)


def _go_back(root: RunState, reopened: list[NodeRecord], stale: list[NodeRecord]) -> None:
    """Those with ``redo: true`` are called again. The others are found outdated in their turn."""
    rewinding.follow(Plan(reopened=[(root, reopened)]), root)
    if not root.is_stopping:
        rewinding.force(root, stale, Change.UPSTREAM_ANEW)
