"""The second promise: no step is done twice unless it was undone or says ``redo: true``."""

from dataclasses import dataclass, replace
from enum import Enum

import workflows
from tests.validity.family import is_within, show, without_items
from tests.validity.handlers import Answer
from tests.validity.violation import Violation


class State(Enum):
    LOST = "done by a worker that died"
    PAUSED = "begun, and paused"
    DONE = "done"
    BY_HAND = "set by hand"


@dataclass(frozen=True, kw_only=True)
class Effect:
    state: State
    key: str | None
    call: object = None  # None if it was set by hand
    result: int | None = None  # only if it was set by hand
    repairs_before: int = 0


class Effects:
    def __init__(self, family):
        self.family = family
        self.standing = {}  # by the step's path
        self._last_keys = {}
        self._undone_keys = set()
        self._compensation_keys = set()
        self._failed_events = set()
        self._repairs = []  # the command and the path of each accepted retry and set_result
        self._unreported = []  # each effect that a death would hide, and the one before it

    def step_was_called(self, call):
        self._check_call(call)
        self._last_keys[call.path] = call.key
        before = self.standing.get(call.path)
        lost = Effect(state=State.LOST, key=call.key, call=call)
        if call.answer is Answer.RAISED:
            return  # It has cleaned up after itself, but says nothing of a call that was lost.
        if call.committed and call.answer is not Answer.DIED:
            state = State.PAUSED if call.answer is Answer.PAUSED else State.DONE
            effect = replace(lost, state=state, repairs_before=len(self._repairs))
            self.standing[call.path] = effect
            if not call.is_atomic:
                self._unreported.append((effect, before or lost))
        elif call.committed or call.acts_outside:
            self.standing[call.path] = before or lost

    def compensation_was_called(self, call):
        if call.answer is not Answer.RETURNED or not call.committed:
            return
        if call.is_atomic and call.key in self._compensation_keys:
            raise Violation("undone twice", show(call.path))
        self._compensation_keys.add(call.key)
        self.undo(call.path)

    def undo(self, path):
        if effect := self.standing.pop(path, None):
            self._undone_keys.add(effect.key)

    def set_by_hand(self, path, result):
        key = self._last_keys.get(path)
        self.standing[path] = Effect(state=State.BY_HAND, key=key, result=result)

    def repaired(self, command, path):
        self._repairs.append((command, path))

    def event_failed(self, name):
        self._failed_events.add(name)

    def reports_were_delivered(self):
        self._unreported.clear()

    def worker_died(self):
        """Only an atomic step's report is stored with its effect."""
        for effect, known in self._unreported:
            if self.standing.get(effect.call.path) is effect:
                self.standing[effect.call.path] = known
        self._unreported.clear()

    def check_undone(self, run_path, status):
        """For a run that has just ended badly."""
        for path, effect in self.standing.items():
            if is_within(path, run_path) and "compensate" in self.family.node(path):
                kind = "lost effect" if effect.state is State.LOST else "effect"
                detail = f"{show(run_path)} is {status}, but {show(path)} is {effect.state.value}"
                raise Violation(f"{kind} left standing", detail)

    def _check_call(self, call):
        node = self.family.node(call.path)
        effect = self.standing.get(call.path)
        if call.key in self._undone_keys:
            raise Violation("key used again after an undo", show(call.path))
        if not node.get("redo"):
            self._check_other_items(call)
        if effect is None:
            return
        detail = f"{show(call.path)} was already {effect.state.value}"
        if node.get("redo") and call.key != effect.key:
            if "compensate" in node:
                raise Violation("redone without being undone", detail)
            del self.standing[call.path]
        elif effect.state is State.BY_HAND:
            raise Violation("called after set_result", detail)
        elif call.key != effect.key:
            raise Violation("done twice under two keys", detail)
        elif effect.state is State.DONE:
            raise Violation("done twice under one key", detail)
        elif effect.state is State.PAUSED and not call.resumes and not self._may_restart(effect):
            raise Violation("paused step started again", detail)

    def _check_other_items(self, call):
        """When a list changes, the same item can come back at another index."""
        for path, effect in self.standing.items():
            is_sibling = path != call.path and without_items(path) == without_items(call.path)
            if is_sibling and effect.call and effect.call.items == call.items:
                raise Violation("item done twice", f"as {show(path)} and as {show(call.path)}")

    def _may_restart(self, effect):
        pause = effect.call.pause
        repairs = self._repairs[effect.repairs_before :]
        if _timed_out(effect.call):
            return pause.retry or any(command == "retry" for command, _ in repairs)
        if pause.event not in self._failed_events:
            return False
        # Repairing a sub-workflow, or one item, reopens all the failures in that node.
        step = without_items(effect.call.path)
        return pause.retry or any(self._reopens(without_items(path), step) for _, path in repairs)

    def _reopens(self, repaired, step):
        is_race = self.family.node(repaired)["type"] == "race"
        return is_within(step, repaired) or (is_race and self.family.is_upstream(step, of=repaired))


def _timed_out(call):
    waits = workflows.describe(call.run_id)["waits"]
    return any(w.get("event") == call.pause.event and w["status"] == "timed_out" for w in waits)
