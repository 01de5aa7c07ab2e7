"""A step whose worker died may have had its effect, so nothing forgets it."""

import re

import pytest

import workflows
from tests.engine.rewinds.support import asked, edit, say_yes, set_result, submit
from tests.support.pages import staff, text, visitor
from tests.support.runs import (
    approval,
    begin,
    child,
    define,
    node,
    person,
    reason,
    status,
    step,
    written,
)
from workflows import Conflict, handler
from workflows.engine.execution.runner import Runner
from workflows.models import Run
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


def approve_and_die(user):
    """The next step is claimed by a worker that is never heard of again."""
    workflows.approve(workflows.inbox(user).get(), user=user)
    [claim] = Runner().plan(claim=True).claims
    return claim.context.idempotency_key


def paying(**options):
    return {"boss": approval(), "pay": step("write", after="boss", **options)}


@pytest.mark.parametrize("in_child", [False, True])
def test_it_is_finished_under_its_key_and_then_undone(in_child, max_):
    keys = []
    handler("transfer")(lambda ctx: keys.append(ctx.idempotency_key) or "T-17")
    handler("recall")(lambda ctx: keys.append(ctx.result))
    nodes = {"boss": approval(), "pay": step("transfer", after="boss", compensate="recall")}
    define(nodes, "inner")
    run = begin({"sub": child()} if in_child else nodes)
    key = approve_and_die(max_)
    workflows.cancel(run)
    advance("1m")
    assert (status(run), keys) == ("cancelled", [key, "T-17"])


def test_with_no_compensation_the_operators_are_told(max_, mailoutbox):
    person("olga", perms=["retry_run"], email="olga@example.com")
    run = begin(paying())
    approve_and_die(max_)
    workflows.cancel(run)
    advance("1m")
    assert (status(run), written(run)) == ("cancelled", [])
    assert run.history.get(kind="step_in_doubt").node == "pay"
    [message] = mailoutbox
    assert (message.to, '"pay" was lost' in message.body) == (["olga@example.com"], True)


def test_a_later_attempt_that_raises_does_not_settle_it(max_):
    run = begin({"boss": approval(), "pay": step("fail", after="boss", compensate="undo")})
    approve_and_die(max_)
    advance("1m")
    assert '"pay" may have happened' in reason(run)
    set_result(run, "pay")
    assert (status(run), written(run)) == ("failed", ["undo pay"])


def test_only_a_step_in_doubt_can_be_said_not_to_have_happened():
    run = begin({"pay": step("fail")})
    with pytest.raises(Conflict) as refusal:
        workflows.set_result(run, "pay", None, happened=False)
    assert refusal.value.code == "not_in_doubt"


class TestWhereTheGateIsShut:
    @pytest.fixture
    def run(self, claim, max_):
        run = submit(claim, paying(compensate="undo"))
        approve_and_die(max_)
        edit(10_000)
        advance("1m")
        return run

    @pytest.mark.parametrize(("happened", "calls"), [(True, ["undo pay"]), (False, [])])
    def test_a_cancel_waits_for_the_operators_word(self, happened, calls, run):
        workflows.cancel(run)
        advance("1m")
        assert (status(run), written(run)) == ("blocked", [])
        assert '"pay" may have happened' in reason(run)
        set_result(run, "pay", happened=happened)
        assert (status(run), written(run)) == ("cancelled", calls)

    def test_one_that_did_not_happen_is_no_point_of_no_return(self, run, max_):
        set_result(run, "pay", happened=False)
        assert (asked(max_), written(run)) == (["boss"], [])

    def test_restoring_the_subject_lets_it_finish(self, run):
        workflows.cancel(run)
        drain()
        edit(100)
        assert (status(run), written(run)) == ("cancelled", ["pay", "undo pay"])

    def test_the_word_can_be_given_over_rest(self, run, client):
        client.force_login(person("olga", perms=["set_result"]))
        body = {"node": "pay", "result": None, "happened": False}
        path = f"/workflows/api/runs/{run.id}/set-result/"
        assert client.post(path, body, content_type="application/json").status_code == 200
        drain()
        assert Run.objects.get().round == 2

    def test_the_admin_asks_for_it(self, run):
        browser = visitor(staff("olga", perms=["set_result", "view_run"]))
        path = f"/admin/workflows/run/{run.id}/"
        [link] = set(re.findall(r'href="([^"]*result[^"]*)"', browser.get(f"{path}change/").text))
        assert "Did it happen?" in text(browser.get(link))
        browser.post(link, {"happened": "yes", "result": "T-17"})
        drain()
        assert node(run, "pay")["result"] == "T-17"


def test_the_operators_are_told_of_one_that_a_new_round_replaces(claim, max_):
    run = submit(claim, paying(redo=True))
    approve_and_die(max_)
    edit(9000)
    advance("1m")
    say_yes(max_)
    assert (status(run), written(run)) == ("success", ["pay"])
    assert run.history.get(kind="step_in_doubt").node == "pay"
