import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import workflows
from tests.support.runs import approval, event, step
from workflows.engine.commands.definitions import validate
from workflows.models import Definition

GOOD = "name: good\nnodes:\n  no: {handler: ok}\n  yes: {handler: ok, after: no}\n"
BAD = """\
name: bad
nodes:
  finance: {type: approval, approvers: "group:Finance"}
  pay:
    handler: ok
    after: finanse
    retrys: 2
"""
PARENT = "name: parent\nnodes:\n  a: {type: workflow, workflow: good}\n"
SCHEMA = Path(workflows.__file__).parent / "static/workflows/definition.schema.json"


def save(**files):
    for name, text in files.items():
        Path(f"{name}.yaml").write_text(text)
    return [f"{name}.yaml" for name in files]


def test_validate_gives_every_problem_its_file_line_place_and_remedy(cli):
    result = cli("validate", *save(bad=BAD, good=GOOD, twice="a: 1\na: 2"), "absent.yaml")
    assert result.code == 1
    assert result.out.splitlines() == [
        'bad.yaml:6: nodes.pay.after: there is no node "finanse". Did you mean "finance"?',
        'bad.yaml:7: nodes.pay.retrys: there is no option "retrys" here. Did you mean "retries"?',
        'twice.yaml:2: "a" is already given on line 1. Remove or rename one of them.',
        "absent.yaml: No such file or directory.",
    ]


def test_validate_stores_nothing_and_answers_in_json(cli):
    assert cli("validate", "-", "--json", stdin=GOOD).json == [
        {"file": "<stdin>", "workflow": "good", "problems": []}
    ]
    [file] = cli("validate", "-", "--json", stdin=BAD).json
    assert [(each["line"], each["place"]) for each in file["problems"]] == [
        (6, "nodes.pay.after"),
        (7, "nodes.pay.retrys"),
    ]
    assert not Definition.objects.exists()


def test_publishing_the_same_content_again_changes_nothing(cli):
    assert 'published "good" as version 1' in cli("publish", *save(good=GOOD)).out
    assert "unchanged" in cli("publish", *save(good="# a note\n" + GOOD)).out
    [answer] = cli("publish", *save(good=GOOD + "title: New\n"), "--json").json
    assert (answer["version"], answer["changed"]) == (2, True)


def test_a_parent_can_come_before_its_child_in_one_call(cli):
    assert "Publish it first" in cli("validate", *save(parent=PARENT)).out
    assert cli("validate", *save(parent=PARENT, good=GOOD)).code == 0
    assert cli("publish", "parent.yaml", "good.yaml").code == 0
    assert Definition.objects.count() == 2


@pytest.mark.parametrize(
    ("other", "words"),
    [(BAD, "finanse"), (GOOD, "has this name too"), (GOOD.replace("good", "coded"), "in Python")],
)
def test_one_bad_file_publishes_none(cli, other, words):
    workflows.Workflow("coded")
    result = cli("publish", *save(good=GOOD, other=other))
    assert (result.code, words in result.out) == (1, True)
    assert not Definition.objects.exists()


def test_new_workflows_that_start_each_other_are_refused(cli):
    back = "name: good\nnodes:\n  a: {type: workflow, workflow: parent}\n"
    assert "start each other" in cli("publish", *save(parent=PARENT, good=back)).err


def test_the_shipped_schema_is_current(cli):
    remedy = f"Run: python manage.py workflows schema > {SCHEMA}"
    assert cli("schema").json == json.loads(SCHEMA.read_text()), remedy
    Draft202012Validator.check_schema(cli("schema").json)


@pytest.mark.parametrize(
    ("valid", "nodes"),
    [
        (True, {"a": step(retries=2, retry_delay="3 days"), "b": step(after=["a"], when=True)}),
        (True, {"a": approval(quorum="all", timeout=60, fields={"n": {"type": "decimal"}})}),
        (True, {"a": event(["x", "y"]), "b": {"type": "timer", "delay": "1h", "after": "a:x"}}),
        (True, {"a": {"type": "choice", "cases": {"big": "1 > 2", "rest": True}}}),
        (True, {"a": {"type": "workflow", "workflow": "flow", "for_each": "input.items"}}),
        (False, {}),
        (False, {"a": {}}),
        (False, {"a": "ok"}),
        (False, {"a:b": step()}),
        (False, {"a": step(retrys=1)}),
        (False, {"a": step(approvers="group:A")}),
        (False, {"a": step(type="stop")}),
        (False, {"a": step(retry_delay="soon")}),
        (False, {"a": {"type": "approval"}}),
        (False, {"a": approval(quorum=0)}),
        (False, {"a": approval(fields={"n": {"type": "money"}})}),
    ],
)
def test_the_schema_and_the_validator_agree(db, valid, nodes):
    document = {"$schema": "definition.schema.json", "name": "flow", "nodes": nodes}
    assert Draft202012Validator(json.loads(SCHEMA.read_text())).is_valid(document) == valid
    if valid:
        assert list(validate(document).nodes) == list(nodes)
    else:
        with pytest.raises(workflows.DefinitionError):
            validate(document)
