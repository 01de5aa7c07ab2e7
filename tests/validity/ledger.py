"""The test's own record of what has happened, which raises ``Violation`` for a broken promise."""

from dataclasses import dataclass
from decimal import Decimal

from tests.validity.effects import Effects, State
from tests.validity.family import ON_END, ROOT, node_name, show
from tests.validity.handlers import Answer
from tests.validity.snapshot import REPAIRABLE
from tests.validity.violation import Violation
from tests.validity.votes import Edit, Votes


@dataclass(frozen=True, kw_only=True)
class Claimed:
    """How things stood at a claim. A call is judged by this, and by the subject at the call."""

    claim: object
    path: tuple
    is_gated: bool = False
    copy: Decimal | None = None
    fault: Violation | None = None


class Ledger:
    def __init__(self, family):
        self.family = family
        self.votes = Votes(family)
        self.effects = Effects(family)
        self.in_doubt = set()  # the steps whose worker died after claiming them
        self._retried = {}  # the retries that have led to nothing yet, with the node's waits then
        self._endings = set()
        self._completed = set()  # tasks
        # An edit can always land between a worker's last look and the end of the run.
        self._amounts_seen_by_worker = set()

    def claimed(self, snapshot, claim):
        run_path = snapshot.path_of(claim.run_id)
        path = (*run_path, claim.name)
        name, _, suffix = claim.name.partition(":")
        is_node = node_name(name) in self.family.document(run_path)["nodes"]
        if claim.name.startswith(":subject") or (is_node and suffix):
            return Claimed(claim=claim, path=path)
        if not is_node:
            path = (*run_path, ON_END)
        if not self.family.is_below_an_approval(path):
            return Claimed(claim=claim, path=path)
        fault = None
        try:
            self.votes.check_gate(snapshot, path)
        except Violation as violation:
            fault = violation
        return Claimed(claim=claim, path=path, is_gated=True, copy=snapshot.copy, fault=fault)

    def called(self, claimed, call, *, amount_before, amount_after):
        call.path = (*claimed.path[:-1], call.name)
        if call.role == "on_end":
            if call.outcome == "success":
                _check_gate(claimed, amount_before, "on_end")
            return
        call.is_atomic = self.family.node(call.path).get("atomic", True)
        call.committed = call.answer is not Answer.RAISED and call.has_its_row()
        if call.role == "step":
            _check_gate(claimed, amount_before, "step")
            self.effects.step_was_called(call)
            self._retried.pop(call.path, None)
            if call.answer is not Answer.RAISED:
                self.in_doubt.discard(call.path)
        else:
            self.effects.compensation_was_called(call)
        if call.is_atomic and amount_after != amount_before:
            self.votes.edits.append(Edit(path=call.path, before=amount_before, after=amount_after))

    def why_task_must_wait(self, snapshot, path, amount):
        """What would be broken if it could be completed now."""
        if path in self._completed and not self.family.node(path).get("redo"):
            return Violation("task done twice", show(path))
        if not self.family.is_below_an_approval(path):
            return None
        if amount != snapshot.copy:
            return Violation("task completed on a changed subject", show(path))
        try:
            self.votes.check_gate(snapshot, path)
        except Violation as violation:
            return violation
        return None

    def task_was_completed(self, path, user):
        self._completed.add(path)
        self.votes.completers[(*path[:-1], node_name(path[-1]))].add(user.username)

    def worker_saw(self, amount):
        self._amounts_seen_by_worker.add(amount)

    def worker_is_idle(self):
        self._amounts_seen_by_worker.clear()

    def worker_died(self, unreported):
        for claimed in unreported:
            self.in_doubt.add(claimed.path)
            self._retried.pop(claimed.path, None)  # Deaths can fail a step that was never called.
        self.effects.worker_died()

    def retried(self, snapshot, record):
        if record.name == ON_END or record.compensation_failed:
            return
        self.effects.repaired("retry", record.path)
        if self.family.node(record.path)["type"] not in ("workflow", "race"):
            self._retried[record.path] = _count_waits(snapshot, record.path)

    def result_was_set(self, record, result):
        if record.name == ON_END:
            return
        if record.compensation_failed:
            self.effects.undo(record.path)
            return
        self.effects.repaired("set_result", record.path)
        self._retried.pop(record.path, None)
        self.in_doubt.discard(record.path)
        if self.family.node(record.path)["type"] == "step":
            self.effects.set_by_hand(record.path, result)

    def planned(self, snapshot, amount):
        for run in snapshot.runs.values():
            if "could not be planned" in (run.reason or ""):
                raise Violation("could not be planned", run.reason)
        for run_path, run in snapshot.by_path.items():
            if run.ended_at and (run.id, run.ended_at) not in self._endings:
                self._endings.add((run.id, run.ended_at))
                self._check_ending(snapshot, run_path, amount)

    def _check_ending(self, snapshot, run_path, amount):
        described = snapshot.describe(run_path)
        status = described["status"]
        for wait in described["waits"]:
            if wait["status"] == "open":
                raise Violation("open wait in an ended run", show((*run_path, wait["node"])))
        if status == "success":
            _check_nothing_was_left_out(self.family, described, run_path)
            self._check_races(snapshot, run_path)
        if status == "success" and run_path == ROOT:
            self._check_success(snapshot, amount)
        # A cancelled child may only have been set aside, so it is judged with the outermost run.
        if status != "success" and (status != "cancelled" or run_path == ROOT):
            self.effects.check_undone(run_path, status)
        if status in ("success", *REPAIRABLE):
            for record in snapshot.records(run_path):
                self._check_repair(snapshot, record)

    def _check_races(self, snapshot, run_path):
        for name, race in self.family.document(run_path)["nodes"].items():
            if race["type"] != "race" or not (winners := snapshot.winners((*run_path, name))):
                continue
            paths = {each: (*run_path, each) for each in race["between"]}
            won = {each for each in paths if snapshot.progress(paths[each])["status"] == "success"}
            if won != set(winners) or len(won) != race["need"]:
                raise Violation("wrong winners", f"{show((*run_path, name))}: {winners}, {won}")
            for loser in paths.keys() - won:
                for part in snapshot.parts(paths[loser]):
                    self.effects.check_undone(part.path, "a loser")

    def _check_success(self, snapshot, amount):
        self._check_effects_stand(snapshot, ROOT)
        if ON_END in self.family.document(ROOT):
            return  # It was judged when on_end was called.
        if snapshot.copy not in {amount, *self._amounts_seen_by_worker}:
            detail = f"the copy has {snapshot.copy}, and the subject {amount}"
            raise Violation("success on a changed subject", detail)
        self.votes.check_gate(snapshot, (ON_END,))

    def _check_effects_stand(self, snapshot, run_path):
        """Each step that a successful run shows as a success has been done, and not undone."""
        for record in snapshot.records(run_path):
            whole = snapshot.progress((*run_path, node_name(record.name)))
            if record.status != "success" or whole["status"] in ("skipped", "waived"):
                continue
            if self.family.has_lost(record.path, snapshot.winners):
                continue
            kind = self.family.node(record.path)["type"]
            if kind == "workflow":
                self._check_effects_stand(snapshot, record.path)
            elif kind == "step" and record.path not in self.effects.standing:
                raise Violation("success with an effect missing", show(record.path))
            elif kind == "task" and record.path not in self._completed:
                raise Violation("success with a task not done", show(record.path))

    def _check_repair(self, snapshot, record):
        detail = f"{show(record.path)} is {record.status}"
        is_bad = record.status in REPAIRABLE
        # An item shows its old ending if the run stopped before its node had its turn.
        whole = snapshot.progress((*record.path[:-1], node_name(record.name)))
        had_its_turn = whole["status"] not in ("cancelled", "skipped")
        had_its_turn &= not self.family.has_lost(record.path, snapshot.winners)
        if (
            is_bad
            and had_its_turn
            and self._retried.get(record.path) == _count_waits(snapshot, record.path)
        ):
            raise Violation("retry dropped", detail)
        effect = self.effects.standing.get(record.path)
        if effect and effect.state is State.BY_HAND:
            differs = record.status == "success" and record.progress["result"] != effect.result
            if is_bad or differs:
                raise Violation("set_result dropped", detail)


def _check_gate(claimed, amount, role):
    if not claimed.is_gated:
        return
    if amount != claimed.copy:
        detail = f"{show(claimed.path)} was claimed for {claimed.copy}, and called for {amount}"
        raise Violation(f"{role} called on a changed subject", detail)
    if claimed.fault:
        raise claimed.fault


def _check_nothing_was_left_out(family, described, run_path):
    """In a run that has succeeded, a node is skipped exactly if its edges were not taken.

    Races, and the nodes that lead to them, are checked apart.
    """
    document, nodes = family.document(run_path), described["nodes"]
    races = [name for name, node in document["nodes"].items() if node["type"] == "race"]
    racing = {each for name in races for each in (name, *family.above((*run_path, name)))}

    def is_taken(edge):
        name, _, outcome = edge.partition(":")
        if not outcome:
            return nodes[name]["status"] in ("success", "waived")
        winners = nodes[name]["result"] or () if name in races else ()
        return outcome in (nodes[name]["status"], nodes[name].get("outcome"), *winners)

    for name, node in document["nodes"].items():
        status, merge = nodes[name]["status"], node.get("merge")
        is_due = all(map(is_taken, node.get("after", ()))) and (
            not merge or any(map(is_taken, merge))
        )
        allowed = ("success", "waived", *node.get("tolerate", ())) if is_due else ("skipped",)
        if status not in allowed and name not in racing:
            raise Violation("success with a wrong ending", f"{show((*run_path, name))} is {status}")


def _count_waits(snapshot, path):
    return sum(wait["node"] == path[-1] for wait in snapshot.describe(path[:-1])["waits"])
