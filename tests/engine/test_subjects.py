"""What was approved is what runs."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction
from django.utils import timezone, translation

import workflows
from tests.site.models import Claim, Contract, Entry
from tests.support.runs import (
    approval,
    approve,
    begin,
    define,
    event,
    reject,
    send,
    status,
    statuses,
    step,
    wait,
    written,
)
from workflows import Conflict, InvalidInput, NotFound, handler, inbox
from workflows.engine.execution.runner import Runner
from workflows.models import Run
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db

SUBJECT = {"model": "testsite.Claim", "fields": ["amount", "manager"]}
EXPENSE = {
    "manager": approval(title="Pay {subject.amount}"),
    "finance": approval("group:Finance", after="manager", when="subject.amount > 1000"),
    "pay": step("pay", after="finance"),
}


@pytest.fixture
def claim(max_):
    return Claim.objects.create(amount=500, manager=max_)


@pytest.fixture
def paid():
    amounts = []
    handler("pay")(lambda ctx: amounts.append(Claim.objects.get().amount))
    return amounts


def submit(claim, nodes=EXPENSE, **header):
    return begin(nodes, about=claim, **{"subject": SUBJECT, **header})


def update(amount):
    Claim.objects.update(amount=amount)


def save(claim, **values):
    claim.__dict__.update(values)
    claim.save()
    drain()


def round_of(run):
    return workflows.describe(run)["round"]


def test_a_claim_raised_after_its_approval_is_not_paid_until_both_have_approved(
    claim, paid, max_, fin
):
    run = submit(claim)
    workflows.approve(wait(run, "manager"), user=max_)
    update(50_000)
    drain()
    assert (paid, inbox(max_).get().title) == ([], "Pay 50000.00")
    approve(run, "manager", max_)
    assert paid == []
    approve(run, "finance", fin)
    assert (paid, status(run), round_of(run)) == ([50_000], "success", 2)
    assert [entry.round for entry in run.history.filter(kind="approved")] == [1, 2, 2]


def test_a_change_between_the_planning_and_the_call_is_caught(claim, paid, max_):
    class Slow(Runner):
        def execute(self, claim):
            update(50_000)
            return super().execute(claim)

    run = submit(claim)
    workflows.approve(wait(run, "manager"), user=max_)
    Slow().work()
    assert (paid, round_of(run)) == ([], 2)


@pytest.mark.parametrize("decide", [workflows.approve, workflows.reject])
def test_a_decision_that_meets_a_changed_subject_is_refused(decide, claim, paid, max_):
    run = submit(claim)
    request = wait(run, "manager")
    update(10_000)
    with pytest.raises(Conflict, match="has changed"):
        decide(request, user=max_)
    drain()
    with pytest.raises(Conflict, match="withdrawn for a new round"):
        decide(request, user=max_)
    [change] = run.history.get(kind="new_round").data["changes"]
    assert (change["field"], change["old"], change["new"]) == ("amount", 500, 10_000)


def test_a_save_is_noticed_at_once_but_only_a_real_change_counts(claim, paid):
    run = submit(claim)
    save(claim, note="Not listed", amount="500.0")
    assert round_of(run) == 1
    save(claim, amount=600)
    assert round_of(run) == 2


def test_the_approver_may_come_from_the_subject(claim, max_, fin):
    submit(claim, {"boss": approval("from:subject.manager")})
    save(claim, manager_id=fin.pk)
    assert (inbox(max_).count(), inbox(fin).count()) == (0, 1)


def test_a_deleted_subject_cancels_the_run(claim, paid, max_):
    run = submit(claim)
    claim.delete()
    drain()
    assert (status(run), inbox(max_).count()) == ("cancelled", 0)


def test_a_subject_may_have_a_uuid_key(max_):
    contract = Contract.objects.create(text="One")
    subject = {"model": "testsite.Contract", "fields": "text"}
    run = submit(contract.pk.hex.upper(), {"boss": approval()}, subject=subject)
    save(contract, text="Two")
    assert (list(workflows.runs_for(contract)), round_of(run)) == ([run], 2)
    approve(run, "boss", max_)
    assert status(run) == "success"


def test_a_subject_has_one_live_run_of_a_workflow(claim, max_):
    first = submit(claim, {"boss": approval(timeout="1h")})
    with pytest.raises(Conflict, match="already has a live run"):
        workflows.start("flow", subject=claim)
    advance("1h")
    workflows.start("flow", subject=claim)
    with pytest.raises(Conflict, match="already has a live run"):
        workflows.retry(first, "boss")
    assert status(first) == "timed_out"


def test_the_subject_must_be_a_saved_object_of_the_declared_model(claim, max_):
    define({"boss": approval()}, subject=SUBJECT)
    for wrong in (None, Claim(amount=1), max_):
        with pytest.raises(InvalidInput, match=r"needs a saved testsite\.Claim"):
            workflows.start("flow", subject=wrong)
    for absent in (claim.pk + 1, "text", 10**30):
        with pytest.raises(NotFound):
            workflows.start("flow", subject=absent)


def test_what_a_step_does_to_its_subject_is_the_runs_own_doing(claim, paid, max_):
    @handler("round up")
    def round_up(ctx):
        ctx.subject.amount = 501
        ctx.subject.save()

    nodes = {"boss": approval(), "x": step("round up", after="boss"), "pay": step("pay", after="x")}
    run = submit(claim, nodes)
    approve(run, "boss", max_)
    assert (status(run), round_of(run), paid) == ("success", 1, [501])
    assert workflows.describe(run)["subject"]["values"]["amount"] == "501.00"


@pytest.mark.parametrize("remedy", ["success", "cancelled"])
def test_after_the_payment_a_change_blocks_the_steps_still_to_come(remedy, claim, max_):
    nodes = {"boss": approval(), "pay": step("write", after="boss"), "go": event(after="pay")}
    run = submit(claim, {**nodes, "ship": step("write", after="go")})
    approve(run, "boss", max_)
    update(50_000)
    send(run)
    assert (status(run), round_of(run), written(run)) == ("blocked", 1, ["pay"])
    assert "amount changed too late" in workflows.describe(run)["reason"]
    update(500) if remedy == "success" else workflows.cancel(run)
    advance("1m")
    assert (status(run), "ship" in written(run)) == (remedy, remedy == "success")


def test_an_edit_never_erases_a_rejection(claim, max_):
    run = submit(claim, {"boss": approval(), "tell": event(after="boss:rejected")})
    workflows.reject(wait(run, "boss"), user=max_)
    save(claim, amount=1)
    save(claim, amount=2)
    send(run)
    assert (status(run), round_of(run)) == ("rejected", 1)


def test_edits_made_before_resubmitting_are_one_round(claim, max_):
    run = submit(claim, {"boss": approval(allow_send_back=True)})
    workflows.send_back(wait(run, "boss"), user=max_, comment="Less")
    save(claim, amount=400)
    save(claim, amount=300)
    assert not inbox(max_).exists()
    workflows.resubmit(run, user=None)
    drain()
    approve(run, "boss", max_)
    assert (status(run), round_of(run)) == ("success", 2)


def test_a_retry_checks_the_subject_again(claim, max_):
    run = submit(claim, {"boss": approval(), "x": step("fail", after="boss", config={"times": 1})})
    approve(run, "boss", max_)
    update(50_000)
    workflows.retry(run, "x")
    drain()
    assert (status(run), written(run)) == ("blocked", [])


def test_on_end_announces_no_success_for_values_that_nobody_approved(claim, max_):
    run = submit(claim, {"boss": approval()}, on_end="fail")
    approve(run, "boss", max_)
    update(50_000)
    workflows.retry(run, "on_end")
    drain()
    assert (statuses(run), round_of(run)) == ({"boss": "paused"}, 2)


def test_a_subject_that_cannot_be_read_refuses_decisions_and_blocks_the_run(claim, max_):
    run = submit(claim, {"boss": approval()}, subject={**SUBJECT, "fields": "per_cent"})
    update(0)
    with pytest.raises(Conflict):
        reject(run, "boss", max_)
    drain()
    assert "The subject cannot be read" in workflows.describe(run)["reason"]
    save(claim, amount=500)
    approve(run, "boss", max_)
    assert status(run) == "success"


def test_a_step_may_change_its_subject_before_it_first_reads_it(claim, max_):
    handler("early")(lambda ctx: update(501) or ctx.subject.purpose)
    run = submit(claim, {"x": step("early", redo=True), "boss": approval(after="x")})
    assert (status(run), round_of(run), Claim.objects.get().amount) == ("paused", 1, 501)


def test_a_persons_language_and_time_zone_are_no_change(claim, max_, monkeypatch):
    local = property(
        lambda self: [translation.gettext("Yes"), timezone.get_current_timezone_name()]
    )
    monkeypatch.setattr(Claim, "local", local, raising=False)
    run = submit(claim, {"boss": approval()}, subject={**SUBJECT, "fields": "local"})
    with translation.override("de"), timezone.override("Europe/Berlin"):
        workflows.approve(wait(run, "boss"), user=max_)
    drain()
    assert status(run) == "success"


def test_a_stopped_run_says_why_its_last_request_cannot_be_decided(claim, max_):
    nodes = {"x": step("fail", redo=True), "write off": approval(after="x:failed")}
    run = submit(claim, {**nodes, "boss": approval()})
    reject(run, "boss", max_)
    save(claim, amount=1)
    assert "changed after the run had stopped" in workflows.describe(run)["reason"]
    save(claim, amount=500)
    approve(run, "write off", max_)
    assert status(run) == "rejected"


class TestInAChildRun:
    def submit(self, claim, nodes, **outer):
        define(nodes, "inner")
        define({"down": {"type": "workflow", "workflow": "inner"}}, "middle")
        sub = {"type": "workflow", "workflow": "middle", "after": list(outer)}
        return submit(claim, {**outer, "sub": sub})

    def test_a_decision_meets_the_change(self, claim, max_):
        run = self.submit(claim, {"boss": approval()})
        update(50_000)
        with pytest.raises(Conflict, match="has changed"):
            workflows.approve(inbox(max_).get(), user=max_)
        drain()
        assert (round_of(run), inbox(max_).count(), Run.objects.count()) == (2, 1, 3)

    def test_no_step_runs_on_values_that_nobody_approved(self, claim, paid, max_):
        run = self.submit(claim, {"boss": approval(), "pay": step("pay", after="boss")})
        workflows.approve(inbox(max_).get(), user=max_)
        update(50_000)
        drain()
        assert (paid, round_of(run)) == ([], 2)

    @pytest.mark.parametrize("asked_in", ["child", "parent"])
    def test_a_change_between_the_planning_and_the_call_is_caught(
        self, asked_in, claim, paid, max_
    ):
        class Slow(Runner):
            def execute(self, claim):
                update(50_000)
                return super().execute(claim)

        if asked_in == "child":
            run = self.submit(claim, {"boss": approval(), "pay": step("pay", after="boss")})
        else:
            run = self.submit(claim, {"pay": step("pay")}, boss=approval())
        workflows.approve(inbox(max_).get(), user=max_)
        Slow().work()
        assert (paid, round_of(run)) == ([], 2)

    @pytest.mark.only_on("postgresql", "mysql")
    @pytest.mark.django_db(transaction=True)
    def test_nobody_can_change_it_while_an_approved_step_runs(self, claim, max_):
        def is_free():
            try:
                with transaction.atomic():
                    return bool(Claim.objects.select_for_update(skip_locked=True))
            finally:
                connection.close()

        found = {}
        with ThreadPoolExecutor(1) as pool:
            handler("look")(lambda ctx: found.update({ctx.node: pool.submit(is_free).result()}))
            nodes = {"before": step("look"), "boss": approval(), "pay": step("look", after="boss")}
            self.submit(claim, nodes)
            workflows.approve(inbox(max_).get(), user=max_)
            drain()
        assert found == {"before": True, "pay": False}

    @pytest.mark.parametrize(("paid", "then"), [(False, "paused"), (True, "blocked")])
    def test_on_end_announces_no_success_for_other_values(self, paid, then, claim, max_):
        define({"boss": approval()}, "inner", on_end="write")
        run = submit(
            claim, {"sub": {"type": "workflow", "workflow": "inner"}, "pay": step(when=str(paid))}
        )
        request = workflows.approve(inbox(max_).get(), user=max_)
        update(50_000)
        drain()
        assert (status(run), Entry.objects.count()) == (then, 0)
        save(claim, amount=500) if paid else workflows.approve(inbox(max_).get(), user=max_)
        drain()
        assert (status(run), Entry.objects.get(run=request.run_id).note) == ("success", "success")

    def test_a_payment_is_not_made_again_for_a_new_round(self, claim, paid, max_):
        nodes = {"pay": step("pay"), "receipt": event(after="pay")}
        run = self.submit(claim, nodes, boss=approval())
        approve(run, "boss", max_)
        save(claim, amount=600)
        assert (paid, round_of(run), status(run)) == ([500], 1, "blocked")

    def test_an_edit_never_erases_a_rejection(self, claim, max_):
        run = self.submit(claim, {"boss": approval(), "tell": event(after="boss:rejected")})
        workflows.reject(inbox(max_).get(), user=max_)
        save(claim, amount=1)
        assert (status(run), round_of(run)) == ("rejected", 1)
