import random
import re
from itertools import combinations
from xml.etree import ElementTree

import pytest

from workflows.graph.drawing import Mark, mermaid, svg
from workflows.graph.statuses import Status
from workflows.graph.structure import Graph

MARKUP = '<script>alert("x")</script> & \x01'


def graph_of(parents, **nodes):
    steps = {name: {"handler": "ok", "after": after} for name, after in parents.items()}
    return Graph.load({"name": "flow", "nodes": steps | nodes})


def tangle(size, seed=1):
    pick = random.Random(seed)
    return graph_of(
        {
            f"n{n}": [f"n{p}" for p in {pick.randrange(n), max(0, n - pick.randint(1, 6))}]
            if n
            else []
            for n in range(size)
        }
    )


def nodes_in(picture):
    groups = ElementTree.fromstring(picture).iterfind("{*}g[@data-node]")
    return {group.get("data-node"): group for group in groups}


def boxes_in(picture):
    boxes = {}
    for name, group in nodes_in(picture).items():
        x, y = map(int, re.findall(r"\d+", group.get("transform")))
        width, height = (int(group.find(".//{*}rect").get(side)) for side in ("width", "height"))
        boxes[name] = (x, y - height / 2, x + width, y + height / 2)
    return boxes


def test_each_wave_is_a_column():
    boxes = boxes_in(svg(graph_of({"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c", "a"]})))
    assert boxes["a"][2] < boxes["b"][0] == boxes["c"][0] < boxes["c"][2] < boxes["d"][0]


def test_edges_that_need_not_cross_do_not():
    parents = {"a": [], "b": [], "c": [], "z": ["c"], "y": ["b"], "x": ["a"]}
    top = {name: box[1] for name, box in boxes_in(svg(graph_of(parents))).items()}
    assert [top[name] for name in "abc"] == [top[name] for name in "xyz"]


@pytest.mark.parametrize("size", [12, 30, 90])
def test_no_node_covers_another_node_or_a_long_edge(size):
    picture = svg(tangle(size))
    boxes = boxes_in(picture).values()
    for one, other in combinations(boxes, 2):
        assert one[0] != other[0] or one[3] < other[1] or other[3] < one[1]
    lanes = re.findall(r' (\d+) (\d+)h(\d{2,})"', picture)
    assert lanes
    for x, y, length in (map(int, lane) for lane in lanes):
        assert not any(x < b[0] < x + length and b[1] <= y <= b[3] for b in boxes)


def test_the_picture_of_a_deep_tangle_grows_in_step_with_it():
    small, large = (svg(tangle(size)).count("<path") for size in (200, 2000))
    assert large < 12 * small


def test_every_status_has_a_word_and_a_symbol_of_its_own():
    graph = graph_of({status.value: [] for status in Status})
    picture = svg(graph, {s: Mark(status=s) for s in Status}, labels={"failed": "失败"})
    nodes = nodes_in(picture)
    assert len({node.find("{*}path").get("d") for node in nodes.values()}) == len(Status)
    assert "Step · Timed out" in nodes["timed_out"].itertext()
    assert "Step · 失败" in nodes["failed"].itertext()


def test_a_for_each_is_one_linked_node_with_a_count():
    graph = graph_of({}, pay={"handler": "ok", "for_each": "input.lines"})
    [node] = nodes_in(svg(graph, {"pay": Mark(count="3/5", link="?a=1&b=2")})).values()
    assert "Step · 3/5" in node.itertext()
    assert node.find("{*}a").get("href") == "?a=1&b=2"


def test_markup_in_a_name_or_an_outcome_stays_text():
    choice = {"type": "choice", "cases": {"<b>": "true"}}
    picture = svg(graph_of({MARKUP: ["pick:<b>"]}, pick=choice))
    root = ElementTree.fromstring(picture)
    tags = {each.tag.partition("}")[2] for each in root.iter()}
    assert tags == {"svg", "rect", "g", "text", "path", "title"}
    assert "<b>" in root.itertext()
    assert MARKUP.replace("\x01", "\ufffd") in nodes_in(picture)
    assert "style" not in picture


def test_a_long_name_keeps_its_end_and_is_whole_in_the_tooltip():
    name = "PIPELINE.PREPARE_GENOME." * 4 + "INDEX_3"
    [node] = nodes_in(svg(graph_of({name: []}))).values()
    assert re.fullmatch(r"….{10,30}INDEX_3", node.find("{*}text").text)
    assert name in node.find("{*}title").text


def test_mermaid_has_shapes_outcomes_and_no_markup():
    gate = {"type": "approval", "approvers": "user:ana"}
    graph = graph_of({"pay_out": ["gate"], '"<b>_': ["gate:rejected"]}, gate=gate)
    assert mermaid(graph).splitlines() == [
        "flowchart LR",
        '    n0["pay_out"]',
        '    n1["#34;#60;b#62;#95;"]',
        '    n2(["gate"])',
        "    n2 --> n0",
        '    n2 -.->|"rejected"| n1',
    ]
