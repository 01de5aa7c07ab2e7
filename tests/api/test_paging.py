import itertools
import json
from base64 import urlsafe_b64encode

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

import workflows
from tests.support.api import Caller
from tests.support.runs import approval, approve, begin, define, event, person, step
from workflows.approvals import taking_part
from workflows.people import persons
from workflows.testing import drain


@pytest.fixture
def seven(ana, max_):
    """Started, and so opened, at one instant."""
    define({"ask": approval(), "go": event()})
    runs = workflows.start_many("flow", [{}] * 7, user=ana)
    drain()
    return runs


@pytest.mark.parametrize("path", ["runs/?status=paused&status=queued&", "runs/?", "waits/?"])
def test_pages_hold_each_row_once_in_both_directions(seven, operator, path):
    workflows.start("flow")
    whole = operator.ids(path)
    pages = [operator.get(f"{path}page_size=3")]
    while pages[-1]["next"]:
        pages.append(operator.get(pages[-1]["next"]))
    assert [each["id"] for page in pages for each in page["results"]] == whole
    assert len(set(whole)) == (14 if "waits" in path else 8)
    assert pages[0]["previous"] is None
    for earlier, later in itertools.pairwise(pages):
        assert operator.get(later["previous"]) == earlier


def test_deciding_each_page_of_an_inbox_skips_no_request(seven, approver):
    path, decided = "approvals/?page_size=2", 0
    while path:
        page = approver.get(path)
        ids = [each["id"] for each in page["results"]]
        approver.post("approvals/bulk/", {"decision": "approve", "ids": ids})
        path, decided = page["next"], decided + len(ids)
    assert decided == 7


@pytest.mark.parametrize("few", [0, 3, taking_part.MOST_LISTED])
def test_a_person_in_few_runs_or_in_many_sees_the_same(few, max_, fin, monkeypatch):
    monkeypatch.setattr(taking_part, "MOST_LISTED", few)
    person("kim")
    workflows.delegate(max_, fin, workflow=begin({"a": step()}).workflow)
    begin({"ask": approval()}, name="not delegated")
    begin({"ask": approval("user:kim", exclude="user:fin")})
    approve(begin({"ask": approval()}), "ask", max_)
    theirs = [
        begin({"ask": approval("user:kim")}, user=fin),
        begin({"ask": approval("group:Finance")}),
        begin({"ask": approval()}),
        begin({"ask": approval()}),
    ]
    approve(theirs[-1], "ask", fin)
    assert Caller(fin).ids("runs/") == [str(run.id) for run in reversed(theirs)]
    assert {each.run for each in taking_part.Ties(persons.load(fin)).waits()} == set(theirs[1:])


def test_a_run_that_involves_a_person_in_several_ways_is_listed_once(ana, requester):
    define({"ask": approval("user:ana", allow_requester=True), "again": approval("user:ana")})
    runs = [workflows.start("flow", user=user) for user in (ana, None, ana)]
    drain()
    workflows.approve(runs[0].waits.get(node="ask"), user=ana)
    assert requester.ids("runs/?page_size=2") == [str(run.id) for run in reversed(runs)]


def test_a_page_costs_the_same_queries_whatever_its_size(seven, operator, approver, max_, fin):
    for number in range(7):
        define({"a": step()}, name=f"flow{number}")
        workflows.delegate(max_, fin)
    workflows.start_many("flow", [{}] * 3, user=max_)
    for caller, path in [
        *((operator, each) for each in ("runs/", "waits/", "definitions/")),
        *((approver, each) for each in ("runs/", "approvals/", "delegations/")),
        (approver, f"runs/{seven[0].id}/history/"),
    ]:
        counts = []
        for size in (1, 50):
            with CaptureQueriesContext(connection) as queries:
                shown = caller.get(f"{path}?page_size={size}")["results"]
            counts.append(len(queries))
        assert len(shown) > 2
        assert counts[0] == counts[1], path


@pytest.mark.parametrize(
    "place",
    [
        *([], {}, 7, [0, 1, 2], [0, "", ""], [0, "x", "y"], [0, "2030-01-01"], [0, "\0"]),
        [0, "0001-01-01T00:00:00+10:00", "0" * 32],
    ],
)
def test_a_cursor_that_we_did_not_make_is_refused(operator, place):
    cursor = urlsafe_b64encode(json.dumps(place).encode()).decode()
    for path in ("runs/", "approvals/", "delegations/"):
        assert list(operator.get(f"{path}?cursor={cursor}", 400)["fields"]) == ["cursor"]
