import pytest

from tests.support.runs import begin, statuses, step


@pytest.mark.parametrize("value", [None, 0, "text"])
@pytest.mark.parametrize("form", ["input.x {} null", "null {} input.x"])
def test_a_written_null_compares_with_any_value_on_either_side(db, form, value):
    nodes = {"empty": step(when=form.format("==")), "full": step(when=form.format("!="))}
    run = begin(nodes, {"x": value})
    taken, other = ("empty", "full") if value is None else ("full", "empty")
    assert statuses(run) == {taken: "success", other: "waived"}
