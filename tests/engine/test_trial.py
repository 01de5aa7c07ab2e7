import pytest

from tests.support.runs import approval, define, person
from workflows.engine.trial import forecast
from workflows.models import Run

pytestmark = pytest.mark.django_db


def test_a_trial_leaves_out_whoever_a_run_would_exclude(max_):
    person("mia", "Managers")
    graph = define({"gate": approval(exclude="from:input.author")}).graph
    [panel] = forecast(graph, Run(input={"author": "Max"}), {})["gate"].panels
    assert panel.names == ["mia"]
