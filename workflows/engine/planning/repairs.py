"""Follows an operator's ``retry`` or ``set_result``. Its command has accepted it, so it is done."""

from typing import Any

from workflows.engine import nodes
from workflows.engine.core import readings, rewind, stages, transitions
from workflows.engine.core.instructions import Repairing, Retry, SetResult, SettleDoubt, Vouch
from workflows.engine.core.rewind import Repair
from workflows.engine.core.stages import Move
from workflows.engine.core.state import RunState
from workflows.engine.planning import actions, rewinding, subject_changes
from workflows.graph.schema import Change
from workflows.graph.values import same
from workflows.models import NodeRecord
from workflows.models.nodes import Mark


def follow(state: RunState, instruction: Repairing) -> None:
    record = state.records[instruction.node]
    if isinstance(instruction, Vouch):
        _vouch(state, record, instruction)
    elif isinstance(instruction, SettleDoubt):
        _settle_doubt(state, record, instruction)
    elif not record.is_of_a_node:
        _repair_call(state, record, instruction)
    else:
        by_hand = isinstance(instruction, SetResult)
        if state.parent and state.run.has_ended:
            stages.make(state.run, Move.REOPEN)
        rewinding.forget_ending(state)
        rewinding.follow(rewind.plan(state, Repair(record, by_hand)), state)
        if isinstance(instruction, SetResult):
            _give_result(state, record, instruction.result)
    subject_changes.compare_again(state.family)


def _repair_call(state: RunState, record: NodeRecord, instruction: Retry | SetResult) -> None:
    """Of a compensation, or of ``on_end``."""
    if isinstance(instruction, SetResult):
        record.mark = Mark.SET
        transitions.succeed(state, record, instruction.result)
    else:
        record.failures = record.deaths = None
        transitions.queue(state, record)


def _give_result(state: RunState, record: NodeRecord, result: Any) -> None:
    if state.is_undone(record):  # so what the operator has done is new, and is not undone
        wave, basis = record.wave, record.basis
        transitions.clear(state, record)
        record.wave = wave
        record.basis = basis
    record.mark = Mark.SET
    readings.vouch(state, record)
    node = state.node(record)
    actions.carry_out(state, record, nodes.behaviour_of(node).set_by_hand(node, result))


def _vouch(state: RunState, record: NodeRecord, answer: Vouch) -> None:
    readings.vouch(state, record)
    state.save(record)
    if answer.happened:
        if not same(answer.result, record.result):
            rewinding.force_below(state, record, Change.UPSTREAM_ANEW)
        transitions.succeed(state, record, answer.result, record.outcome)


def _settle_doubt(state: RunState, record: NodeRecord, answer: SettleDoubt) -> None:
    record.in_doubt = None
    if not answer.happened:
        if not record.has_effects:  # it is no point of no return either
            record.attempts = 0
            record.started_at = None
        state.save(record)
        if not transitions.is_wanted(state, record):
            transitions.interrupt(state, record)
    elif record.has_ended:  # the run has gone on from that ending, so it is only to be undone
        record.result = answer.result
        record.done = True
        state.save(record)
    else:
        transitions.succeed(state, record, answer.result)
