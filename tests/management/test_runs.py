import re
import uuid
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from django.db import OperationalError

import workflows
from tests.support.runs import approval, begin, define, event, node, status, step
from workflows.models import Run
from workflows.testing import drain

AMOUNT = {"note": {"required": False}, "amount": {"type": "decimal"}}
HOSTILE = "\x1b]0;x\x07\x9b2J\u202e\rback\nforged"


def test_start_prints_the_id_alone_and_says_that_no_worker_is_there(cli, ana):
    define({"a": step()}, input=AMOUNT)
    result = cli("start", "flow", "--input", "-", "--user", "ana", stdin="amount: 0.10")
    run = Run.objects.get(id=result.out.strip())
    assert (repr(run.input["amount"]), run.requester) == (repr(Decimal("0.10")), ana)
    assert "manage.py workflows worker" in result.err


def test_start_with_the_same_key_gives_the_same_run(cli):
    define({"a": step()})
    ids = {cli("start", "flow", "--idempotency-key", "k", "--json").json["id"] for _ in range(2)}
    assert ids == {str(Run.objects.get().id)}


@pytest.mark.parametrize("amount", ["1,500.00", '"1.500,00"', "1 500", "$15", "no", ".inf"])
def test_an_amount_that_is_not_a_plain_number_is_refused_with_its_line(cli, amount):
    define({"a": step()}, input=AMOUNT)
    Path("in.yaml").write_text(f"note: x\namount: {amount}\n")
    result = cli("start", "flow", "--input", "in.yaml")
    assert result.code == 1
    assert "in.yaml:2: amount: Enter a number. It is written like 1500.25." in result.err
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["start", "flwo"], "not_found", 'Did you mean "flow"?'),
        (["start", "flow", "--user", "nobody"], "not_found", 'no user "nobody"'),
        (["start", "flow", "--input", "absent.json"], "file", "absent.json: No such file"),
        (["start", "flow", "--input", "."], "file", "Is a directory"),
        (["start", "flow", "--input", "-"], "invalid_input", "<stdin>: the document is empty"),
        (["start", "\udcff"], "unstorable", "surrogate"),
        (["show", "12"], "not_found", 'no run "12"'),
        (["send", "go"], "invalid_input", "either a run or a key"),
        (["send", "go", "--run", uuid.UUID(int=1)], "not_found", "no run"),
        (["graph", "flwo"], "not_found", "Did you mean"),
        (["export", "--workflow", "flwo"], "not_found", "Did you mean"),
        (["export", "-o", "no/such.csv"], "file", "No such file"),
        (["purge", "--older-than", "1d", "--workflow", ""], "invalid_input", "empty"),
    ],
)
def test_a_refusal_is_a_message_and_an_exit_status(cli, words, code, said):
    define({"a": step()})
    plain, answer = cli(*words), cli(*words, "--json")
    assert (plain.code, plain.out, answer.code, answer.json["code"]) == (1, "", 1, code)
    assert said in plain.err
    assert said in answer.json["detail"]


@pytest.mark.parametrize(
    "words",
    [
        *(["worker", "--workers", count] for count in ("0", "-1", "two", "100000")),
        ["purge", "--older-than", "90"],
        ["export", "--since", "01/02/2027"],
    ],
)
def test_a_bad_argument_is_named(cli, words):
    result = cli(*words)
    assert result.code == 2
    assert f"argument {words[1]}" in result.err


def test_a_database_failure_is_a_message(cli, monkeypatch):
    def fail(run):
        raise OperationalError("no such table: workflows_run")

    monkeypatch.setattr("workflows.reading.public.describe", fail)
    result = cli("show", "1")
    assert (result.code, "manage.py migrate" in result.err) == (1, True)


def test_send_ends_a_wait_and_ignores_a_repeated_id(cli):
    run = begin({"paid": event(key="'order-7'")})
    words = ("send", "go", "--key", "order-7", "--id", "e1", "--data", "-", "--json")
    answers = [cli(*words, stdin='{"n": 1}').json["duplicate"] for _ in range(2)]
    drain()
    assert (answers, status(run), node(run, "paid")["result"]) == (
        [False, True],
        "success",
        {"n": 1},
    )


def test_show_draws_the_waves_and_what_each_node_waits_for(cli, max_):
    run = begin(
        {
            "prepare": step(config={"result": 7}),
            "manager": approval(after="prepare"),
            "paid": event(after="prepare"),
            "check": step("fail", after="prepare"),
            "pay": step(after=["manager", "paid"]),
        }
    )
    drawn = re.sub(r"[0-9a-f-]{36}", "ID", cli("show", run.id).out)
    assert drawn.startswith("flow: Paused\n  Run: ID\n")
    assert drawn.endswith("""
Wave 1
└─ ✓ prepare: Succeeded
       Result: 7

Wave 2
├─ ‖ manager: Paused  ← prepare
│      Request ID has 0 of 1 approvals
├─ ‖ paid: Paused  ← prepare
│      Waiting for the event "go"
└─ ✗ check: Failed  ← prepare
       Error: RuntimeError: it broke

Not started
└─ ○ pay: Queued  ← manager, paid
""")
    assert cli("show", run.id, "--json").json == workflows.describe(run)


def test_show_sums_up_a_long_for_each(cli):
    run = begin({"each": step("fail", for_each="input.n")}, {"n": list(range(8))})
    assert "Items: Failed" in cli("show", run.id).out
    assert cli("show", run.id).out.count("each[") <= 6


def test_graph_draws_svg_or_mermaid(cli):
    define({"first": step(), "second": step(after="first")})
    assert "second" in "".join(ElementTree.fromstring(cli("graph", "flow").out).itertext())
    assert "n0 --> n1" in cli("graph", "flow", "--format", "mermaid", "--json").json["drawing"]


def test_users_text_cannot_steer_the_terminal(cli, ana):
    nodes = {HOSTILE.replace("]", ""): step(config={"result": HOSTILE}), "b": event(HOSTILE)}
    run = begin(nodes, {"note": HOSTILE}, title="{input.note}", user=ana)
    workflows.comment(run, HOSTILE, user=ana)
    Path("bad.yaml").write_text('name: x\nnodes: {"\\e[2J": {handler: "\\e[2J"}}')
    for words in (
        *(["show", run.id], ["export"], ["graph", "flow"], ["start", HOSTILE], ["show", HOSTILE]),
        *(["send", HOSTILE, "--key", "k"], ["validate", "bad.yaml", HOSTILE]),
    ):
        for result in cli(*words), cli(*words, "--json"):
            assert result.out + result.err
            assert not re.search("[\x1b\x07\x9b\u202e]|\r(?!\n)", result.out + result.err), words
    assert "\nforged" not in cli("show", run.id).out
    assert cli("show", run.id, "--json").json["input"] == {"note": HOSTILE}
