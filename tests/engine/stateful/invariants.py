"""What must be true of a run between any two transactions, read from the database alone."""

from collections import Counter

from django.db.models import Q

from tests.site.models import Entry
from workflows.graph.statuses import BAD_ENDINGS, LIVE
from workflows.models import Run, RunMessage, Wait
from workflows.models.nodes import node_of


def has_something_due_or_open(root):
    family = Run.objects.filter(Q(id=root.id) | Q(root=root))
    return (
        root.due_at
        or family.filter(stage="sent_back").exists()
        or Wait.objects.open().filter(run__in=family).exists()
        or RunMessage.objects.exists()
    )


class Reading:
    def __init__(self, run):
        self.run, self.nodes = run, run.graph.nodes
        self.records = {each.name: each for each in run.nodes.all()}
        self.waits, self.history = list(run.waits.all()), list(run.history.all())
        self.retries = sum(each.kind in ("retried", "result_set") for each in self.history)

    def status(self, name):
        return self.records[name].status if name in self.records else "queued"

    def snapshot(self):
        records = {name: (each.status, each.result) for name, each in self.records.items()}
        return self.run.status, records, {wait.id: wait.status for wait in self.waits}

    def edges_were_taken(self, name):
        def taken(edge):
            parent, _, outcome = edge.partition(":")
            if not outcome:
                return self.status(parent) in ("success", "waived")
            picked = self.status(parent) == "success" and self.records[parent].outcome == outcome
            return picked or self.status(parent) == outcome

        node = self.nodes[name]
        return all(map(taken, node.after)) and (not node.merge or any(map(taken, node.merge)))

    def check_approvals_were_given(self):
        for name, record in self.records.items():
            if record.node not in self.run.graph.approvals or record.status != "success":
                continue
            if record.items is not None:
                items = [f"{name}[{index}]" for index in range(len(record.items))]
                assert {self.status(item) for item in items} == {"success"}
                continue
            *_, wait = sorted(
                (each for each in self.waits if each.node == name),
                key=lambda each: each.revision,
            )
            ayes = {each.actor for each in wait.decisions.filter(verdict="approved")}
            assert wait.status == "approved"
            assert len(ayes) >= self.nodes[record.node].quorum
            assert f"user:{self.run.requester_id}" not in ayes

    def check_history_agrees(self):
        kinds = Counter(entry.kind for entry in self.history)
        assert kinds["new_round"] == self.run.round - 1
        assert kinds["requested"] == sum(wait.kind == "approval" for wait in self.waits)
        assert kinds["approved"] == sum(wait.approvals for wait in self.waits)
        assert kinds["rejected"] == sum(wait.rejections for wait in self.waits)
        if self.run.has_ended:
            endings = [entry.kind for entry in self.history if entry.kind.startswith("run_")]
            assert endings[-1] == f"run_{self.run.status}"
        for name, record in self.records.items():
            if record.has_ended:
                told = {entry.kind for entry in self.history if entry.node == name}
                assert f"node_{record.status}" in told or "result_set" in told, name

    def check_ending(self):
        """An ended run has nothing open, the status that its nodes give it, and no effects left
        unless it succeeded."""
        run = self.run
        assert not any(wait.is_open for wait in self.waits)
        assert not any(self.status(name) in LIVE for name in self.nodes)
        assert not Run.objects.filter(parent=run, ended_at=None).exists()
        bad = {self.status(name) for name in self.nodes if self._counts(name)}
        if run.status != "cancelled":
            assert run.status == next((each for each in BAD_ENDINGS if each in bad), "success")
        refused = {wait.node for wait in self.waits if wait.status == "rejected"}
        refused |= {each.parent_node for each in Run.objects.filter(parent=run, status="rejected")}
        if any("rejected" not in self.nodes[node_of(name)].tolerate for name in refused):
            assert run.status in ("rejected", "cancelled")
        if run.status != "success":
            assert not self.standing_work()
            for child in Run.objects.filter(parent=run):
                assert not Reading(child).standing_work()

    def check_work_is_never_doubled(self):
        writes = self.effects()
        assert all(count in (0, 1) for count in writes.values()), writes
        once = Counter(Entry.objects.filter(run=self.run.pk, note="once").values_list("node"))
        assert set(once.values()) <= {1}, once

    def effects(self):
        """For each step that can be undone: how often it was done, less how often undone."""
        balance = Counter()
        for entry in Entry.objects.filter(run=self.run.pk).exclude(note="once").order_by("id"):
            balance[entry.node] = balance[entry.node] + 1 if entry.note == "done" else 0
        return balance

    def standing_work(self):
        return [name for name, count in self.effects().items() if count]

    def _counts(self, name):
        return self.status(name) not in self.nodes[name].tolerate
