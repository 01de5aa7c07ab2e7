"""A version is stored whole, so that no later default changes a live run."""

from importlib import import_module

import pytest

import workflows
from tests.support.runs import approval, child, define, event, step
from workflows.graph.structure import FORMAT
from workflows.models import DefinitionVersion
from workflows.models.definitions import graph_of

pytestmark = pytest.mark.django_db

NODES = {
    "step": step(),
    "approval": approval(fields={"note": {}}),
    "event": event(key="input.n"),
    "timer": {"type": "timer", "delay": "1h"},
    "choice": {"type": "choice", "cases": {"any": True}},
    "workflow": child("flow"),
}


@pytest.fixture
def version():
    return define(NODES, input={"n": {}})


def test_every_option_is_stored_and_both_forms_publish_as_the_same_version(version):
    assert version.document["nodes"]["step"]["attempt_timeout"] == "10m"
    assert workflows.publish(version.document) == version
    assert workflows.publish(version.graph.document) == version


def test_the_defaults_are_still_those_of_the_first_format(version):
    """If an option's default has changed, FORMAT must too. A new option needs a migration."""
    whole = import_module("workflows.migrations.0005_convert_people").whole
    assert (FORMAT, version.document) == (1, whole(version.graph.document))


def test_a_later_format_is_not_guessed_at(version):
    DefinitionVersion.objects.update(format=FORMAT + 1)
    graph_of.cache_clear()
    with pytest.raises(LookupError, match="newer release"):
        graph_of(version.digest)
