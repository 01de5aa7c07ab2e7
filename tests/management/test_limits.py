"""Just past each limit is refused, within a second and under a memory cap. Just below works."""

import gc
import json
import resource
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import workflows
from tests.support.runs import approval, begin, define, event, node, status, step, wait
from workflows.models import Run
from workflows.testing import drain

pytestmark = pytest.mark.slow

MB = 1024 * 1024


@contextmanager
def quickly():
    gc.collect()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(
        resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 200 * MB, before[1])
    )
    began = time.process_time()
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
    assert time.process_time() - began < 1


def chain(count):
    nodes = (f"  n{n}: {{handler: ok, after: n{n - 1}}}\n" for n in range(1, count))
    return "name: flow\nnodes:\n  n0: {handler: ok}\n" + "".join(nodes)


def one_node(name="a", option="title", value="x"):
    return json.dumps({"name": "flow", "nodes": {name: step(**{option: value})}})


def padded(text, size):
    return text.replace("x", "x" * (size - len(text) + 1), 1)


def nested(levels):
    return '{"a":' * levels + "1" + "}" * levels


def bomb(levels, opening="[", closing="]"):
    lines = (f"a{n}: &a{n} {opening}{f'*a{n - 1},' * 9}{closing}" for n in range(1, levels))
    return "\n".join(["a0: &a0 {}", *lines])


def true_for(length):
    return one_node(option="when", value=padded("'x' != ''", length))


VALIDATE, START = ("validate", "file"), ("start", "flow", "--input", "file")
SEND = ("send", "go", "--key", "k", "--data", "file")
FILES = {  # the command, the file of a given size, the greatest size, and what a refusal says
    "definition": (VALIDATE, lambda n: padded(one_node(), n), 2 * MB, "2 MB"),
    "nodes": (VALIDATE, chain, 10_000, "10,000"),
    "node's name": (VALIDATE, lambda n: one_node("a" * n), 200, "200"),
    "workflow's name": (VALIDATE, lambda n: one_node().replace("flow", "a" * n), 200, "200"),
    "expression": (VALIDATE, true_for, 2_000, "2,000"),
    "input": (START, lambda n: padded('{"a":"x"}', n), MB, "1 MB"),
    "input's levels": (START, nested, 50, "50 levels"),
    "YAML's levels": (START, lambda n: nested(n).replace('"a":', "a: "), 50, "50 levels"),
    "event": (SEND, lambda n: padded('"x"', n), MB, "1 MB"),
    "event's levels": (SEND, nested, 50, "50 levels"),
}


@pytest.mark.parametrize(("words", "make", "most", "said"), FILES.values(), ids=FILES)
def test_a_files_limit(cli, words, make, most, said):
    define({"a": step()})
    Path("file").write_text(make(most + 1))
    with quickly():
        result = cli(*words)
    assert (result.code, said in result.out + result.err) == (1, True)
    Path("file").write_text(make(most))
    assert cli(*words).code == 0


@pytest.mark.parametrize("words", [VALIDATE, START])
@pytest.mark.parametrize(
    "make",
    [
        lambda: bomb(30),
        lambda: bomb(30, "{<<: [", "]}"),
        lambda: "a: &a " + "x" * 100_000 + "\nb: [" + "*a," * 100_000 + "]",
        lambda: "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100)),
        lambda: "[" * 1_000_000,
        lambda: "a: " + "[" * 1_000_000,
        lambda: "- " * 500_000,
        lambda: "[" + "0," * 500_000 + nested(50) + "]",
        lambda: "a: [" + "0," * 500_000 + nested(50) + "]",
    ],
    ids=[
        "aliases",
        "merges",
        "one long",
        "deep aliases",
        "JSON",
        "flow",
        "block",
        "late JSON",
        "late YAML",
    ],
)
def test_a_bomb_is_refused(cli, words, make):
    Path("file").write_text(make())
    with quickly():
        result = cli(*words)
    assert (result.code, "the limit of" in result.out + result.err) == (1, True)


def test_a_huge_file_is_not_read_whole(cli):
    with open("file", "wb") as file:
        file.truncate(4096 * MB)
    with quickly():
        assert "2 MB" in cli(*VALIDATE).out


CALLS = {
    "key": (lambda run, user, n: workflows.send_event("go", key="k" * n), 200),
    "event's name": (lambda run, user, n: workflows.send_event("e" * n, key="k"), 200),
    "start key": (lambda run, user, n: workflows.start("flow", idempotency_key="k" * n), 200),
    "comment": (
        lambda run, user, n: workflows.approve(wait(run, "a"), user=user, comment="c" * n),
        10_000,
    ),
    "bulk start": (lambda run, user, n: workflows.start_many("flow", [{}] * n), 1_000),
    "bulk vote": (
        lambda run, user, n: workflows.approve_many([wait(run, "a")] * n, user=user),
        1_000,
    ),
}


@pytest.mark.parametrize(("call", "most"), CALLS.values(), ids=CALLS)
def test_a_calls_limit(max_, call, most):
    run = begin({"a": approval()})
    with quickly(), pytest.raises(workflows.InvalidInput, match=f"{most:,}"):
        call(run, max_, most + 1)
    assert call(run, max_, most)


@pytest.mark.parametrize(
    ("make", "most", "said"),
    [(lambda n: "x" * (n - 2), MB, "1 MB"), (lambda n: json.loads(nested(n)), 50, "50 levels")],
    ids=["size", "levels"],
)
def test_a_results_limit(db, make, most, said):
    workflows.handler("make")(lambda ctx: make(ctx.input["n"]))
    with quickly():
        assert said in node(begin({"a": step("make")}, {"n": most + 1}), "a")["error"]
    assert status(begin({"a": step("make")}, {"n": most})) == "success"


def test_too_many_items_fail_the_node(db):
    with quickly():
        run = begin({"a": step(for_each="input.all")}, {"all": [0] * 10_001})
    assert "10,000" in node(run, "a")["error"]


def test_the_most_items_all_run(db):
    run = begin({"a": step(for_each="input.all")}, {"all": list(range(10_000))})
    assert node(run, "a")["result"] == list(range(10_000))


def test_the_most_nodes_are_published_started_and_drawn(cli):
    Path("file").write_text(
        chain(10_000).replace("n0: {handler: ok}", f"n0: {json.dumps(event())}")
    )
    assert cli("publish", "file").code == 0
    run = cli("start", "flow").out.strip()
    drain()
    assert cli("show", run).out.count("Queued") == 9_999


def test_the_limit_on_sub_workflows(db):
    define({"a": step()}, name="w0")
    for level in range(1, 12):
        define({"a": {"type": "workflow", "workflow": f"w{level - 1}"}}, name=f"w{level}")
    with quickly():
        too_deep = workflows.start("w11")
        drain()
    deepest = workflows.start("w10")
    drain()
    assert ("10 levels" in node(too_deep, "a")["error"], status(deepest)) == (True, "success")


def test_the_limit_on_rounds(ana, max_):
    run = begin({"a": approval(allow_send_back=True)}, user=ana)
    for _ in range(99):
        workflows.send_back(wait(run, "a"), user=max_, comment="Again")
        workflows.resubmit(run, user=ana)
        drain()
    with quickly(), pytest.raises(workflows.Conflict, match="100 rounds"):
        workflows.send_back(wait(run, "a"), user=max_, comment="Again")
    assert Run.objects.get().round == 100
