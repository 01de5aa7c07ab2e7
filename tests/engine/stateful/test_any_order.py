"""Drives the real engine over random graphs, with every command, clock moves, and a worker that is
stopped between any two of its transactions. FUZZ_SEED and FUZZ_RUNS make a longer search."""

import os
from contextlib import suppress
from datetime import timedelta
from pprint import pformat
from random import Random

import hypothesis
import pytest
from django.db import transaction
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

import workflows
from tests.engine.stateful.graphs import random_family
from tests.engine.stateful.invariants import Reading, has_something_due_or_open
from tests.site.models import Claim, Entry
from tests.support.runs import person
from workflows import Conflict, InvalidInput, NotAllowed, Pause, clock
from workflows.authoring import registry
from workflows.engine.execution import messages
from workflows.engine.execution.runner import Runner
from workflows.models import NodeRecord, Run, Wait
from workflows.testing import advance, drain, reset_clock

SEEDS = st.integers(0, 2**32)
# Hypothesis would choose evenly among rules, and most runs would be cancelled before they began.
MOVES = {
    "work": 24,
    "plan": 12,
    "call": 10,
    "deliver": 4,
    "pass_time": 5,
    "approve": 14,
    "reject": 2,
    "send_back": 4,
    "resubmit": 6,
    "reassign": 1,
    "send_event": 7,
    "edit": 5,
    "delete": 0.2,
    "cancel": 0.7,
    "retry": 8,
    "set_result": 3,
    "comment": 0.3,
}


class Engine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.transaction = transaction.atomic()
        self.transaction.__enter__()
        self.worker, self.claims, self.ended, self.faults = Runner(), [], {}, []
        self.run, self.flaky, self.checked = None, True, {}

    @initialize(seed=SEEDS)
    def start(self, seed):
        self.rng = Random(seed)
        self.requester, *self.managers = (person(name, "Managers") for name in "abcd")
        registry.handlers["fuzz.work"], registry.handlers["fuzz.undo"] = self._work, self._undo
        registry.handlers["fuzz.tidy"] = lambda ctx: self._perhaps_fail(0.1)
        registry.handlers["fuzz.people"] = lambda ctx: self._perhaps_fail(0.1) or self.managers
        family = random_family(self.rng)
        hypothesis.note(pformat(family, sort_dicts=False))
        for document in family:
            workflows.publish(document)
        self.claim = Claim.objects.create(amount=self._amount())
        subject = self.claim if "subject" in family[-1] else None
        input = {"amount": self._amount()}
        self.run = workflows.start("flow", input, user=self.requester, subject=subject)

    @rule(seed=SEEDS)
    def move(self, seed=0):
        """Makes the next move that is possible."""
        self.rng.seed(self.rng.random() + seed)
        while True:
            [name] = self.rng.choices(list(MOVES), list(MOVES.values()))
            with suppress(Conflict, NotAllowed, InvalidInput, NothingToPick):
                hypothesis.note(f"{name} {getattr(self, name)() or ''}")
                return

    @invariant()
    def holds(self):
        assert not self.faults
        for run in Run.objects.all():
            assert run.has_ended or run.parent_id or has_something_due_or_open(run)
            if self.checked.get(run.id) == run.revision:
                continue
            reading, self.checked[run.id] = Reading(run), run.revision
            assert "could not be planned" not in (run.reason or "")
            reading.check_approvals_were_given()
            reading.check_history_agrees()
            reading.check_work_is_never_doubled()
            before = self.ended.pop((run.id, reading.retries), None)
            # A parent that does not succeed takes back the success of its child.
            if before and not (run.parent_id and before[0] == "success"):
                assert reading.snapshot() == before
            if run.has_ended:
                reading.check_ending()
                self.ended[run.id, reading.retries] = reading.snapshot()

    def teardown(self):
        try:
            if self.run:
                self._finish()
        finally:
            transaction.set_rollback(True)
            self.transaction.__exit__(None, None, None)
            reset_clock()

    def plan(self):
        halted = list(Run.objects.filter(stage__in=["cancelling", "sent_back"]))
        claims = self.worker.plan(claim=True).claims
        self.claims += claims
        for claim in claims:
            name = claim.name.partition("[")[0]
            reading = Reading(Run.objects.get(pk=claim.run_id))
            if ":" not in claim.name and not reading.records[claim.name].in_doubt:
                assert reading.edges_were_taken(name), claim.name
                assert reading.run.stage in ("forward", "stopped")
                for each in (reading.run, *_ancestors(reading.run)):
                    assert each not in halted
        return [claim.name for claim in claims]

    def call(self):
        claim = self._pick(self.claims)
        self.claims.remove(claim)
        self.worker._call_all([claim])
        return claim.name, self.worker.reports[-1].report["kind"]

    def deliver(self):
        if not messages.deliver():
            raise NothingToPick

    def work(self):
        for _ in range(200):
            while self.claims:
                self.call()
            due = Run.objects.filter(due_at__lte=clock.now()).exists()
            if not (messages.deliver() or due or self.worker.reports):
                return
            self.plan()
        pytest.fail("the worker never runs out of work")

    def pass_time(self):
        """Another worker may then look, and take over the steps that ours has claimed."""
        seconds, other_looks = self.rng.choice([5, 70, 4000, 4000]), self.rng.random() < 0.3
        clock.offset += timedelta(seconds=seconds)
        if other_looks:
            drain()
        return seconds, other_looks

    def approve(self):
        return self._decide(workflows.approve)

    def reject(self):
        return self._decide(workflows.reject)

    def send_back(self):
        return self._decide(workflows.send_back)

    def reassign(self):
        wait = self._pick(self._waits().approvals())
        workflows.reassign(wait, self.rng.sample(self.managers, self.rng.randint(1, 3)))

    def resubmit(self):
        run = self._pick(self._runs().filter(stage="sent_back"))
        workflows.resubmit(run, user=self.requester, input={"amount": self._amount()})
        return run.workflow

    def send_event(self):
        to = self._pick(
            [{"key": "order"}, {"broadcast": True}, *({"run": r} for r in self._runs())]
        )
        error = self.rng.choice([None] * 5 + ["declined"])
        workflows.send_event("go", error=error, **to)
        return to, error

    def edit(self):
        self.claim.amount = self._amount()
        rows = Claim.objects.filter(pk=self.claim.pk)
        if rows.update(amount=self.claim.amount) and self.rng.random() < 0.5:
            self.claim.save()
        return self.claim.amount

    def delete(self):
        Claim.objects.all().delete()

    def cancel(self):
        return workflows.cancel(self._pick(self._runs())).workflow

    def comment(self):
        workflows.comment(self.run, "Any news?", user=self.requester)

    def retry(self):
        record = self._pick(self._records("failed", "timed_out"))
        workflows.retry(record.run_id, record.name)
        return record.run.workflow, record.name

    def set_result(self):
        record = self._pick(self._records("failed", "timed_out", "paused"))
        workflows.set_result(record.run_id, record.name, "by hand")
        name = record.run.history.last().node  # a failed undo comes before its node
        if name.endswith(":undo"):
            Entry.objects.create(run=record.run_id, node=name.removesuffix(":undo"))
        return record.run.workflow, name

    def _finish(self):
        """From any state, people who do what they are asked bring the run to an end."""
        self.flaky = False
        for _ in range(60):
            self.work()
            self.holds()
            run = Run.objects.get(pk=self.run.pk)
            if run.has_ended:
                hypothesis.event(f"{run.status}{' after a new round' * (run.round > 1)}")
                return
            if "Restore" in (run.reason or "") or run.stage == "stopped":
                Claim.objects.update(**run.subject_values or {})
            for each in self._runs().filter(stage="sent_back"):
                workflows.resubmit(each, user=self.requester)
            if run.obstacle:
                workflows.cancel(run)
            for record in NodeRecord.objects.filter(in_doubt=True, run__status="blocked"):
                with suppress(Conflict):
                    workflows.set_result(record.run_id, record.name, None, happened=False)
            for record in self._records("failed", "timed_out"):
                with suppress(Conflict):
                    if record.run.status == "blocked":
                        workflows.retry(record.run_id, record.name)
            for wait in self._waits().approvals():
                with suppress(Conflict, InvalidInput):
                    workflows.reassign(wait, self.managers)
            for manager in self.managers:
                workflows.approve_many(workflows.inbox(manager), user=manager)
            workflows.send_event("go", broadcast=True)
            advance("1h")
        pytest.fail(pformat([workflows.describe(each) for each in self._runs()]))

    def _work(self, ctx):
        run = Run.objects.get(pk=ctx.run_id)
        name = ctx.node.partition("[")[0]
        if run.subject_type and name in run.graph.below_approval:
            holds_claim = NodeRecord.objects.get(run=run, name=ctx.node).token
            if holds_claim and {"amount": ctx.subject.amount} != run.subject_values:
                self.faults.append(f"{ctx.node} ran on a subject that nobody approved")
        self._perhaps_fail(0.15)
        node = run.graph.nodes[name]
        if self.flaky and self.rng.random() < 0.15:
            return Pause("go", timeout="2h", retry=self.rng.random() < 0.5)
        if node.atomic and (node.compensate or not node.redo):
            note = "done" if node.compensate else "once"
            Entry.objects.create(run=ctx.run_id, node=ctx.node, note=note)

    def _undo(self, ctx):
        self._perhaps_fail(0.1)
        Entry.objects.create(run=ctx.run_id, node=ctx.node)

    def _perhaps_fail(self, chance):
        if self.flaky and self.rng.random() < chance:
            raise RuntimeError("flaky")

    def _decide(self, decide):
        wait = self._pick(self._waits().approvals())
        decide(wait, user=self._pick([self.requester, *self.managers]), comment="Because")
        return wait.run.workflow, wait.node

    def _amount(self):
        return self.rng.choice([500, 5000])

    def _pick(self, options):
        if not (options := list(options)):
            raise NothingToPick
        return self.rng.choice(options)

    def _runs(self):
        return Run.objects.order_by("depth", "parent_node", "created_at")

    def _waits(self):
        return Wait.objects.open().order_by("run__depth", "run__parent_node", "node")

    def _records(self, *statuses):
        records = NodeRecord.objects.filter(status__in=statuses)
        return records.order_by("run__depth", "run__parent_node", "run__created_at", "name")


class NothingToPick(Exception):
    pass


def _ancestors(run):
    while run.parent_id:
        yield (run := run.parent)


@pytest.mark.django_db
@pytest.mark.timeout(0 if "FUZZ_RUNS" in os.environ else 600)
@pytest.mark.parametrize(
    "runs", [4, pytest.param(int(os.environ.get("FUZZ_RUNS", 40)), marks=pytest.mark.slow)]
)
def test_no_order_of_commands_breaks_a_run(runs):
    settings = hypothesis.settings(
        max_examples=runs,
        stateful_step_count=40,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    seeded = hypothesis.seed(int(os.environ.get("FUZZ_SEED", runs)))(Engine)
    run_state_machine_as_test(seeded, settings=settings)
