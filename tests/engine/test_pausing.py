import pytest

import workflows
from tests.support.runs import begin, node, send, status, step, written
from workflows import Pause, handler
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


def test_a_paused_step_resumes_with_its_state_and_the_event():
    run = begin({"pay": step("pause", config={"key": 42})})
    [wait] = workflows.describe(run)["waits"]
    assert (wait["event"], wait["key"], wait["state"]) == ("settled", "42", {"attempt": 1})
    assert (status(run), written(run)) == ("paused", ["pay"])
    workflows.send_event("settled", {"fee": 1}, key="42")
    drain()
    assert node(run, "pay")["result"] == {"state": {"attempt": 1}, "data": {"fee": 1}}
    assert (node(run, "pay")["attempts"], written(run)) == (1, ["pay"])


def test_a_step_may_pause_again():
    @handler("collect")
    def collect(ctx):
        parts = [*ctx.state, ctx.event.data] if ctx.event else []
        return parts if len(parts) == 3 else Pause("part", state=parts)

    run = begin({"collect": step("collect")})
    for part in "abc":
        workflows.send_event("part", part, run=run)
    drain()
    assert node(run, "collect")["result"] == ["a", "b", "c"]


def test_a_retry_repeats_the_resume_and_never_the_part_before_the_pause():
    seen = []

    @handler("settle")
    def settle(ctx):
        seen.append((ctx.attempt, ctx.state, ctx.event.data))
        if len(seen) < 3:
            raise OSError

    run = begin({"pay": step("pause", resume="settle", retries=1, retry_delay=0)})
    send(run, "settled", "ok")
    assert status(run) == "failed"
    workflows.retry(run, "pay")
    drain()
    assert seen == [(attempt, {"attempt": 1}, "ok") for attempt in (1, 2, 3)]
    assert (status(run), written(run)) == ("success", ["pay"])


ENDINGS = {
    "failed": lambda run: send(run, "settled", error="declined"),
    "timed_out": lambda run: advance("1h"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_error_or_a_deadline_ends_a_pause_whatever_its_retries(ending):
    options = {"retries": 3, "retry_delay": 0, "compensate": "undo"}
    run = begin({"pay": step("pause", config={"timeout": "1h"}, **options)})
    ENDINGS[ending](run)
    assert (status(run), written(run)) == (ending, ["pay", "undo pay"])


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_pause_may_ask_to_start_over_while_retries_last(ending):
    config = {"timeout": "1h", "retry": True}
    run = begin({"pay": step("pause", config=config, retries=1, retry_delay=0)})
    ENDINGS[ending](run)
    assert (status(run), written(run)) == ("paused", ["pay", "pay"])
    ENDINGS[ending](run)
    assert (status(run), node(run, "pay")["attempts"]) == (ending, 2)


@pytest.mark.parametrize(
    ("pause", "words"),
    [
        (Pause(""), "event is empty"),
        (Pause("x", state=object()), "state holds an object"),
        (Pause("x", timeout="soon"), "not a duration"),
        (Pause("x", key=[1]), "key must be text"),
    ],
)
def test_a_faulty_pause_fails_the_step(pause, words):
    handler("odd")(lambda ctx: pause)
    assert words in node(begin({"pay": step("odd")}), "pay")["error"]
