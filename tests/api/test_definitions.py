from urllib.parse import quote

import workflows
from tests.support.runs import approval, define, step
from workflows.engine.commands.definitions import publish_code
from workflows.models import Definition, DefinitionVersion

AMOUNT = {"amount": {"type": "decimal", "min": 0.5}}


def test_publishing_makes_a_version_only_for_new_content(operator):
    first = {"name": "a/b 费用", "input": AMOUNT, "nodes": {"ask": approval(timeout=1.5)}}
    second = {**first, "title": "Second"}
    versions = [operator.post("definitions/", each, 201) for each in (first, first, second)]
    assert [each["version"] for each in versions] == [1, 1, 2]
    path = f"definitions/{quote(first['name'])}/"
    assert operator.get(path) == versions[2]
    assert operator.get(f"{path}?number=1") == versions[0]
    operator.get(f"{path}?number=3", 404)
    assert operator.post("definitions/", versions[0]["document"], 201)["version"] == 1


def test_a_bad_definition_gets_every_problem_at_its_place(operator):
    nodes = {"finance": step(), "pay": step("okk", after="finanse")}
    refusal = operator.post("definitions/", {"name": "flow", "nodes": nodes}, 400)
    assert refusal["code"] == "invalid_definition"
    assert refusal["fields"].keys() == {"nodes.pay.after", "nodes.pay.handler"}
    assert operator.post("definitions/", [], 400)["code"] == "invalid_definition"


def test_a_starter_sees_the_form_of_their_workflows_and_no_document(requester):
    define({"a": step(config={"token": "HIDDEN"})}, input=AMOUNT, starters="user:ana")
    define({"a": step()}, name="other", starters="group:Finance")
    assert [each["name"] for each in requester.get("definitions/")["results"]] == ["flow"]
    shown = requester.get("definitions/flow/")
    assert (shown["can_start"], shown["input"][0]["name"]) == (True, "amount")
    assert "HIDDEN" not in str(shown)
    requester.get("definitions/other/", 404)
    requester.get("definitions/flow/?number=1", 403)


def test_a_workflow_written_in_python_is_listed_before_its_first_run(operator):
    workflows.Workflow("coded", title="Old").approval("ask", approvers="group:Managers")
    assert operator.get("definitions/coded/")["version"] == 1
    assert not Definition.objects.exists()  # a GET writes nothing
    publish_code()  # as `migrate` and a worker do
    workflows.Workflow("coded", title="In code").approval("ask", approvers="group:Managers")
    define({"a": step()})
    page = operator.get("definitions/?page_size=1")
    assert [each["title"] for each in page["results"]] == ["In code"]
    assert (page["results"][0]["version"], DefinitionVersion.objects.count()) == (2, 2)
    assert operator.get(page["next"])["results"][0]["name"] == "flow"
    refusal = operator.post("definitions/", {"name": "coded", "nodes": {"a": step()}}, 409)
    assert refusal["code"] == "defined_in_code"
