"""No stage of a run, and no kind of edge, lets a handler past a changed subject."""

import pytest

import workflows
from tests.engine.rewinds.support import SUBJECT, asked, edit, named, say_yes, set_result, submit
from tests.site.models import Claim
from tests.support.runs import approval, define, event, reason, reject, send, status, step, written
from workflows import Conflict, Pause, handler
from workflows.testing import advance, drain

TOLD_AND_WAITING = {
    "boss": approval(),
    "tell": step(after="boss", compensate="undo"),
    "reply": event(after="tell", timeout="1d"),
}


@pytest.mark.parametrize("signal", [True, False])
@pytest.mark.parametrize("tolerate", [[], ["timed_out"]])
def test_a_timeout_pays_nothing_that_was_edited(signal, tolerate, claim, paid, max_):
    reply = {**TOLD_AND_WAITING["reply"], "tolerate": tolerate}
    cheque = step("pay", after="reply:timed_out")
    run = submit(claim, {**TOLD_AND_WAITING, "reply": reply, "cheque": cheque})
    say_yes(max_)
    edit(10_000) if signal else Claim.objects.update(amount=10_000)
    advance("1d")
    assert (paid, status(run)) == ([], "blocked")
    edit(100)
    assert (paid, status(run)) == ([100], "success" if tolerate else "timed_out")


@pytest.mark.parametrize("signal", [True, False])
@pytest.mark.parametrize("on_end", [None, "pay"])
def test_a_run_does_not_succeed_on_other_values(signal, on_end, claim, paid, max_):
    run = submit(claim, TOLD_AND_WAITING, on_end=on_end)
    say_yes(max_)
    edit(10_000) if signal else Claim.objects.update(amount=10_000)
    send(run)
    assert (paid, status(run)) == ([], "blocked")
    Claim.objects.update(amount=100)
    advance("1m")
    assert (paid, status(run)) == ([100] if on_end else [], "success")


def test_a_blocked_run_is_undone_and_ended_once_it_is_cancelled(claim, max_):
    run = submit(claim, TOLD_AND_WAITING, on_end="write")
    say_yes(max_)
    edit(10_000)
    advance("1d")
    assert status(run) == "blocked"
    workflows.cancel(run)
    drain()
    assert (status(run), written(run)) == ("cancelled", ["undo tell", "on_end"])


def test_a_paused_step_is_not_resumed_on_other_values(claim, paid, max_):
    run = submit(claim, {"boss": approval(), "x": step("pause", after="boss", resume="pay")})
    say_yes(max_)
    Claim.objects.update(amount=10_000)
    send(run, "settled")
    assert (paid, status(run)) == ([], "blocked")


def test_deleting_a_rejected_subject_leaves_the_run_rejected(claim, paid, max_):
    nodes = {
        "boss": approval(),
        "wait": event(after="boss:rejected"),
        "x": step("pay", after="wait"),
    }
    run = submit(claim, nodes)
    reject(run, "boss", max_)
    claim.delete()
    drain()
    assert (status(run), paid) == ("rejected", [])


def test_a_subject_that_cannot_be_read_fails_no_step(claim, max_):
    nodes = {"boss": approval(), "go": event(after="boss"), "x": step("write", after="go")}
    about = {"model": "testsite.Claim", "fields": "per_cent"}
    workflows.publish({"name": "flow", "subject": about, "nodes": nodes})
    run = workflows.start("flow", subject=claim)
    say_yes(max_)
    Claim.objects.update(amount=0)
    send(run)
    assert "cannot be read" in reason(run)
    edit(100)
    assert (status(run), written(run)) == ("success", ["x"])


def test_a_handler_is_given_the_values_that_were_approved(claim, calls):
    submit(claim, {"x": step("spy")})
    assert calls[0].subject_values == {"amount": 100}


class TestAResultSetByHand:
    @pytest.fixture
    def run(self, claim, max_):
        handler("transfer")(lambda ctx: Pause("settled"))
        pay = step("transfer", after="boss", compensate="ok")
        run = submit(claim, {"boss": approval(), "pay": pay, "delivered": event(after="pay")})
        say_yes(max_)
        return run

    @pytest.mark.parametrize("has_failed", [True, False])
    def test_is_refused_while_the_subject_differs(self, has_failed, run):
        if has_failed:
            send(run, "settled", error="Bounced")
        Claim.objects.update(amount=101)
        with pytest.raises(Conflict) as refusal:
            workflows.set_result(run, "pay", "Cheque 17")
        assert refusal.value.code == "subject_changed"

    def test_is_a_point_of_no_return_though_the_step_was_undone(self, run, max_):
        send(run, "settled", error="Bounced")
        set_result(run, "pay", "Cheque 17")
        edit(101)
        assert (status(run), asked(max_)) == ("blocked", [])

    def test_for_on_end_announces_no_success_on_other_values(self, claim, max_):
        run = submit(claim, {"boss": approval()}, on_end="fail")
        say_yes(max_)
        Claim.objects.update(amount=10_000)
        set_result(run, "on_end")
        assert (status(run), asked(max_)) == ("paused", ["boss"])


def test_a_step_that_reads_the_subject_late_is_not_begun_on_values_that_have_changed(claim):
    quoted = []

    def quote(ctx):
        quoted.append(ctx.subject_values["amount"])
        return ctx.subject.purpose

    define({"quote": step(named(quote))}, subject=SUBJECT)
    workflows.start("flow", subject=claim)
    Claim.objects.update(amount=9000)
    drain()

    assert quoted == [9000]
