"""Replacing a run's input or its copy of the subject. The old ones are kept, for old requests."""

from typing import Any

from workflows.authoring import subjects
from workflows.authoring.subjects import Copy, copy_in
from workflows.engine.core import versions
from workflows.engine.core.scope import title_of, variables
from workflows.engine.core.state import RunState
from workflows.graph.expressions import readings
from workflows.graph.values import same
from workflows.models import PastValues
from workflows.models.history import HistoryKind
from workflows.models.runs import Stage
from workflows.people import naming


def replace(state: RunState, input: dict[str, Any], copy: Copy) -> list[dict[str, Any]]:
    """Returns what changed. All that rests on the old values must have been reopened."""
    run = state.run
    changes = subjects.differences("input", Copy(run.input), Copy(input))
    changes += subjects.differences("subject", copy_in(run), copy)
    state.changes.add(
        PastValues,
        run_id=run.id,
        number=run.values_number,
        input=run.input,
        subject_values=run.subject_values,
        subject_keys=run.subject_keys,
    )
    _rename_items(state, copy_in(run).renames_in(copy))
    for record in () if changes else state.records.values():
        if record.values_number == run.values_number and not record.has_effects:
            record.values_number += 1  # it has only raised, and so keeps its idempotency key
            state.save(record)
    run.values_number += 1
    run.input = input
    run.subject_values = copy.values
    run.subject_keys = copy.keys or None
    state.changes.save_columns(run, "values_number", "input", "subject_values", "subject_keys")
    return changes


def _rename_items(state: RunState, renames: dict[str, str]) -> None:
    """A list of the subject's users is the same list, whatever they are called now."""
    if all(old == new for old, new in renames.items()):
        return
    for whole in state.nodes():
        source = getattr(state.node(whole), "for_each", None)
        if source and whole.is_whole and "subject" in dict(readings(source)):
            whole.items = [renames.get(i, i) if isinstance(i, str) else i for i in whole.items]
            state.save(whole)


def begin_round(state: RunState, input: dict[str, Any], copy: Copy) -> None:
    run = state.run
    given = {
        name: value
        for name, value in (run.next_round or {}).items()
        if name not in ("input", "until")
    }
    changes = replace(state, input, copy)
    submitters = {*(run.feedback or {}).get("submitters", ()), *given.get("submitters", ())}
    run.feedback = {**given, "changes": changes, "submitters": sorted(submitters)}
    run.next_round = run.returned = None
    run.round += 1
    run.title = title_of(state.graph, variables(run))
    if not state.parent:
        naming.bind([run], versions.family_graphs(state.graph, run), state.family.directory)
    state.changes.save_columns(run, "feedback", "next_round", "returned", "round", "title", "names")
    state.log(HistoryKind.NEW_ROUND, data={"changes": changes})


def pass_to_child(child: RunState, input: dict[str, Any]) -> None:
    """What the child run rests on in its parent has changed, and perhaps its input too."""
    run = child.run
    if run.stage != Stage.FORWARD:  # it was sent back, so its own next round is still to come
        replace(child, input, Copy(None))
    elif not same(input, run.input) or child.graph.approvals:
        begin_round(child, input, Copy(None))
