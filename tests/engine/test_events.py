import pytest

import workflows
from tests.support.runs import approval, begin, define, event, node, send, status, statuses, step
from workflows import Conflict, InvalidInput, NotFound, send_event
from workflows.db import queries
from workflows.models import Event
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db

KEYED = {"paid": event(key="input.order")}


def test_the_first_of_several_events_is_the_outcome():
    nodes = {"answer": event(["yes", "no"]), "ship": step(after="answer:yes")}
    run = begin({**nodes, "drop": step(after="answer:no")})
    send_event("no", {"why": "late"}, run=run)
    send(run, "yes")
    assert statuses(run) == {"answer": "success", "ship": "skipped", "drop": "success"}
    assert node(run, "answer")["result"] == {"why": "late"}


def test_one_event_ends_one_wait_oldest_first():
    runs = [begin(KEYED, {"order": 7}) for _ in range(3)]
    for data in "ab":
        send_event("go", data, key="7")
    drain()
    assert [node(run, "paid")["result"] for run in runs] == ["a", "b", None]


@pytest.mark.parametrize("key", ["a1", "A1 ", "Á1"])
def test_an_event_needs_the_exact_name_and_address(key):
    run = begin(KEYED, {"order": "A1"})
    send_event("go", key=key)
    send_event("GO", key="A1")
    send(run)
    assert status(run) == "paused"


def test_an_early_event_is_kept_and_used_once():
    define({"first": event(), "second": event(after="first")})
    run = workflows.start("flow")
    send(run)
    assert statuses(run) == {"first": "success", "second": "paused"}


@pytest.mark.parametrize(("later", "expected"), [("29d", "success"), ("31d", "paused")])
def test_an_early_event_is_kept_for_thirty_days(later, expected):
    send_event("go", key=7)
    advance(later)
    assert status(begin(KEYED, {"order": 7})) == expected


def test_an_id_seen_before_from_that_source_is_acknowledged_and_ignored():
    run = begin({"first": event(), "second": event(after="first")})
    first, again = (send_event("go", run=run, id="e1") for _ in range(2))
    drain()
    assert (again.pk, again.is_duplicate, status(run)) == (first.pk, True, "paused")
    send(run, id="e1", source="bank")
    assert status(run) == "success"
    assert send_event("go", run=run, id="e1").is_duplicate


def test_a_broadcast_reaches_the_waits_open_at_that_moment_and_no_others():
    before = [begin(KEYED, {"order": order}) for order in (1, 2)]
    after = workflows.start("flow", {"order": 3})
    send_event("go", broadcast=True)
    drain()
    assert [status(run) for run in (*before, after)] == ["success", "success", "paused"]


def test_a_broadcast_may_be_limited_to_a_key():
    runs = [begin(KEYED, {"order": order}) for order in (1, 1, 2)]
    send_event("go", key=1, broadcast=True)
    drain()
    assert [status(run) for run in runs] == ["success", "success", "paused"]


def test_an_error_event_fails_the_node():
    run = begin({"paid": event()})
    send(run, error="declined")
    assert (status(run), node(run, "paid")["error"]) == ("failed", "declined")


def test_an_event_for_a_run_that_has_ended_or_never_was_is_refused():
    with pytest.raises(Conflict, match="already ended"):
        send_event("go", run=begin({"pay": step()}))
    with pytest.raises(NotFound):
        send_event("go", run="no such run")


def test_no_event_decides_an_approval(max_):
    run = begin({"boss": approval()})
    for name in ("boss", "approved", "success"):
        send(run, name)
        send(None, name, broadcast=True)
    assert status(run) == "paused"


@pytest.mark.parametrize(
    "arguments",
    [
        *({}, {"key": 1, "run": "x"}, {"key": ""}, {"key": True}, {"key": "\0"}),
        *({"key": 1, "data": each} for each in ("\0", "\ud800", float("inf"), object())),
        *({"key": 1, "error": "\0"}, {"key": 1, "id": "\ud800"}),
    ],
)
def test_a_faulty_event_is_refused(arguments):
    with pytest.raises(InvalidInput):
        send_event("go", **arguments)
    assert not Event.objects.exists()


@pytest.mark.parametrize("input", [{}, {"order": None}, {"order": ""}, {"order": [1]}])
def test_a_key_that_is_missing_fails_the_node(input):
    assert status(begin(KEYED, input)) == "failed"


def test_a_backlog_of_events_with_one_key_is_not_read_for_each_new_one(monkeypatch):
    for number in range(300):
        workflows.send_event("paid" if number >= 150 else "other", number, key="k")
    drain()
    unused_events, read = queries.unused_events, []

    def counting(*arguments):
        read.extend(found := unused_events(*arguments))
        return found

    monkeypatch.setattr(queries, "unused_events", counting)
    workflows.send_event("paid", key="k")
    run = begin({"wait": event("paid", key="'k'")})
    assert node(run, "wait")["result"] == 150
    assert len(read) < 10
