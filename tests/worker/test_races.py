"""People, hosts and workers acting on one run at the same moment."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import pytest
from django.db import connection, connections, transaction

import workflows
from tests.site.models import Claim
from tests.support.runs import approval, begin, define, event, person, status, step, wait, written
from tests.support.workers import eventually, reaches
from tests.worker.probes import work_moves, writers
from workflows import Conflict, clock
from workflows.models import Decision, Event, Run, Wait
from workflows.testing import drain

slow = pytest.mark.slow
SUBJECT = {"model": Claim._meta.label, "fields": ["amount"]}


def at_once(*actions):
    """Each on its own connection. Gives each one's result or ``Conflict``; raises all else."""
    barrier = threading.Barrier(len(actions))

    def act(action):
        try:
            connection.ensure_connection()
            barrier.wait(30)
            return action()
        except Conflict as conflict:
            return conflict
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(act, actions))


@pytest.fixture
def machines(serve):
    """Call it for two clusters, or on SQLite for one with as many workers."""
    return lambda: [serve(4)] if connection.vendor == "sqlite" else [serve(), serve()]


def open_request(run):
    return eventually(Wait.objects.open().filter(run=run, kind="approval").first)


def test_ten_racing_decisions_give_one_outcome_and_one_successor(transactional_db):
    managers = [person(f"manager{n}", "Managers") for n in range(10)]
    nodes = {
        "ask": approval(),
        "yes": step("write", after="ask"),
        "no": step("write", after="ask:rejected"),
    }
    for _ in range(3):
        run = begin(nodes)
        request, verbs = wait(run, "ask"), [workflows.approve, workflows.reject] * 5
        answers = at_once(
            *(partial(verb, request, user=user) for verb, user in zip(verbs, managers, strict=True))
        )
        drain()
        [winner] = [answer for answer in answers if not isinstance(answer, Conflict)]
        assert Decision.objects.filter(wait=request).count() == 1
        expected = {"approved": ("success", ["yes"]), "rejected": ("rejected", ["no"])}
        assert (status(run), written(run)) == expected[winner.status]


def test_racing_votes_are_all_counted_and_a_repeated_one_only_once(transactional_db):
    managers = [person(f"manager{n}", "Managers") for n in range(4)]
    run = begin({"ask": approval(quorum=4)})
    request = wait(run, "ask")
    at_once(*(partial(workflows.approve, request, user=user) for user in managers * 2))
    drain()
    assert (status(run), Wait.objects.get().approvals, Decision.objects.count()) == (
        "success",
        4,
        4,
    )


@pytest.mark.parametrize("rival", ["reject", "cancel", "worker"])
def test_nobody_acts_on_a_run_while_a_hosts_decision_is_uncommitted(transactional_db, max_, rival):
    other, decided = person("mia", "Managers"), threading.Event()
    run = begin({"ask": approval(), "pay": step("write", after="ask"), "go": event()})
    request = wait(run, "ask")
    Run.objects.update(due_at=clock.now())

    def host():
        with transaction.atomic():
            workflows.approve(request, user=max_)
            decided.set()
            time.sleep(0.3)

    act = {
        "reject": partial(workflows.reject, request, user=other),
        "cancel": partial(workflows.cancel, run),
        "worker": drain,
    }[rival]
    at_once(host, lambda: decided.wait(30) and act())
    drain()
    assert Wait.objects.get(pk=request.pk).status == Decision.objects.get().verdict == "approved"
    assert (status(run), written(run)) == (
        ("cancelled", []) if rival == "cancel" else ("paused", ["pay"])
    )


@slow
def test_a_join_runs_once_when_its_parents_finish_together(machines, gates):
    parents = dict.fromkeys("abc", step("gated"))
    define({**parents, "join": step("write", after=list(parents))})
    machines()
    for _ in range(15):
        gate = gates()
        run = gate.start(write="never")
        gate.reached(3)
        gate.open()
        reaches(run, "success")
        assert len(set(gate.calls)) == len(gate.calls) == 3
        assert written(run) == ["join"]


@slow
def test_decisions_events_deadlines_cancels_and_edits_race_to_one_outcome(machines, max_):
    other = person("mia", "Managers")
    nodes = {
        "ask": approval(timeout="1s"),
        "go": event(),
        "pay": step("write", after=["ask", "go"], compensate="undo"),
    }
    define(nodes, subject=SUBJECT, on_end="write")
    machines()
    work_moves()

    def approve_and_save(request, claim):
        with transaction.atomic():
            workflows.approve(request, user=max_)
            claim.save(update_fields=["note"])

    def edit(claim):
        edited = Claim.objects.get(pk=claim.pk)
        edited.amount = 10_000
        edited.save()

    def race(number):
        claim = Claim.objects.create(amount=100)
        run = workflows.start("flow", subject=claim)
        request = open_request(run)
        if number % 2:  # at the deadline
            time.sleep(max((request.deadline - clock.now()).total_seconds() - 0.02, 0))
        rivals = [
            partial(workflows.reject, request, user=other),
            partial(workflows.cancel, run),
            partial(edit, claim),
        ]
        at_once(
            partial(approve_and_save, request, claim),
            *[partial(workflows.send_event, "go", run=run, id=f"{run.pk}")] * 2,
            *(rival for bit, rival in enumerate(rivals) if number >> bit + 1 & 1),
        )
        return run

    runs = [
        run for n in range(0, 32, 4) for run in at_once(*(partial(race, n + i) for i in range(4)))
    ]
    ends = Counter()
    for run in runs:
        eventually(lambda run=run: Run.objects.get(pk=run.pk).has_ended or status(run) == "blocked")
        run.refresh_from_db()
        ends[run.status] += 1
        decisions = Decision.objects.filter(wait__run=run)
        assert decisions.count() <= 1
        assert all(each.at <= each.wait.deadline for each in decisions)
        assert Event.objects.filter(sender_id=run.pk).count() <= 1
        paid = written(run).count("pay")
        if paid:
            assert (paid, run.round, decisions.get().verdict) == (1, 1, "approved")
            assert run.subject_values["amount"] == 100
        if run.has_ended:
            assert run.history.filter(kind__startswith="run_").count() == 1
            assert written(run).count("on_end") == 1
            assert paid - written(run).count("undo pay") == (run.status == "success")
            assert not Wait.objects.open().filter(run=run).exists()
        else:  # edited once the payment had started
            assert paid and "changed too late" in run.reason
    assert len(ends) > 1


@slow
def test_a_host_that_approves_and_then_saves_its_subject_meets_no_deadlock(serve, max_, gate):
    """The step has the subject's lock and wants to report; the host has the run's, and wants the
    subject's."""
    nodes = {
        "first": approval(),
        "pay": step("gated", after="first"),
        "second": approval(),
    }
    define(nodes, subject=SUBJECT)
    claim = Claim.objects.create(amount=100)
    run = workflows.start("flow", {"gate": str(gate.path)}, subject=claim)
    serve()
    reaches(run, "paused")
    second = wait(run, "second")
    workflows.approve(wait(run, "first"), user=max_)
    gate.reached()

    def host():
        with transaction.atomic():
            workflows.approve(second, user=max_)
            claim.save(update_fields=["note"])

    at_once(host, lambda: (time.sleep(0.5), gate.open()))
    reaches(run, "success")
    assert len(gate.calls) == len(writers(run)) == 1


@slow
def test_a_step_that_is_running_when_its_run_is_cancelled_is_undone(serve, gate):
    define({"work": step("gated", compensate="undo")})
    run = gate.start()
    serve()
    gate.reached()
    workflows.cancel(run)
    work_moves()
    assert not Run.objects.get(pk=run.pk).has_ended
    gate.open()
    reaches(run, "cancelled")
    assert written(run) == ["work", "undo work"]
    assert not run.history.filter(kind="run_success").exists()


@slow
def test_an_undo_waits_for_the_slow_undo_of_its_dependent(serve, gate):
    define(
        {
            "a": step(compensate="undo"),
            "b": step(after="a", compensate="gated"),
            "c": step("fail", after="b"),
        }
    )
    run = gate.start()
    serve()
    gate.reached()
    work_moves()
    assert (status(run), written(run)) == ("compensating", [])
    gate.open()
    reaches(run, "failed")
    assert written(run) == ["b", "undo a"]


@slow
def test_a_deadline_is_moved_by_neither_a_restart_nor_a_partial_vote(serve, max_):
    person("mia", "Managers")
    run = begin({"ask": approval(quorum=2, timeout="1h")})
    request, first = wait(run, "ask"), serve()
    work_moves()
    first.kill()
    workflows.approve(request, user=max_)
    second = serve()
    work_moves()
    assert wait(run, "ask").deadline == request.deadline
    second.stop()

    # Workers keep their own time, so the hour is taken off the rows.
    almost = clock.now() + timedelta(seconds=2)
    assert Run.objects.get(pk=run.pk).due_at <= request.deadline
    Wait.objects.filter(pk=request.pk).update(deadline=almost)
    Run.objects.filter(pk=run.pk).update(due_at=almost)
    serve()
    reaches(run, "timed_out")
    assert Wait.objects.get(pk=request.pk).closed_at >= almost
