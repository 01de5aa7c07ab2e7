"""The first promise: no handler runs below an approval whose basis has changed.

Each vote carries a comment of its own. An approval's result quotes the comments, which leads back
to what its approvers were shown.
"""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from tests.validity.family import ON_END, ROOT, node_name, show
from tests.validity.snapshot import LIVE
from tests.validity.violation import Violation


@dataclass(frozen=True, kw_only=True)
class Shown:
    """What an approver could read."""

    subject: Decimal | None
    inputs: list  # of the outermost run, and so on down to the approval's own
    results: dict
    item: int | None
    edits_before: int


@dataclass(frozen=True, kw_only=True)
class Edit:
    """A change to the subject that an atomic step, or its compensation, has committed."""

    path: tuple
    before: Decimal
    after: Decimal


class Votes:
    def __init__(self, family):
        self.family = family
        self.shown = {}  # by the vote's comment
        self.edits = []
        self.voided = set()  # the comments of the yeses that a send-back to their node took back
        self.completers = defaultdict(set)  # by a task's path, without its own item

    def sent_back_to(self, snapshot, path):
        if self.family.node(path)["type"] == "approval":
            given = (each for each in snapshot.parts(path) if each.status == "success")
            self.voided |= {yes["comment"] for record in given for yes in _yeses(record)}

    def read_request(self, snapshot, path, item):
        return Shown(
            subject=snapshot.copy,
            inputs=[snapshot.describe(path[:depth])["input"] for depth in range(len(path))],
            results=snapshot.results(self.family.upstream(path, snapshot.winners)),
            item=item,
            edits_before=len(self.edits),
        )

    def check_gate(self, snapshot, path):
        """Raise unless every approval, choice and waiver upstream of this path still stands."""
        for depth in range(1, len(path)):
            self._check_input(snapshot, path[:depth])
        for upstream in self.family.upstream(path, snapshot.winners):
            self._check_node(snapshot, upstream)

    def _check_node(self, snapshot, path):
        node = self.family.node(path)
        progress = snapshot.progress(path)
        if node["type"] == "approval" and progress["status"] in LIVE:
            raise Violation("approval is undecided", f"{show(path)} is {progress['status']}")
        if progress["status"] == "waived":
            self._check_expression(snapshot, path, node["when"], False, "stale waiver")
        if progress["status"] != "success":
            return
        if node["type"] == "choice":
            was_large = progress["result"] == "large"
            condition = node["cases"]["large"]
            self._check_expression(snapshot, path, condition, was_large, "stale choice")
        elif node["type"] == "approval":
            self._check_approval(snapshot, path)
        elif node["type"] == "workflow":
            children = snapshot.parts(path)
            for child in children:
                is_earlier_turn = "repeat_until" in node and child is not children[-1]
                if not is_earlier_turn or self._is_a_level(snapshot, child.path):
                    self._check_child(snapshot, child.path)

    def _is_a_level(self, snapshot, turn):
        """Whether one of a turn's own approvals has said yes, and nothing in it was rejected."""
        nodes = self.family.document(turn)["nodes"]
        asking = [name for name in nodes if nodes[name]["type"] in ("approval", "workflow")]
        found = {(nodes[n]["type"], snapshot.progress((*turn, n))["status"]) for n in asking}
        is_plain = all(kind == "approval" and status != "rejected" for kind, status in found)
        return is_plain and ("approval", "success") in found

    def _check_child(self, snapshot, run_path):
        self._check_input(snapshot, run_path)
        for name in self.family.document(run_path)["nodes"]:
            self._check_node(snapshot, (*run_path, name))

    def _check_input(self, snapshot, run_path):
        if not self.family.is_below_an_approval((*run_path, ON_END)):
            return  # Nobody's yes is involved, in the child or above it.
        expression = self.family.node(run_path)["input"]["amount"]
        given = snapshot.describe(run_path)["input"]["amount"]
        self._check_expression(snapshot, run_path, expression, given, "stale input of a child")

    def _check_approval(self, snapshot, path):
        node = self.family.node(path)
        items = []
        for record in snapshot.parts(path):
            for decision in _yeses(record):
                shown = self.shown[decision["comment"]]
                if decision["comment"] in self.voided:
                    raise Violation("a send-back was dropped", show(record.path))
                self._check_vote(snapshot, record.path, shown)
            items.append(shown.item)
        if "for_each" in node:
            self._check_expression(snapshot, path, node["for_each"], items, "stale items")
        for name in node.get("distinct_from", ()):
            other = (*path[:-1], name)
            is_task = self.family.node(other)["type"] == "task"
            earlier = self.completers[other] if is_task else _approvers(snapshot, other)
            both = _approvers(snapshot, path) & earlier
            if both:
                detail = f"{min(both)} holds both {name} and {show(path)}"
                raise Violation("distinct_from held by one person", detail)

    def _check_vote(self, snapshot, path, shown):
        now = self.read_request(snapshot, path, shown.item)
        saw = f"the approver of {show(path)} saw"
        if now.subject not in self._covered(path, shown, shown.subject):
            raise Violation("approved another subject", f"{saw} {shown.subject}, not {now.subject}")
        for old, new in zip(shown.inputs, now.inputs, strict=True):
            # A child's input may be the subject's amount, and follow the same edits.
            covered = self._covered(path, shown, old["amount"])
            if new["amount"] not in covered or new["line"] != old["line"]:
                raise Violation("approved another input", f"{saw} {old}, not {new}")
        if now.results != shown.results:
            detail = f"{saw} {_only_in(shown, now)}, not {_only_in(now, shown)}"
            raise Violation("approved other results", detail)

    def _covered(self, path, shown, amount):
        """A yes covers the amount that was shown, and what the steps below then made of it."""
        amounts = {amount}
        for edit in self.edits[shown.edits_before :]:
            if edit.before in amounts and self.family.is_upstream(path, of=edit.path):
                amounts.add(edit.after)
        return amounts

    def _check_expression(self, snapshot, path, expression, decided, kind):
        if any(self.family.is_upstream(path, of=edit.path) for edit in self.edits):
            return  # A node keeps its ending through the edits of the steps below it.
        run_path = path[:-1]
        above = self.family.above(path, snapshot.winners)
        results = snapshot.results((*run_path, name) for name in above)
        names = {
            "input": snapshot.describe(run_path)["input"],
            "subject": {"amount": snapshot.copy} if run_path == ROOT else None,
            "results": {node_name(each[-1]): result for each, result in results.items()},
        }
        value = eval(expression, names)
        if value != decided:
            raise Violation(kind, f"{show(path)} rests on {decided}, but {expression} is {value}")


def _yeses(record):
    decisions = record.progress["result"]["decisions"]
    return [decision for decision in decisions if decision["verdict"] == "approved"]


def _approvers(snapshot, path):
    if snapshot.progress(path)["status"] != "success":
        return set()
    return {decision["person"] for record in snapshot.parts(path) for decision in _yeses(record)}


def _only_in(one, other):
    return {
        show(path): result
        for path, result in one.results.items()
        if (path, result) not in other.results.items()
    }
