import json

import pytest
from django.db import OperationalError

from tests.support.api import ROOT, answer
from tests.support.runs import approval, begin, define, step, wait
from workflows.engine.commands import decisions
from workflows.models import Event, HistoryEntry, Run

MB = 1024 * 1024
TEXTS = ['"a\\u0000"', '"\\ud800"']
VALUES = [*TEXTS, "NaN", "-Infinity", '{"\\u0000": 1}', '{"\\udfff": 1}', "1e99999999999999999999"]


def starting(input):
    return f'{{"workflow": "flow", "input": {input}}}'


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


@pytest.fixture
def flow(db):
    define({"a": step()})


def test_what_cannot_be_stored_gets_a_400_wherever_it_is_sent(operator, approver):
    run = begin({"ask": approval(fields={"n": {"type": "json"}}), "hold": step("pause")})
    here, request = f"runs/{run.id}", f"approvals/{wait(run, 'ask').id}"
    before = HistoryEntry.objects.count()
    for caller, path, body, faults in [
        (operator, "runs/", starting('{"n": %s}'), VALUES),
        (operator, "runs/", '{"workflow": %s}', TEXTS),
        (operator, "runs/", '{"workflow": "flow", %s: 1}', TEXTS),
        (operator, "runs/", "{%s: 1, %s: 2}", TEXTS),
        (operator, "events/", '{"name": "go", "key": 1, "data": %s}', VALUES),
        (operator, "events/", '{"name": "go", "key": 1, "error": %s}', TEXTS),
        (operator, "events/", '{"name": "go", "key": %s}', VALUES),
        (operator, f"{here}/set-result/", '{"node": "hold", "result": %s}', VALUES),
        (operator, f"{here}/comments/", '{"text": %s}', TEXTS),
        (operator, f"{here}/cancel/", '{"reason": %s}', TEXTS),
        (operator, f"{request}/reassign/", '{"approvers": [%s]}', TEXTS),
        (operator, "delegations/", '{"to": %s}', TEXTS),
        (operator, "definitions/", '{"name": %s, "nodes": {"a": {"handler": "ok"}}}', VALUES),
        (approver, f"{request}/approve/", '{"data": {"n": %s}}', VALUES),
        (approver, f"{request}/reject/", '{"comment": %s}', TEXTS),
    ]:
        for fault in faults:
            caller.post(path, body.replace("%s", fault), 400)
    for path in ("runs/?workflow=%00", "approvals/?search=%00", "definitions/%00/"):
        operator.get(path, 400)
    operator.get("runs/%00/", 404)
    assert (HistoryEntry.objects.count(), Event.objects.count()) == (before, 0)


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ('{"workflow": "flow",}', "Remove the comma"),
        ("{'workflow': 'flow'}", "double quotes"),
        (starting('{"amount": 1,500.00}'), "no comma"),
        (starting('{"amount": 1, "amount": 9}'), '"amount" twice'),
        (starting('{"n": %s}' % ("9" * 5000)), "too large"),
        (starting("[1]"), "must be an object"),
        ('{"workflow": "flow", "inputs": {}}', 'Did you mean "input"?'),
        ('{"workflow": 7}', "workflow: Expected text."),
        ("{}", "workflow: This field is required."),
        ("[]", "JSON object"),
        ("null", "JSON object"),
        ('{"workflow": "é"}'.encode("latin-1"), "UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_body_is_refused_with_its_cause(flow, operator, body, says):
    assert says in operator.post("runs/", body, 400)["detail"]
    assert not Run.objects.exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_as_windows_saves_it_is_read(flow, operator, encoding):
    body = starting('{\r\n"name": "Zoë"}').encode(encoding)
    assert operator.post("runs/", body, 201)["input"] == {"name": "Zoë"}


def test_a_body_of_another_type_is_told_which_header_to_send(operator):
    response = operator.client.post(f"{ROOT}runs/", "workflow=flow", "text/plain")
    assert "Content-Type: application/json" in answer(response, 415)["detail"]


def test_a_body_of_unknown_length_is_not_taken_for_an_empty_one(approver):
    path = f"approvals/{wait(begin({'ask': approval()}), 'ask').id}/approve/"
    assert approver.post(path, None, 400, Transfer_Encoding="chunked")["code"] == "no_length"


@pytest.mark.parametrize(
    ("path", "body", "limit"),
    [
        ("runs/", lambda: starting(json.dumps({"a": "x" * MB})), "1 MB"),
        ("runs/", lambda: starting(json.dumps({"a": "x" * 3 * MB})), "2,621,440 bytes"),
        ("runs/", lambda: starting(nested(51)), "50 levels"),
        ("runs/", lambda: starting(nested(100_000)), "50 levels"),
        ("runs/", lambda: "[" * 2 * MB, "50 levels"),
        ("runs/", lambda: {"workflow": "x" * 201}, "200"),
        ("events/", lambda: {"name": "go", "key": 1, "data": "x" * MB}, "1 MB"),
        ("definitions/", lambda: {"name": "a", "title": "x" * 2 * MB, "nodes": {}}, "2 MB"),
        ("approvals/bulk/", lambda: {"decision": "reject", "ids": [0] * 1001}, "1000"),
        (
            "approvals/bulk/",
            lambda: {"decision": "reject", "ids": [], "comment": "x" * MB},
            "10000",
        ),
    ],
)
def test_past_a_limit_the_refusal_names_it(flow, operator, path, body, limit):
    detail = operator.post(path, body(), 400)["detail"]
    assert limit in detail
    assert len(detail) < 200


def test_just_below_each_limit_works(flow, operator):
    operator.post("runs/", starting(json.dumps({"a": "x" * (MB - 10)})), 201)
    operator.post("runs/", starting(json.dumps({"a": "中" * (MB // 3 - 10)})), 201)
    run = operator.post("runs/", starting(nested(50)), 201)
    operator.post(f"runs/{run['id']}/comments/", {"text": "x" * 10_000}, 201)
    bulk = {"decision": "reject", "ids": [run["id"]] * 1000}
    assert len(operator.post("approvals/bulk/", bulk)["results"]) == 1000


def test_a_host_with_no_limit_on_bodies_still_has_ours(operator, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = None
    assert "4,194,304" in operator.post("runs/", " " * (4 * MB + 1), 400)["detail"]


@pytest.mark.parametrize(
    ("query", "says"),
    [
        ("statsu=paused", 'Did you mean "status"?'),
        ("status=open", "Choose from: queued, running"),
        ("workflow=a&workflow=b", "only once"),
        ("created_after=2030-01-01T00:00:00+01:00", "%2B"),
        ("created_after=0001-01-01T00:00:00%2B10:00", "1970"),
        ("page_size=201", "200"),
        ("cursor=abc", "not a cursor"),
    ],
)
def test_a_bad_filter_is_refused_rather_than_ignored(operator, query, says):
    assert says in operator.get(f"runs/?{query}", 400)["detail"]


def test_a_missing_slash_is_named(operator):
    assert "slash" in operator.post("runs", {}, 404)["detail"]


def test_a_database_that_stays_busy_asks_for_another_try(approver, monkeypatch):
    def busy(work):
        raise OperationalError(1205, "Lock wait timeout exceeded")

    request = wait(begin({"ask": approval()}), "ask")
    monkeypatch.setattr(decisions, "atomically", busy)
    assert approver.post(f"approvals/{request.id}/approve/", status=503)["code"] == "busy"
