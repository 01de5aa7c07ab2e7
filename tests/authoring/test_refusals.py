"""Each fault in a definition, with the place and the words that its author gets."""

import pytest

from tests.support.runs import approval, define, event, step
from workflows import DefinitionError, publish
from workflows.models import Definition

pytestmark = pytest.mark.django_db

CHOICE = {"type": "choice", "cases": {"large": "input.n > 1", "small": True}}
CLAIM = {"model": "testsite.Claim", "fields": "amount"}

# The node "x" is at fault. Beside it are the step "pay", the approval "boss", the choice "size".
NODES = [
    (step(after="pey"), "after", 'there is no node "pey". Did you mean "pay"?'),
    (step(merge="zzz"), "merge", 'there is no node "zzz". Add it, or remove the edge.'),
    (step(after="size:larg"), "after", '"size" has no outcome "larg". Did you mean "large"?'),
    (step(after="pay:rejected"), "after", '"pay" has no outcome "rejected"'),
    (step(after="x"), "", "these nodes form a cycle: x → x"),
    (step(retrys=1), "retrys", 'there is no option "retrys" here. Did you mean "retries"?'),
    (step(retries="many"), "retries", "expected a valid integer, but got 'many'"),
    (step(retries=-1), "retries", "greater than or equal to 0"),
    (step(retry_delay="soon"), "retry_delay", "'soon' is not a duration. Write it like"),
    (step(attempt_timeout=0), "attempt_timeout", "must be longer than 0 seconds"),
    (step("wrte"), "handler", 'there is no handler "wrte". Did you mean "write"?'),
    (step("os.system"), "handler", 'Register it with @workflows.handler("os.system")'),
    (step(compensate="nothing.here"), "compensate", 'there is no handler "nothing.here"'),
    (step(resume="nothing.here"), "resume", 'there is no handler "nothing.here"'),
    (step(max_parallel=2), "max_parallel", "this needs `for_each`"),
    (step(tolerate="rejected"), "tolerate", 'this step cannot end "rejected"'),
    (step(tolerate="failed", hold_on_failure=True), "hold_on_failure", "held or tolerated"),
    ({}, "handler", "this option is required"),
    ("pay", "", "a node is a mapping of options"),
    ({"type": "aproval"}, "type", 'there is no node type "aproval". Did you mean "approval"?'),
    ({"approvers": "user:ana"}, "type", "these options are not a step's. Add `type: approval`."),
    ({"type": "approval"}, "approvers", "this option is required"),
    (approval([]), "approvers", "this option is empty"),
    (approval("Managers"), "approvers.0", '"Managers" names nobody. Start it with one of user:'),
    (approval("perm:approve"), "approvers.0", 'as "perm:app_label.codename"'),
    (approval("email:ana"), "approvers.0", '"ana" is not a mail address'),
    (approval("call:nothing.here"), "", 'there is no handler "nothing.here"'),
    (approval("from:input.boss"), "approvers", 'the input has no field "boss"'),
    (approval(quorum=0), "quorum", 'expected "all" or a whole number from 1, but got 0'),
    (
        approval(distinct_from="boss"),
        "distinct_from",
        '"boss" is not an approval or a task upstream',
    ),
    (approval(escalate_after="1d"), "escalate_to", "go together. Give both."),
    (approval(quorum=2, fields={"n": {"initial": "1"}}), "quorum", "needs a quorum of 1"),
    (approval(fields={"n": {"type": "choice"}}), "fields.n", "`choices` and `type: choice`"),
    (approval(tolerate="rejected"), "tolerate", 'Add a node after "x:rejected"'),
    (approval(tolerate="timed_out"), "tolerate", "no edge handles it"),
    (approval(tolerate="failed"), "tolerate", "a failed approval decided nothing"),
    (approval(after="boss:timed_out"), "", 'Add `tolerate: timed_out` to "boss"'),
    ({**CHOICE, "tolerate": "failed"}, "tolerate", "a failed choice decided nothing"),
    ({**CHOICE, "when": "true"}, "when", "a choice has no `when`"),
    ({**CHOICE, "cases": {"failed": True}}, "cases", '"failed" is a status'),
    (event(["paid", "failed"]), "event", 'an edge would read "failed" as a status'),
    ({"type": "timer"}, "delay", "either `delay` or `until`"),
    ({"type": "workflow", "workflow": "zzz"}, "workflow", 'there is no workflow "zzz"'),
    (step(when="input.n >"), "when", '"input.n >" does not parse'),
    (step(when="true) or (false"), "when", "does not parse"),
    (step(when=" "), "when", "does not parse"),
    (step(when="input.m > 1"), "when", 'the input has no field "m"'),
    (step(when="imput.n > 1"), "when", 'there is no "imput" here. Did you mean "input"?'),
    (step(when="subject.n > 1"), "when", 'there is no "subject" here'),
    (step(when="item > 1", for_each="[1]"), "when", 'there is no "item" here'),
    (step(when="results.pay == 1"), "when", '"pay" is not upstream of this node'),
    (step(when="results['pey'] == 1"), "when", 'there is no node "pey". Did you mean "pay"?'),
    (step(when="requester.upper() == 'A'"), "when", "only these can be called: len, abs"),
    (step(when="2 ** 9 > 1"), "when", "uses syntax (Pow) that expressions do not have"),
    (step(when="input.n is 1"), "when", "`is` compares only with null"),
    (step(title="Pay {input.m}"), "title", 'the input has no field "m"'),
]
HEADERS = [
    ({"titel": "x"}, "titel", 'Did you mean "title"?'),
    ({"on_end": "nothing.here"}, "on_end", 'there is no handler "nothing.here"'),
    ({"starters": "call:ok"}, "starters", "Use user:, group: or perm:"),
    ({"input": {"n": {"type": "money"}}}, "input.n.type", "but got 'money'"),
    ({"input": {"n": "decimal"}}, "input.n", "expected a mapping, but got 'decimal'"),
    ({"input": {"n": {"requierd": False}}}, "input.n.requierd", 'Did you mean "required"?'),
    ({"input": {"n": {"initial": "1"}}}, "input.n.initial", "Use `default`"),
    ({"input": {"n": {"type": "integer", "default": "x"}}}, "input.n.default", "whole number"),
    ({"input": {"n": {"type": "date", "min": "x"}}}, "input.n", "do not suit a date field"),
    ({"input": {"n": {"type": "boolean", "min": 1}}}, "input.n", "has no `min` or `max`"),
    ({"subject": {**CLAIM, "model": "testsite.Clam"}}, "subject.model", '"testsite.Claim"?'),
    ({"subject": {**CLAIM, "fields": "amont"}}, "subject.fields", 'Did you mean "amount"?'),
    ({"subject": {**CLAIM, "fields": "delete"}}, "subject.fields", "no field or property"),
    ({"subject": {**CLAIM, "fields": []}}, "subject.fields", "this option is empty"),
]


def problems(nodes, **header):
    with pytest.raises(DefinitionError) as caught:
        define(nodes, **header)
    assert not Definition.objects.exists()
    return [(problem.place, problem.message) for problem in caught.value.problems]


@pytest.mark.parametrize(("node", "option", "words"), NODES, ids=[row[2] for row in NODES])
def test_a_faulty_node_is_reported_once_in_its_place(node, option, words):
    nodes = {"pay": step(), "boss": approval(), "size": CHOICE, "x": node}
    [(place, message)] = problems(nodes, input={"n": {"type": "integer"}})
    assert place == f"nodes.x.{option}".rstrip(".")
    assert words in message


@pytest.mark.parametrize(("header", "where", "words"), HEADERS, ids=[row[2] for row in HEADERS])
def test_a_faulty_header_is_reported_once_in_its_place(header, where, words):
    [(place, message)] = problems({"pay": step()}, **header)
    assert place == where
    assert words in message


@pytest.mark.parametrize("nodes", [None, {}, [step()]])
def test_a_workflow_needs_nodes(nodes):
    assert "a workflow needs nodes" in dict(problems(nodes))["nodes"]


def test_a_definition_is_a_mapping():
    with pytest.raises(DefinitionError, match="a mapping with a name and nodes"):
        publish("name: flow")


@pytest.mark.parametrize("name", ["a:b", "a[0]", "a]", " "])
def test_a_name_may_not_look_like_an_edge_or_an_item(name):
    assert 'no ":", "[" or "]"' in dict(problems({name: step()}))[f"nodes.{name}"]


def test_a_cycle_is_printed():
    [(_, message)] = problems({"a": step(after="c"), "b": step(after="a"), "c": step(merge="b")})
    assert "a → b → c → a" in message


def test_every_problem_is_reported_at_once():
    nodes = {"a": step("nope", after="b", retries="x"), "b": step(after=["a", "z"], when="1 +")}
    assert {place for place, _ in problems(nodes, titel="")} == {
        *("titel", "nodes.a", "nodes.a.handler", "nodes.a.retries", "nodes.b.after", "nodes.b.when")
    }


def test_a_second_chance_cannot_be_waived_even_behind_a_step():
    nodes = {
        "boss": approval(tolerate="rejected"),
        "note": step(after="boss:rejected"),
        "appeal": approval(after="note", when="false"),
    }
    assert 'would overrule "boss:rejected"' in dict(problems(nodes))["nodes.appeal.when"]


def test_a_held_failure_has_no_handling_edge():
    nodes = {"pay": step(hold_on_failure=True), "x": step(after="pay:failed")}
    assert "never taken" in dict(problems(nodes))["nodes.x.after"]


@pytest.mark.parametrize(
    ("header", "options"), [({"subject": CLAIM}, {}), ({}, {"allow_send_back": True})]
)
def test_with_rounds_each_step_above_an_approval_must_state_redo(header, options):
    nodes = {"a": step(), "b": step(after="a"), "boss": approval(after="b", **options)}
    found = dict(problems({**nodes, "pay": step(after="boss")}, **header))
    assert list(found) == ["nodes.a.redo", "nodes.b.redo"]
    assert "`redo: true`" in found["nodes.a.redo"]
