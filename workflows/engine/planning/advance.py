"""One look at a locked family: take in what has happened, then do all that follows from it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from uuid import UUID

from workflows.engine.core import gate, instructions, stages
from workflows.engine.core.family import Family
from workflows.engine.core.instructions import CompareSubject, Look, Recount, SendBack, TakeOver
from workflows.engine.core.state import RunState
from workflows.engine.planning import (
    attempts,
    children,
    compensation,
    finish,
    repairs,
    requests,
    resuming,
    rewinding,
    rounds,
    stopping,
    subject_changes,
    turns,
    withdrawing,
)
from workflows.engine.planning.attempts import Delivered
from workflows.graph.edges import NextMove
from workflows.models import NodeRecord
from workflows.models.runs import Stage

Turns = dict[str, int | None]  # by node, its wave; None for a for_each with items to start


def advance(family: Family, reports: Sequence[Delivered], worker_id: UUID) -> None:
    planning = _Planning(family, reports, worker_id)
    planning.follow_instructions()
    planning.settle()
    # The family was held during that, so a rejection has stopped it before an edit is looked at.
    if subject_changes.has_found_a_difference(family):
        for state in family.live(family.root):
            attempts.collect(state)  # it may be the doing of a step that has just committed
        planning.settle()
    if family.reading is not None:
        subject_changes.follow_reading(family)
        planning.settle()


class _Planning:
    def __init__(self, family: Family, reports: Sequence[Delivered], worker_id: UUID) -> None:
        self.family = family
        self.worker_id = worker_id
        self.dead_workers: dict[UUID | None, bool] = {}
        self.reports: dict[UUID, list[Delivered]] = defaultdict(list)
        for report in reports:
            self.reports[report.run_id].append(report)

    def follow_instructions(self) -> None:
        """Before all else, so that each meets the records on which its command accepted it."""
        family, root = self.family, self.family.root
        given = [instructions.read(stored) for stored in root.run.instructions or ()]
        root.run.instructions = None
        family.wake(root)
        named = (each.run for each in given if not isinstance(each, CompareSubject))
        if root.graph.children:
            for state in family.load([*self.reports, *named]):
                family.wake(state)
        for instruction in given:
            match instruction:
                case Look():
                    pass  # it has been woken
                case TakeOver():
                    self.dead_workers[instruction.worker] = instruction.blameless
                case Recount():
                    requests.recount(family.member(instruction.run), instruction.wait)
                case CompareSubject():
                    subject_changes.compare_again(family)
                case SendBack():
                    rewinding.go_back(family.member(instruction.run), instruction.to)
                case _:
                    repairs.follow(family.member(instruction.run), instruction)

    def settle(self) -> None:
        family = self.family
        for state in list(family.awake):
            self._take_in(state)
        while family.awake:
            state = next(iter(family.awake))
            self._take_in(state)
            _plan(state)

    def _take_in(self, state: RunState) -> None:
        """Apply what has happened to one run's waits and steps, once in each transaction."""
        if state in self.family.planned:
            return
        self.family.planned[state] = None
        for record in list(state.delayed.values()):
            if record.due_at and record.due_at <= state.now:
                state.save(record)
        resuming.pass_time(state)
        resuming.resume(state)
        attempts.receive(state, self.reports.get(state.run.id, ()))
        attempts.take_over(state, self.worker_id, self.dead_workers)


def _plan(state: RunState) -> None:
    """Whatever this saves afterwards wakes the run again, so one pass need not do everything."""
    if state.parent:
        children.follow_parent(state)
    if state.run.stage == Stage.SENT_BACK:
        rounds.end_if_not_resubmitted(state)
    undecided = len(state.reopened)
    state.has_new_work_waiting = False
    if not state.run.has_ended:
        stopping.sweep(state)
        propagate(state)
    del state.family.awake[state]
    if state.parent and len(state.reopened) != undecided:
        for outer in state.parent.lineage():
            state.family.wake(outer)  # its new work may have been waiting for these turns
    if not state.run.has_ended:
        if state.must_undo and _may_undo(state):
            compensation.undo(state)
        if state.run.stage in stages.BETWEEN_ROUNDS:
            rounds.renew(state)
        finish.conclude(state)
    if state.parent:
        children.report_to_parent(state)
    if state.graph.children:
        children.wake_due(state, include_held=gate.may_move(state))


def _may_undo(state: RunState) -> bool:
    """A child's steps are undone in their place among its parent's, unless the round is its own."""
    if state.run.stage in stages.WINDING_UP:
        return False  # everything will be, in order, once the run's outcome is known
    own_round = state.run.stage in stages.BETWEEN_ROUNDS
    return not state.parent or own_round or children.is_asked_to_undo(state)


def propagate(state: RunState) -> None:
    """Skips and stops go first, so that nothing starts in a run which is about to stop."""
    deferred_may_go = True
    while True:
        due: Turns = {}
        _follow_endings(state, due)
        if stopping.is_due(state):
            state.deferred.update(due)
            stopping.stop(state)
            state.replan = True
            _follow_endings(state, {})
            stopping.sweep(state)
            state.replan = True
            continue
        if not due and state.deferred and deferred_may_go:
            deferred_may_go = False
            names, state.deferred = sorted(state.deferred), set()
            _look_at(state, names, due)
        elif not due:
            return
        for name, wave in due.items():
            deferred_may_go |= _take_turn(state, state.record(name), wave)
        if state.ended:
            deferred_may_go = True


def _take_turn(state: RunState, record: NodeRecord, wave: int | None) -> bool:
    """Returns whether it did, in full."""
    if not gate.may_move(state):
        taken = False
    elif wave is None:
        taken = not _is_repeating(record) or turns.start_items(state, record)
    else:
        taken = not record.is_undecided or turns.take(state, record, wave)
    if not taken:
        state.deferred.add(record.name)
    return taken


def _follow_endings(state: RunState, due: Turns) -> None:
    """Skip what must be skipped, and add to ``due`` what could start."""
    if state.replan:
        state.replan = False
        _look_at(state, state.graph.nodes, due)
    while state.ended or state.closed:
        resuming.resume(state)
        record = state.ended.popleft() if state.ended else None
        if record is None or not record.is_of_a_node:
            continue
        whole = state.records[record.node]
        if whole.is_whole and not whole.has_ended:
            turns.conclude_items(state, whole)
            if _is_repeating(whole):
                due[whole.name] = None
        elif record is whole and record.has_ended:
            if state.graph.races:
                withdrawing.follow(state, record)
            _accept(state, state.planner.after(record.name, told=due), due)


def _look_at(state: RunState, names: Iterable[str], due: Turns) -> None:
    for name in names:
        record = state.records.get(name)
        if record and _is_repeating(record):
            turns.conclude_items(state, record)
            due[name] = None
        elif (not record or record.is_undecided) and (verdict := state.planner.decide(name)):
            _accept(state, [verdict], due)


def _accept(state: RunState, verdicts: Iterable[NextMove], due: Turns) -> None:
    for verdict in verdicts:
        if verdict.action == "start":
            due[verdict.name] = verdict.wave
        elif not turns.skip(state, state.record(verdict.name), verdict.cause):
            state.deferred.add(verdict.name)


def _is_repeating(record: NodeRecord) -> bool:
    return record.is_whole and not record.has_ended and not record.is_undecided
