"""What a new round keeps, in the run and in its children."""

from datetime import timedelta

import pytest
from django.core.checks import run_checks

import workflows
from tests.engine.rewinds.support import asked, edit, go_round, in_turn, named, say_yes, submit
from tests.engine.test_children import all_written
from tests.support.runs import (
    approval,
    begin,
    child,
    define,
    event,
    node,
    reason,
    reject,
    send,
    status,
    step,
    wait,
    written,
)
from workflows import DefinitionError, Fail, Pause, clock, handler
from workflows.models import Run
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


def boss(**options):
    return approval(allow_send_back=True, **options)


@pytest.mark.parametrize(("commit", "again"), [("aaa", ["boss"]), ("bbb", [])])
def test_an_event_is_awaited_again_only_if_its_key_changes(commit, again, max_):
    run = begin({"ci": event(key="input.commit"), "boss": boss(after="ci")}, {"commit": "aaa"})
    workflows.send_event("go", key="aaa")
    drain()
    go_round(run, max_, {"commit": commit})
    assert asked(max_) == again
    workflows.send_event("go", key="bbb")
    assert asked(max_) == ["boss"]


def test_a_timer_starts_again_if_its_moment_changes(max_):
    nodes = {"due": {"type": "timer", "until": "input.day"}, "boss": boss(after="due")}
    run = begin(nodes, {"day": clock.now()})
    go_round(run, max_, {"day": clock.now() + timedelta(days=2)})
    assert asked(max_) == []
    advance("2d")
    assert asked(max_) == ["boss"]


def test_only_a_wait_below_what_starts_anew_gets_a_new_deadline(claim, max_):
    nodes = {"boss": approval(), "cooling": event(after="boss", timeout="1d")}
    run = submit(claim, {**nodes, "papers": event("papers", timeout="1d")})
    say_yes(max_)
    before = {name: wait(run, name) for name in ("cooling", "papers")}
    edit(101)
    say_yes(max_)
    assert wait(run, "cooling") != before["cooling"]
    assert wait(run, "papers") == before["papers"]


@pytest.mark.parametrize("each", [{}, {"for_each": "['acme']"}])
def test_a_step_that_is_now_waived_is_undone_and_leaves_no_wait(each, claim):
    handler("ask")(lambda ctx: Pause("checked"))
    check = step("ask", when="subject.amount > 50", redo=False, compensate="undo", **each)
    run = submit(claim, {"check": check})
    edit(10)
    assert (status(run), run.waits.open().count(), len(written(run))) == ("success", 0, 1)


def test_a_step_that_comes_back_is_not_done_twice(claim, max_):
    fee = step("write", when="subject.amount > 50", redo=False)
    run = submit(claim, {"fee": fee, "boss": approval(after="fee")})
    edit(10)
    edit(100)
    assert (node(run, "fee")["status"], written(run)) == ("success", ["fee"])


def test_a_compensation_sees_the_round_that_it_undoes(max_):
    seen = []
    handler("release")(lambda ctx: seen.append((ctx.input, list(ctx.results["first"]))))
    hold = step(after="first", redo=True, compensate="release")
    run = begin({"first": approval(), "hold": hold, "boss": boss(after="hold")}, {"n": 1})
    say_yes(max_)
    go_round(run, max_, {"n": 2})
    assert seen == [({"n": 1}, ["data", "decisions"])]


def test_an_edit_that_puts_the_list_back_unblocks_the_run(claim, max_):
    each = step("write", for_each="[subject.amount]", redo=False)
    run = submit(claim, {"each": each, "boss": approval(after="each")})
    edit(101)
    assert 'The list of "each" has changed' in reason(run)
    edit(100)
    assert (asked(max_), written(run)) == (["boss"], ["each[0]"])


def test_a_closed_request_keeps_the_values_that_it_showed(claim, client, max_):
    run = submit(claim, {"boss": approval()})
    requests = []
    for amount in (200, 300):
        requests.append(wait(run, "boss"))
        edit(amount)
    client.force_login(max_)
    shown = [client.get(f"/workflows/api/approvals/{each.id}/").json() for each in requests]
    assert [each["subject"]["values"]["amount"] for each in shown] == ["100.00", "200.00"]
    assert shown[0]["seen"] != shown[1]["seen"]


class TestAChild:
    @pytest.mark.parametrize(
        ("redo", "calls"), [(False, ["fee"]), (True, ["fee", "undo fee", "fee"])]
    )
    def test_keeps_its_run_and_follows_redo(self, redo, calls, claim, max_):
        define({"fee": step("write", redo=redo, compensate="undo")}, "inner")
        define({"down": child()}, "middle")
        submit(claim, {"sub": child("middle"), "boss": approval(after="sub")})
        edit(101)
        assert (all_written(), asked(max_), Run.objects.count()) == (calls, ["boss"], 3)

    def test_is_undone_in_its_place(self, claim, max_):
        undoable = {"redo": True, "compensate": "undo"}
        define({"b": step("write", **undoable)}, "inner")
        nodes = {"a": step("write", **undoable), "sub": child(after="a")}
        submit(claim, {**nodes, "c": step("write", after="sub", **undoable), "boss": approval()})
        edit(101)
        assert all_written()[3:] == ["undo c", "undo b", "undo a", "a", "b", "c"]

    def test_takes_its_new_input(self, claim, max_):
        define({"boss": approval(title="Pay {input.n}")}, "inner")
        submit(claim, {"sub": child(input={"n": "subject.amount"})})
        edit(101)
        assert workflows.inbox(max_).get().title == "Pay 101.00"

    def test_that_is_no_longer_needed_is_cancelled_and_undone(self, claim, max_):
        define({"hold": step("write", redo=False, compensate="undo"), "boss": approval()}, "inner")
        run = submit(claim, {"sub": child(when="subject.amount > 50")})
        edit(10)
        assert (status(run), asked(max_), all_written()) == ("success", [], ["hold", "undo hold"])
        assert Run.objects.get(parent=run).status == "cancelled"

    @pytest.mark.parametrize(("before", "after"), [([1, 2, 3], [4]), ([1], [2, 3, 4])])
    def test_for_each_item_follows_the_list(self, before, after, max_):
        define({"boss": approval(title="{input.n}")}, "inner")
        nodes = {"sub": child(for_each="input.lines", input={"n": "item"})}
        run = begin({**nodes, "clerk": boss()}, {"lines": before})
        workflows.send_back(wait(run, "clerk"), user=max_, comment="Again")
        workflows.resubmit(run, user=None, input={"lines": after})
        drain()
        titles = {each.title for each in workflows.inbox(max_)}
        assert titles == {"Clerk", *map(str, after)}
        workflows.approve_many(workflows.inbox(max_), user=max_)
        drain()
        assert (status(run), Run.objects.live().count()) == ("success", 0)

    def test_that_did_nothing_new_does_not_call_on_end_again(self, claim, max_):
        define({"fee": step("write", redo=False)}, "inner", on_end="write")
        submit(claim, {"sub": child(), "boss": approval(after="sub")})
        edit(101)
        assert (all_written(), asked(max_)) == (["fee", "on_end"], ["boss"])

    def test_keeps_the_version_that_it_had_when_its_root_started(self, max_):
        define({"old": step("write")}, "inner")
        define({"down": child()}, "middle")
        run = begin({"go": event(), "sub": child("middle", after="go")})
        define({"new": step("write")}, "inner")
        send(run)
        assert all_written() == ["old"]


class TestTheCheckThatAsksForRedo:
    def problems(self, inner, outer):
        define(inner, "inner")
        define({"down": child()}, "middle")
        try:
            define(outer, subject={"model": "testsite.Claim", "fields": "amount"})
        except DefinitionError as error:
            return [str(problem) for problem in error.problems]
        return []

    def test_finds_a_childs_step_above_an_approval(self):
        outer = {"sub": child("middle"), "boss": approval(after="sub")}
        [problem] = self.problems({"fee": step()}, outer)
        assert problem.startswith("nodes.sub.workflow")
        assert 'the step "fee" of "inner"' in problem

    def test_finds_a_step_above_a_childs_approval(self):
        [problem] = self.problems(
            {"boss": approval()}, {"fee": step(), "sub": child("middle", after="fee")}
        )
        assert problem.startswith("nodes.fee.redo")

    def test_finds_both_within_the_child(self):
        inner = {"fee": step(), "boss": approval(after="fee"), "pay": step(after="boss")}
        [problem] = self.problems(inner, {"sub": child("middle")})
        assert '"fee"' in problem

    def test_leaves_a_payment_alone(self):
        assert (
            self.problems({"pay": step()}, {"boss": approval(), "sub": child(after="boss")}) == []
        )

    def test_is_a_system_check_for_workflows_in_python(self):
        inner = workflows.Workflow("inner")
        inner.step(lambda ctx: None, name="fee")
        outer = workflows.Workflow("outer")
        sub = outer.workflow("sub", workflow=inner)
        outer.approval("boss", approvers="user:max", after=sub, allow_send_back=True)
        assert ['"fee"' in each.msg for each in run_checks() if each.id == "workflows.E030"] == [
            True
        ]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_compensation_gets_the_values_that_its_step_had(is_async, claim, max_):
    refunded = []

    def refund(ctx):
        refunded.append(ctx.subject_values["amount"])

    async def refund_later(ctx):
        refund(ctx)

    hold = step(after="boss", redo=False, compensate=named(refund_later if is_async else refund))
    run = submit(claim, {"boss": approval(), "hold": hold, "goods": event(after="hold")})
    say_yes(max_)
    edit(9000)
    reject(run, "boss", max_)
    assert (status(run), refunded) == ("rejected", [100])


def test_a_run_can_be_cancelled_while_a_round_undoes_grandchildren(claim):
    undo = in_turn(Fail("Not now"), None)
    define({"book": step(redo=True, compensate=undo)}, "inner")
    define({"each": child(for_each="[1]"), "boss": approval()}, "middle")
    run = submit(claim, {"sub": child("middle")})
    edit(9000)

    workflows.retry(Run.objects.get(workflow="inner"), "book")
    workflows.cancel(run)
    drain()

    assert not Run.objects.filter(ended_at=None).exists()


def test_a_resubmission_that_would_change_a_list_whose_steps_stand_is_refused(max_):
    book = step(for_each="input.rooms", redo=False)
    nodes = {"book": book, "boss": approval(after="book", allow_send_back=True)}
    run = begin(nodes, {"rooms": [1], "note": ""})
    with pytest.raises(workflows.InvalidInput, match=r'list of "book", but "book\[0\]"'):
        go_round(run, max_, {"rooms": [1, 2], "note": ""})

    workflows.resubmit(run, user=None, input={"rooms": [1], "note": "One will do"})
    say_yes(max_)

    assert status(run) == "success"
