import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workflows.graph import documents

YAML = """\
name: café
nodes:
  no: {handler: ok}
  pay:
    after:
      - no
      - card:failed
    config: {amount: 0.10}
"""
DATA = {
    "name": "café",
    "nodes": {
        "no": {"handler": "ok"},
        "pay": {"after": ["no", "card:failed"], "config": {"amount": Decimal("0.10")}},
    },
}
JSON = json.dumps(DATA, indent="\t", ensure_ascii=False, default=str).replace('"0.10"', "0.10")


@pytest.mark.parametrize("text", [YAML, JSON], ids=["yaml", "json"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(text, encoding, newline):
    data = documents.read(text.replace("\n", newline).encode(encoding)).data
    assert repr(data) == repr(DATA)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *((text, text) for text in ["no", "on", "007", "0x1F", "1_000", "12:30", "2027-01-02"]),
        ("1,500.00", "1,500.00"),
        ("1500.10", Decimal("1500.10")),
        ("-3", -3),
        ("'3'", "3"),
        ("!!str 3", "3"),
        ("True", True),
        ("", None),
        ("{1: a, true: b}", {"1": "a", "true": "b"}),
        ("[&d {a: 1, b: 2}, {b: 3, <<: *d}]", [{"a": 1, "b": 2}, {"a": 1, "b": 3}]),
    ],
)
def test_no_value_passes_as_something_else(written, meant):
    assert repr(documents.read(f"value: {written}\n---\n").data) == repr({"value": meant})


@pytest.mark.parametrize(
    ("name", "content", "line", "words"),
    [
        ("", "a: 1\nb: 2\n'a': 3", 3, '"a" is already given on line 1'),
        ("", '{"x": [{"a": 1,\n "\\u0061": 2}]}', 2, '"a" is already given on line 1'),
        ("", "a: 1\nb: {amount: 1,500.00}", 2, "a comma ends a value"),
        ("", "a:\n\tb: 1", 2, "spaces, not tabs"),
        ("", "a: 1\nb:\xa02\nc: 3", 2, "no-break"),
        ("", "a:\xa01\nb: 2", 1, "no-break"),
        ("", "a:\n  b:\xa02", 2, "no-break"),
        ("", "a:\n\xa0\xa0b: 2", 2, "no-break"),
        ("", "```yaml\na: 1\n```", 1, "Markdown"),
        ("", "a: b: c", 1, "in quotes"),
        ("", "a: {{input.x}}", 1, "a key must be text"),
        ("", "a: 1\n---\nb: 2", 3, "second document"),
        ("", "a: !!python/object:os.system x", 1, "not supported"),
        ("", "a: &a [*a]", 1, "no value above is marked &a"),
        ("", "<<: 1", 1, "takes a mapping"),
        ("", "é: 1\nb: \x1b", 2, "control character"),
        ("", "a: 1\nb: café".encode("cp1252"), 2, "Save the file as UTF-8"),
        ("", "a: \ud800", 1, "UTF-8"),
        ("", "a: " + "9" * 5000, 1, "too large"),
        ("", '{"a": 1e99999999999999999999}', None, "too large"),
        ("", '{"a": NaN}', None, "not a number"),
        ("", '{"a": "\\u0000"}', None, "NUL"),
        ("", "# nothing\n", None, "empty"),
        ("a.json", "", None, "empty"),
        ("a.json", '{"a": 1,\n// why\n"b": 2}', 2, "no comments"),
        ("a.json", '{"a": 1,}', 1, "Remove the comma"),
        ("a.json", '{"a": 1,500.00}', 1, "no comma"),
        ("a.json", "{'a': 1}", 1, "double quotes"),
        ("a.json", '{"a": "C:\\Users"}', 1, "backslash"),
        ("a.json", '{"a": 1', 1, "ends too soon"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_refusal_gives_the_line_and_the_cause(name, content, line, words):
    with pytest.raises(documents.Unreadable) as caught:
        documents.read(content, name=name)
    assert words in str(caught.value)
    assert caught.value.line == line


@pytest.mark.parametrize(("text", "lines"), [(YAML, [1, 4, 7, 4]), (JSON, [2, 7, 10, 7])])
def test_a_path_leads_to_its_line_or_to_its_owners(text, lines):
    pay = ("nodes", "pay")
    paths = [("name",), pay, (*pay, "after", 1), (*pay, "handler")]
    assert [documents.read(text).line_of(path) for path in paths] == lines


TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=8)
TEXT |= st.sampled_from(
    ["no", "1e5", "1.", "<<", "null", "", "a\nb\n", " a\n", "\x85", "007", "\xa0a"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.decimals(-1e9, 1e9) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(VALUES)
def test_what_is_dumped_reads_back_the_same(value):
    assert documents.read(documents.dump({"value": value})).data == {"value": value}
