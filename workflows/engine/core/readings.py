"""What a step has read, for the steps that a rewind cannot simply call again.

If any of it changes, the step is *outdated*. What follows would act on an answer to another
question, so the run is blocked until an operator has looked.

A record's ``readings`` has a digest for each result by its node's name, and for the keys below.
"""

from django.utils.translation import gettext as _

from workflows.authoring.subjects import copy_in
from workflows.engine.core import basis
from workflows.engine.core.scope import Results
from workflows.engine.core.state import RunState
from workflows.graph import expressions
from workflows.graph.schema import Change
from workflows.graph.validation.references import expressions_of
from workflows.graph.values import digest
from workflows.models import NodeRecord
from workflows.models.nodes import Mark

INPUT = ":input"
SUBJECT = ":subject"
EVERYTHING = ":basis"  # for a result that was set by hand


def are_worth_noting(state: RunState, record: NodeRecord) -> bool:
    """Whether a rewind may leave this step standing, and what it reads could ever change."""
    node = state.node(record)
    may_be_made_up_for = node.tolerate and node.is_redone_after(Change.UPSTREAM_ANEW)
    if not (record.is_of_a_node and (node.is_final or may_be_made_up_for)):
        return False
    return any(each.node in run.graph.below_repeated for run, each in state.path(record))


def note_expressions(state: RunState, task: NodeRecord) -> None:
    """What a person is told to do comes from their task's expressions, and the run's values."""
    if are_worth_noting(state, task):
        names = {INPUT, *([SUBJECT] if state.family.root.run.subject_type else [])}
        for _place, source in expressions_of(state.node(task)):
            read = expressions.readings(source)
            names |= {name or EVERYTHING for variable, name in read if variable == "results"}
        task.readings = {name: digest_now(state, task, name) for name in sorted(names)}


def vouch(state: RunState, record: NodeRecord) -> None:
    """An operator has answered for this step, as things are now."""
    if are_worth_noting(state, record):
        record.readings = {EVERYTHING: basis.of(state, record.node)}


def what_changed(state: RunState, record: NodeRecord) -> str | None:
    """In words: something that the step read, and that is now different."""
    has_failed = record.former and record.mark is None and state.node(record).calls_handler
    has_answered = record.has_effects or has_failed
    if not (record.readings and has_answered) or state.is_undone(record):
        return None
    if record.mark in (Mark.SET, Mark.ANEW):
        return None
    words = {INPUT: _("the input"), SUBJECT: _("the subject"), EVERYTHING: _("what came before it")}
    for name, then in record.readings.items():
        if digest_now(state, record, name) != then:
            return words.get(name, f'"{name}"')
    return None


def digest_now(state: RunState, record: NodeRecord, name: str) -> str:
    if name == INPUT:
        return digest(state.run.input)
    if name == SUBJECT:
        return copy_in(state.family.root.run).digest
    if name == EVERYTHING:
        return basis.of(state, record.node)
    return digest(Results(state.graph, state.records, record.node).get(name))
