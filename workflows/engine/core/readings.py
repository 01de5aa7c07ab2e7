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
from workflows.graph.schema import Change, Choice
from workflows.graph.validation.references import expressions_of
from workflows.graph.values import digest
from workflows.models import NodeRecord
from workflows.models.nodes import Mark

INPUT = ":input"
SUBJECT = ":subject"
EDITED = ":edited"  # the subject, as the step itself left it
LATER = ":later"  # the subject, after the edits of other steps that do not make it outdated
EVERYTHING = ":basis"  # for a result that was set by hand
_OF_THE_SUBJECT = (LATER, EDITED, SUBJECT)  # newest first


def are_worth_noting(state: RunState, record: NodeRecord) -> bool:
    """Whether what this step reads could ever change, and that would matter."""
    if _may_be_left_standing(state, record):
        return any(each.node in run.graph.below_repeated for run, each in state.path(record))
    if not state.run.subject_type:
        return False
    node = state.node(record)
    may_be_called_again = node.compensation or node.is_redone_after(Change.UPSTREAM_ANEW)
    return record.is_of_a_node and bool(may_be_called_again)


def rests_on_another_subject(state: RunState, record: NodeRecord, subject: str) -> bool:
    """Whether other nodes may act on a result that it worked out from other values than these."""
    if not (record.done and SUBJECT in (record.readings or ())) or _subject_in(record) == subject:
        return False
    is_used = bool(state.graph.edges_out[record.node])
    return is_used and not state.is_undone(record) and record.result is not None


def follow_edit(state: RunState, record: NodeRecord, before: str, after: str) -> None:
    """Another step has edited the subject, which is no reason to doubt this one's work."""
    if record.has_started and not record.done and _subject_in(record) is None:
        record.readings = {**(record.readings or {}), SUBJECT: before}  # a retry may yet read it
    if _subject_in(record) == before:
        record.readings = {**record.readings, LATER: after}
        state.save(record)


def would_see_a_later_edit(state: RunState, record: NodeRecord) -> bool:
    """Whether it is to be called again, on values that it was not given the first time."""
    read = record.readings or {}
    is_retried = record.mark == Mark.RETRY and not record.done
    if LATER not in read or not (is_retried or record.mark == Mark.ANEW or state.is_undone(record)):
        return False
    return bool(
        read.get(EDITED, read.get(SUBJECT)) != read[LATER] == digest_now(state, record, LATER)
    )


def forget_subject(state: RunState, record: NodeRecord) -> None:
    rest = {name: read for name, read in record.readings.items() if name not in _OF_THE_SUBJECT}
    record.readings = rest or None
    state.save(record)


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


def is_a_verdict(state: RunState, record: NodeRecord) -> bool:
    """Whether a result that was set by hand may decide if somebody is asked."""
    if record.result is None or not record.readings:
        return False
    return any(
        run.graph.is_upstream(each.node, of=name)
        for run, each in state.path(record)
        for name, node in run.graph.nodes.items()
        if node.when or isinstance(node, Choice)
    )


def what_changed(state: RunState, record: NodeRecord) -> str | None:
    """In words: something that the step read, and that is now different."""
    has_failed = record.former and record.mark is None and state.node(record).calls_handler
    has_answered = record.has_effects or has_failed
    if not (record.readings and has_answered) or state.is_undone(record):
        return None
    if record.mark == Mark.ANEW or not _may_be_left_standing(state, record):
        return None
    if record.mark == Mark.SET and not is_a_verdict(state, record):
        return None
    words = {INPUT: _("the input"), EVERYTHING: _("what came before it")}
    words |= dict.fromkeys(_OF_THE_SUBJECT, _("the subject"))
    for name, read in record.readings.items():
        then = _subject_in(record) if name in _OF_THE_SUBJECT else read
        if digest_now(state, record, name) != then:
            return words.get(name, f'"{name}"')
    return None


def digest_now(state: RunState, record: NodeRecord, name: str) -> str:
    if name == INPUT:
        return digest(state.run.input)
    if name in _OF_THE_SUBJECT:
        return copy_in(state.family.root.run).digest
    if name == EVERYTHING:
        return basis.of(state, record.node)
    return digest(Results(state.graph, state.records, record.node).get(name))


def _may_be_left_standing(state: RunState, record: NodeRecord) -> bool:
    node = state.node(record)
    may_be_made_up_for = node.tolerate and node.is_redone_after(Change.UPSTREAM_ANEW)
    return record.is_of_a_node and bool(node.is_final or may_be_made_up_for)


def _subject_in(record: NodeRecord) -> str | None:
    read = record.readings or {}
    return next((read[name] for name in _OF_THE_SUBJECT if name in read), None)
