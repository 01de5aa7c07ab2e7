import pytest

import workflows
from tests.support.runs import (
    approval,
    begin,
    child,
    define,
    event,
    person,
    race,
    step,
    task,
    timer,
)
from workflows.models import Run
from workflows.reading.trial import forecast

pytestmark = pytest.mark.django_db


def test_a_trial_leaves_out_whoever_a_run_would_exclude(max_):
    person("mia", "Managers")
    graph = define({"gate": approval(exclude="from:input.author")}).graph
    [panel] = forecast(graph, Run(input={"author": "Max"}), {})["gate"].panels
    assert panel.names == ["mia"]


@pytest.mark.parametrize(
    "node",
    [
        {"type": "timer", "until": "input.day"},
        event(key="input.absent"),
        event(key="[1]"),
        child(input={"n": "input.absent"}),
        child(input={"n": "input.day"}),
        approval(fields={"text": {"initial": "input.absent"}}),
        approval(escalate_after="1d", escalate_to="from:input.absent"),
        approval(for_each="[]"),
        step(when="input.day"),
        task(due="from:input.day"),
        approval(quorum="from:input.day"),
    ],
)
def test_a_trial_fails_where_a_run_does_and_says_the_same(node, max_):
    define({"x": step()}, "inner", input={"n": {"type": "integer"}})
    run = begin({"it": node}, {"day": "soon"})
    tried = forecast(run.graph, Run(input=run.input), {})["it"]
    real = workflows.describe(run)["nodes"]["it"]
    assert (tried.status, tried.error) == ("failed", real["error"])


@pytest.mark.parametrize(
    ("nodes", "doubt"),
    [
        ({"it": task(outcomes=["a", "b"])}, "which outcome is chosen: a, b"),
        ({"a": task(), "b": timer("1h"), "it": race("a", "b")}, "which comes first: a, b"),
    ],
)
def test_a_trial_follows_an_outcome_or_a_winner_once_it_is_given_one(nodes, doubt, cleo):
    graph = define({**nodes, "left": step(after="it:a"), "right": step(after="it:b")}).graph
    assert doubt in forecast(graph, Run(input={}), {})["it"].doubt
    tried = forecast(graph, Run(input={}), {"it": "b"})
    assert (tried["left"].status, tried["right"].status) == ("skipped", "success")
