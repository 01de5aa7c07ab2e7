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
    ],
)
def test_it_is_refused(nodes):
    with pytest.raises(DefinitionError, match=r'tolerate: .* without a yes in "boss"'):
        define(nodes)


@pytest.mark.parametrize(
    "nodes",
    [
        {**SCORE, "boss": approval(merge=["score", "score:failed"])},
        {**SCORE, "other": step(), "boss": approval(merge=["score", "other"])},
        {**SCORE, "boss": approval()},
        {"boss": approval(), "tell": child("tells", after="boss", tolerate="failed")},
    ],
)
def test_others_are_published(nodes):
    assert define(nodes).number == 1
