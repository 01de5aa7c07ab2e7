"""Random graphs, ended in random orders, against the rules of edges written out a second time."""

from random import Random

import pytest

import workflows
from tests.support.runs import approval, define, event, step
from workflows.graph.edges import NextMove, Planner
from workflows.graph.validation import check
from workflows.models import Wait
from workflows.testing import drain

BAD = ("rejected", "failed", "timed_out")


def random_graph(rng, size, kinds):
    """Returns the nodes, and how each would end if it were started."""
    nodes, fates = {}, {}
    for name in map(str, range(size)):
        node = rng.choice(kinds)()
        for parent in rng.sample(sorted(nodes), min(len(nodes), rng.randint(0, 3))):
            outcome = rng.choice(["", "", "", ":success", *outcomes(nodes[parent])])
            node.setdefault(rng.choice(["after", "merge"]), []).append(parent + outcome)
            if outcome[1:] in BAD and rng.random() < 0.5:
                nodes[parent]["tolerate"] = [*nodes[parent].get("tolerate", ()), outcome[1:]]
        nodes[name] = node
        fates[name] = rng.choice(["success"] * 4 + ["waived", *(o[1:] for o in outcomes(node))])
    return nodes, fates


def outcomes(node):
    return [":rejected"] if node["type"] in ("approval", "workflow") else [":failed", ":b"]


def by_the_book(nodes, fates):
    """Each node's (ending, wave), had the run never been stopped. Parents are declared first."""
    ends, waves, broken = {}, {}, set()

    def counts(parent, ending):
        return ending in BAD and ending not in nodes[parent].get("tolerate", ())

    def is_taken(parent, outcome):
        passes = {"": ("success", "b", "waived"), "success": ("success", "b")}
        return ends[parent] in passes.get(outcome, (outcome,))

    def is_broken(parent, outcome):
        return parent in broken or (counts(parent, ends[parent]) and outcome not in BAD)

    for name, node in nodes.items():
        after, merge = (
            [e.partition(":")[::2] for e in node.get(o, ())] for o in ("after", "merge")
        )
        handled = any(counts(*edge) and is_taken(*edge) for edge in merge)
        binding = after + [edge for edge in merge if not (handled and counts(*edge))]
        if any(is_broken(*edge) for edge in binding):
            broken.add(name)
        taken = [edge for edge in after + merge if is_taken(*edge)]
        merges = not merge or any(edge in taken for edge in merge)
        if name not in broken and merges and all(edge in taken for edge in after):
            ends[name] = fates[name]
            waves[name] = 1 + max((waves[parent] for parent, _ in taken), default=0)
        else:
            ends[name] = "skipped"
    succeeds = not any(counts(name, ending) for name, ending in ends.items())
    return {name: (ends[name], waves.get(name)) for name in nodes}, succeeds


def an_event():
    return event(["a", "b"])


class Ended:
    def __init__(self, verdict: NextMove, fate):
        self.word = fate if verdict.action == "start" else "skipped"
        self.status, self.outcome = ("success", "b") if self.word == "b" else (self.word, None)
        self.wave, self.error = verdict.wave, verdict.cause


def plan(graph, fates, rng):
    ended, decided = {}, {}
    planner = Planner(graph, ended.get, lambda name: name not in decided)
    verdicts = list(filter(None, map(planner.decide, graph.nodes)))
    while True:
        decided.update({verdict.name: verdict for verdict in verdicts})
        if not (running := sorted(decided.keys() - ended.keys())):
            return {name: (each.word, each.wave) for name, each in ended.items()}
        name = rng.choice(running)
        ended[name] = Ended(decided[name], fates[name])
        verdicts = planner.after(name)


def test_the_planner_follows_the_rules_in_any_order():
    kinds = [an_event, lambda: {"type": "workflow", "workflow": "other"}]
    for seed in range(500):
        rng = Random(seed)
        nodes, fates = random_graph(rng, rng.randint(1, 14), kinds)
        graph = check({"name": "flow", "nodes": nodes})
        for _ in range(3):
            assert plan(graph, fates, rng) == by_the_book(nodes, fates)[0], seed


@pytest.mark.django_db
@pytest.mark.parametrize("seeds", [range(15), pytest.param(range(15, 150), marks=pytest.mark.slow)])
def test_the_engine_follows_the_rules_in_any_order(seeds, max_):
    for seed in seeds:
        rng = Random(seed)
        nodes, fates = random_graph(rng, rng.randint(2, 8), [an_event, an_event, approval])
        for name, node in nodes.items():
            node |= {"key": f"'{seed}/{name}'"} if "event" in node else {}
            node |= {"when": False} if fates[name] == "waived" else {}
        try:
            define({**nodes, "last": step()})
        except workflows.DefinitionError:
            continue  # an unsafe second chance
        run = workflows.start("flow")
        drain()
        while waits := list(Wait.objects.open().order_by("node")):
            for wait in rng.sample(waits, rng.randint(1, min(2, len(waits)))):
                settle(wait, fates[wait.node], max_)
            drain()
        described, (expected, succeeds) = workflows.describe(run), by_the_book(nodes, fates)
        assert (described["status"] == "success") == succeeds, seed
        assert described["ended_at"], seed
        for name, (ending, _wave) in expected.items():
            ending, got = ending.replace("b", "success"), described["nodes"][name]["status"]
            stopped_short = described["status"] == "rejected" and got in ("cancelled", "skipped")
            assert got == ending or stopped_short, (seed, name)


def settle(wait, fate, user):
    if wait.kind == "approval":
        (workflows.reject if fate == "rejected" else workflows.approve)(wait, user=user)
    else:
        error = "no" if fate == "failed" else None
        workflows.send_event("b" if fate == "b" else "a", key=wait.key, error=error)
