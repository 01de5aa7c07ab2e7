"""A tolerated failure is no way round an approval."""

import pytest

from tests.support.runs import approval, child, define, step
from workflows import DefinitionError

pytestmark = pytest.mark.django_db

SCORE = {"score": step(tolerate="failed")}


@pytest.fixture(autouse=True)
def children(db):
    define({"boss": approval()}, "asks")
    define({"mail": step()}, "tells")


@pytest.mark.parametrize(
    "nodes",
    [
        {**SCORE, "boss": approval(after="score")},
        {**SCORE, "sum": step(merge=["score"]), "boss": approval(after="sum")},
        {**SCORE, "boss": child("asks", after="score")},
        {"boss": child("asks", tolerate="failed")},
        {**SCORE, "other": step(tolerate="failed"), "boss": approval(merge=["score", "other"])},
        {
            "size": {"type": "choice", "cases": {"big": "true", "small": "false"}},
            "score": step(after="size:big", tolerate="failed"),
            "boss": approval(merge=["score", "size:small"]),
        },
    ],
)
def test_it_is_refused(nodes):
    with pytest.raises(DefinitionError, match=r'tolerate: .* without a yes in "boss"'):
        define(nodes)


SUM = {**SCORE, "sum": step(after="score")}


@pytest.mark.parametrize(
    "nodes",
    [
        {**SUM, "join": approval(after="sum", merge=["score", "score:failed"])},
        {
            **SUM,
            "guess": step(after="score:failed"),
            "join": step(after="sum", merge=["score", "guess"]),
            "boss": approval(after="join"),
        },
    ],
)
def test_so_is_a_path_from_the_failure_that_cannot_reach_its_approval(nodes):
    with pytest.raises(DefinitionError, match=r'join.after: .* also needs "score" to succeed'):
        define(nodes)


@pytest.mark.parametrize(
    "nodes",
    [
        {**SCORE, "boss": approval(merge=["score", "score:failed"])},
        {**SUM, "boss": approval(merge=["sum", "score:failed"])},
        {**SUM, "boss": approval(after="sum"), "tell": step(after="score:failed")},
        {**SCORE, "other": step(), "boss": approval(merge=["score", "other"])},
        {**SCORE, "boss": approval()},
        {"boss": approval(), "tell": child("tells", after="boss", tolerate="failed")},
    ],
)
def test_others_are_published(nodes):
    assert define(nodes).number == 1


def test_a_child_cannot_gain_an_approval_that_its_parent_would_skip():
    define({**SCORE, "boss": child("tells", after="score")})
    with pytest.raises(DefinitionError, match='first correct "flow"'):
        define({"boss": approval()}, "tells")

    define({**SCORE, "boss": child("tells", merge=["score", "score:failed"])})
    assert define({"boss": approval()}, "tells").number == 2
