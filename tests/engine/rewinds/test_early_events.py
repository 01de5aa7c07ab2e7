"""An event that came before its wait is about the calls that had been made by then."""

import pytest

import workflows
from tests.engine.rewinds.support import edit, named, say_yes, submit
from tests.support.runs import approval, child, define, event, node, send, status, step
from workflows import Pause
from workflows.models import Run
from workflows.testing import drain


def deploying(build, **tests):
    return {
        "build": build,
        "boss": approval(after="build"),
        "tests": event("tested", after="boss", **tests),
        "deploy": step("pay", after="tests"),
    }


@pytest.mark.parametrize(
    "build", [step(redo=True), step(redo=True, for_each="[1, 2]"), child("builder")], ids=str
)
def test_it_is_discarded_when_a_step_above_is_called_again(build, claim, paid, max_):
    define({"compile": step(redo=True)}, "builder")
    run = submit(claim, deploying(build))
    send(run, "tested", id="first")
    edit(9000)
    say_yes(max_)
    send(run, "tested", id="first")
    assert paid == []

    send(run, "tested")
    assert paid == [9000]


def test_one_for_a_child_is_discarded_too(claim, max_):
    define({"boss": approval(), "tests": event("tested", after="boss")}, "inner")
    run = submit(claim, {"build": step(redo=True), "sub": child(after="build")})
    send(Run.objects.get(workflow="inner"), "tested")
    edit(9000)
    say_yes(max_)
    assert status(run) == "paused"


@pytest.mark.parametrize(
    "nodes", [deploying(step(redo=False)), deploying(step(redo=True), redo=False)], ids=str
)
def test_it_is_kept_if_it_does_not_rest_on_a_call_that_is_made_again(nodes, claim, paid, max_):
    run = submit(claim, nodes)
    send(run, "tested")
    edit(9000)
    say_yes(max_)
    assert paid == [9000]


def test_it_may_come_before_the_first_call(db, max_):
    define({**deploying(step(redo=True)), "deploy": step(after="tests")})
    run = workflows.start("flow")
    workflows.send_event("tested", run=run)
    say_yes(max_)
    drain()
    assert status(run) == "success"


def test_a_reply_to_a_steps_last_call_does_not_resume_its_next(claim, max_):
    build = named(lambda ctx: ctx.event.data if ctx.event else Pause("built"))
    run = submit(claim, {"boss": approval(), "build": step(build, after="boss", redo=True)})
    say_yes(max_)
    edit(9000)
    send(run, "built", "for 100")
    say_yes(max_)
    send(run, "built", "for 9000")
    assert node(run, "build")["result"] == "for 9000"
