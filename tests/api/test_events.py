"""Events from callers of the API, and from incoming webhooks."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from standardwebhooks import Webhook

import workflows
from tests.support.api import Caller
from tests.support.runs import begin, event, node, person, status
from workflows.models import Event
from workflows.testing import drain

SECRET, OTHER = "whsec_" + "a" * 32, "whsec_" + "b" * 32
PAID = {"type": "paid", "key": "A-1", "data": {"order": "A-1", "fee": 0.5}}


class Batch:
    """A host's own adapter."""

    def __init__(self, token):
        self.token = token

    def events(self, request):
        if request.headers.get("X-Token") != self.token:
            raise workflows.NotAllowed("Wrong token.")
        return [{"name": "paid", "run": run, "id": run} for run in json.loads(request.body)]


@pytest.fixture(autouse=True)
def sources(db, settings):
    found = {"bank": {"secret": SECRET}, "batch": {"adapter": f"{__name__}.Batch", "token": "t"}}
    settings.WORKFLOWS = {**settings.WORKFLOWS, "SOURCES": found}
    return found


@pytest.fixture
def run(db):
    return begin({"pay": event("paid", key="'A-1'")})


def deliver(body=PAID, status=200, *, secret=SECRET, age=0, to="bank", sent=None, **changed):
    text, at = json.dumps(body), datetime.now(UTC) - timedelta(seconds=age)
    headers = {
        "webhook_id": "msg_1",
        "webhook_timestamp": str(int(at.timestamp())),
        "webhook_signature": Webhook(secret).sign("msg_1", at, text),
    }
    sender = Caller()
    sender.client.handler.enforce_csrf_checks = True
    return sender.post(f"/workflows/hooks/{to}/", sent or text, status, **headers | changed)


def test_an_event_ends_its_wait(run, operator):
    operator.post("events/", {"name": "paid", "key": "A-1", "data": {"n": 1}}, 201)
    drain()
    assert node(run, "pay")["result"] == {"n": 1}
    assert operator.post("events/", {"name": "paid", "run": str(run.id)}, 409)["code"] == "ended"


def test_an_id_is_a_duplicate_only_for_the_caller_who_sent_it(operator):
    body, other = {"name": "paid", "key": 1, "id": "msg_1"}, person("bot", perms=["add_event"])
    answers = [caller.post("events/", body, 201) for caller in (operator, operator, Caller(other))]
    assert [each["duplicate"] for each in answers] == [False, True, False]
    operator.post("events/", {**body, "source": "bank"}, 400)
    assert deliver()["results"][0]["duplicate"] is False


def test_the_text_false_does_not_broadcast(operator):
    operator.post("events/", {"name": "paid", "broadcast": "false"}, 400)
    deliver({"type": "paid", "broadcast": "false"}, 400)
    assert not Event.objects.exists()


def test_a_signed_webhook_ends_its_wait(run):
    deliver()
    drain()
    assert node(run, "pay")["result"] == PAID["data"]


@pytest.mark.parametrize(
    "fault",
    [
        {"secret": OTHER},
        {"sent": json.dumps({**PAID, "key": "A-2"})},
        {"webhook_id": "msg_2"},
        {"age": 400},
        {"age": -400},
        *({"webhook_signature": each} for each in ("", "v1,", "nonsense", "v1,é", "a,b,c")),
        *({"webhook_timestamp": each} for each in ("", "nan", "1e999", "soon")),
    ],
    ids=str,
)
def test_a_webhook_that_is_forged_altered_or_stale_is_refused(fault):
    assert deliver(status=403, **fault)["code"] == "bad_signature"
    assert not Event.objects.exists()


def test_a_replay_is_acknowledged_and_ends_no_second_wait(run):
    second = begin({"pay": event("paid", key="'A-1'")})
    assert [deliver()["results"][0]["duplicate"] for _ in range(2)] == [False, True]
    drain()
    assert (status(run), status(second)) == ("success", "paused")


def test_either_secret_works_during_a_rotation(sources):
    sources["bank"]["secret"] = [OTHER, SECRET]
    assert deliver(secret=OTHER)["results"]
    assert deliver(secret=SECRET)["results"]


def test_a_third_partys_body_is_filtered_and_addressed_by_settings(run, sources):
    sources["bank"] |= {"key": "data.order", "events": "paid"}
    assert deliver({"type": "other"}) == {"results": []}
    assert "data.order" in deliver({"type": "paid", "data": []}, 400)["detail"]
    deliver({**PAID, "key": "ignored", "broadcast": True})
    drain()
    assert (status(run), Event.objects.get().broadcast) == ("success", False)


@pytest.mark.parametrize(
    "body",
    [[], {}, {"type": 1}, {"type": "paid"}, {**PAID, "data": "\0"}, {**PAID, "key": []}],
    ids=str,
)
def test_a_signed_body_that_is_no_event_gets_a_400(body):
    deliver(body, 400)


def test_an_oversized_webhook_is_refused_by_its_length():
    assert deliver(status=400, sent="x" * 5_000_000)["code"] == "too_large"


def test_only_a_post_to_a_named_source_is_taken():
    deliver(status=404, to="other")
    Caller().get("/workflows/hooks/bank/", 405)


@pytest.mark.parametrize("options", [{}, {"secret": ""}, {"secret": None}, {"secret": "whsec_"}])
def test_a_source_with_no_secret_takes_nothing(sources, options):
    sources["bank"] = options
    with pytest.raises(ImproperlyConfigured, match=r'"bank"\].*secret'):
        deliver()


def test_a_hosts_adapter_sends_a_batch_past_an_event_that_is_refused():
    ended, live = (begin({"pay": event("paid")}) for _ in range(2))
    workflows.cancel(ended)
    drain()
    body = [str(ended.id), str(live.id)]
    Caller().post("/workflows/hooks/batch/", body, 403)
    Caller().post("/workflows/hooks/batch/", body, 409, X_Token="t")
    drain()
    assert status(live) == "success"
