from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from workflows.graph.expressions import ExpressionError, evaluate, fill, holds

SCOPE = {
    "input": {
        "amount": Decimal("1000.10"),
        "rate": 0.1,
        "name": "Ana",
        "lines": [{"cost": 0.1}, {"cost": 0.2}],
        "items": ["a"],
        "note": None,
        "due": date(2030, 1, 31),
        "at": datetime(2030, 1, 31, tzinfo=UTC),
    },
    "results": {"risk.check": {"score": 3}},
    "requester": "ana",
}


@pytest.mark.parametrize(
    "source",
    [
        "input.amount > 1000 and input.amount == 1000.1",
        "0.1 + 0.2 == 0.3",
        "input.rate * 3 == 0.3",
        "sum(line.cost for line in input.lines) == 0.3",
        "7 / 2 == 3.5",
        "-7 // 2 == -4 and -7 % 2 == 1 and 7 % -2 == -1 and 7.5 // 2 == 3",
        "0 < results['risk.check'].score <= 3",
        "lower(input.name) == requester",
        "input.note == null and input.name != null and input.note is None",
        "'name' in input and 'absent' not in input",
        "input.items == ['a']",
        "input.due + duration('1d') == date('2030-02-01')",
        "input.at == datetime('2030-01-31T01:00+01:00')",
        "decimal('1.50') == 1.5",
        "true or input.absent",
        "max(1, 2) == 2 if len(input.lines) == 2 else false",
    ],
)
def test_a_true_condition_holds(source):
    assert holds(source, SCOPE) is True
    assert holds(f"not ({source})", SCOPE) is False


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("input.absent > 1", "input.absent is missing"),
        ("input.note.deeper == 1", "input.note.deeper is missing"),
        ("input.name > 1", "cannot compare text with a number"),
        ("input.name == 1", "cannot compare text with a number"),
        ("input.name in [1, 2]", "cannot compare text with a number"),
        ("input.note > 1", "cannot compare an empty value with a number"),
        ("true == 1", "cannot compare true or false with a number"),
        ("input.due == '2030-01-31'", "cannot compare a date with text"),
        ("input.at == datetime('2030-01-31')", "no time zone"),
        ("input.amount", "must be true or false, but it is a number"),
        ("not input.note", "expected true or false, but got an empty value"),
        ("input.name and true", "expected true or false, but got text"),
        ("any(input.items)", "expected true or false, but got text"),
        ("[1 for x in [1] if input.note] == []", "expected true or false, but got an empty value"),
        ("any(true for x in [0] if x)", "expected true or false, but got a number"),
        ("[b for a, b in [[1, 2], [3]]] == [2, 2]", "shorter"),
        ("[x for x in [1]] == [x]", "'x' is not defined"),
        ("1 / 0 > 1", "the arithmetic is impossible"),
        ("input.name * 2 == 'AnaAna'", "cannot calculate with text and a number"),
        ("decimal('NaN') == 1", "'NaN' is not a number"),
        ("decimal(input.name) == 1", "'Ana' is not a number"),
        ("input.name.__class__ == 1", "input.name.__class__ is missing"),
    ],
)
def test_a_doubt_is_an_error_and_never_false(source, reason):
    with pytest.raises(ExpressionError) as caught:
        holds(source, SCOPE)
    assert reason in str(caught.value)
    assert source in str(caught.value)


def test_the_longest_list_can_be_gone_through_many_times():
    source = "len([a for a in [n for n in input if n >= 0] for b in [1, 2, 3] if b < 3])"
    assert evaluate(source, {"input": list(range(10_000))}) == 20_000


def test_too_many_iterations_are_refused():
    with pytest.raises(ExpressionError, match="limited to 250,000 iterations"):
        evaluate("[1 for a in input for b in input]", {"input": list(range(10_000))})


def test_whole_numbers_stay_whole():
    assert [type(evaluate(each, {})) for each in ("6 / 2", "6 * 2", "7 % 2")] == [int] * 3


def test_what_a_placeholder_inserts_is_not_read_again():
    scope = {"input": {"name": "{input.secret}", "secret": "x"}}
    assert fill("For {input.name} {braces}", scope) == "For {input.secret} {braces}"


def test_a_placeholder_with_no_value_stays_in_sight():
    assert fill("{input.absent}|{input.note}|{input.due}", SCOPE) == "{input.absent}||2030-01-31"
