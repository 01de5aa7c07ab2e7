"""One look at a locked family: take in what has happened, then do all that follows from it."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from workflows.engine.core import gate, instructions, stages
from workflows.engine.core.family import Family
from workflows.engine.core.instructions import CompareSubject, Look, Recount, TakeOver
from workflows.engine.core.state import RunState
from workflows.engine.planning import (
    attempts,
    children,
    compensation,
    finish,
    propagation,
    repairs,
    requests,
    resuming,
    rounds,
    stopping,
    subject_changes,
)
from workflows.engine.planning.attempts import Delivered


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
        self.dead_workers: set[UUID] = set()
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
                    self.dead_workers.add(instruction.worker)
                case Recount():
                    requests.recount(family.member(instruction.run), instruction.wait)
                case CompareSubject():
                    subject_changes.compare_again(family)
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
    if not state.run.has_ended:
        stopping.sweep(state)
        propagation.propagate(state)
    del state.family.awake[state]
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
