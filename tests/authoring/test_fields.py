from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

import workflows
from tests.support.runs import begin, define, step
from workflows import InvalidInput
from workflows.models import Run
from workflows.testing import drain

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("field", "given", "arrives"),
    [
        ({}, "Ana", "Ana"),
        ({"type": "integer"}, "12", 12),
        ({"type": "decimal"}, 0.1, Decimal("0.1")),
        (
            {"type": "decimal", "min": 0},
            "1234567890123456789.10",
            Decimal("1234567890123456789.10"),
        ),
        ({"type": "boolean"}, False, False),
        ({"type": "boolean", "default": True}, None, True),
        ({"type": "integer", "default": 5}, 0, 0),
        ({"type": "integer", "required": False}, None, None),
        ({"type": "date", "min": "2030-01-01"}, "2030-01-02", date(2030, 1, 2)),
        ({"type": "datetime"}, "2030-01-02T01:00+01:00", datetime(2030, 1, 2, tzinfo=UTC)),
        ({"type": "email"}, "ana@example.com", "ana@example.com"),
        ({"type": "url"}, "https://example.com", "https://example.com"),
        ({"type": "choice", "choices": ["a", "b"]}, "b", "b"),
        ({"type": "json"}, [], []),
        ({"type": "json"}, "[1]", "[1]"),
    ],
)
def test_a_declared_field_arrives_typed(field, given, arrives):
    seen = []
    workflows.handler("look")(lambda ctx: seen.append(ctx.input["x"]))
    define({"look": step("look")}, input={"x": field})
    workflows.start("flow", {"x": given})
    drain(raise_errors=True)
    assert [(each, type(each)) for each in seen] == [(arrives, type(arrives))]


@pytest.mark.parametrize(
    ("field", "given", "words"),
    [
        ({}, None, "required"),
        ({}, ["Ana"], "Expected text, but got list"),
        ({"max": 2}, "Ana", "at most 2 characters"),
        ({"type": "integer"}, 1.5, "whole number"),
        ({"type": "integer"}, True, "Expected integer, but got bool"),
        ({"type": "decimal", "min": 0}, "-0.01", "greater than or equal to 0"),
        ({"type": "decimal"}, "NaN", "Enter a number"),
        ({"type": "boolean"}, None, "required"),
        ({"type": "boolean"}, "perhaps", "valid choice"),
        ({"type": "date"}, "01/02/2030", "valid date"),
        ({"type": "email"}, "ana", "valid email"),
        ({"type": "url"}, "javascript:alert(1)", "valid URL"),
        ({"type": "choice", "choices": ["a"]}, "z", "valid choice"),
        ({"type": "json"}, None, "required"),
    ],
)
def test_a_bad_value_is_refused_by_name(field, given, words):
    define({"pay": step()}, input={"x": field})
    with pytest.raises(InvalidInput) as caught:
        workflows.start("flow", {"x": given})
    assert words in caught.value.fields["x"][0]
    assert not Run.objects.exists()


def test_an_undeclared_field_is_refused_with_its_near_spelling():
    define({"pay": step()}, input={"amount": {}})
    with pytest.raises(InvalidInput) as caught:
        workflows.start("flow", {"amont": "1"})
    assert caught.value.fields == {
        "amont": ['There is no such field. Did you mean "amount"?'],
        "amount": ["This field is required."],
    }


def test_with_no_fields_declared_any_object_will_do():
    run = begin({"pay": step()}, {"z": [1, {"b": None}], "a": Decimal("1.50")})
    assert list(workflows.describe(run)["input"].items()) == [
        ("z", [1, {"b": None}]),
        ("a", "1.50"),
    ]
    with pytest.raises(InvalidInput, match="must be an object"):
        workflows.start("flow", [1])
