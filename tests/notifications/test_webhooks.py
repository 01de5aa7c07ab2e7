import pytest
import urllib3
from standardwebhooks import Webhook, WebhookVerificationError

import workflows
from tests.notifications.servers import SECRET
from tests.support.runs import approval, approve, begin, status, step, wait
from workflows import clock
from workflows.models import Delivery
from workflows.notifications import sending, webhooks
from workflows.testing import drain

pytestmark = pytest.mark.django_db


def next_attempt():
    """Moves the clock to it, and returns the seconds that it took."""
    delay = Delivery.objects.get().due_at - clock.now()
    clock.offset += delay
    drain(webhooks=True)
    return delay.total_seconds()


def test_each_happening_is_signed_and_tells_how_things_were_then(endpoint, ana, max_):
    run = begin({"a": approval()}, {"iban": "not for others"}, user=ana)
    approve(run, "a", max_, comment="Fine ✓")
    drain(webhooks=True)
    events = [Webhook(SECRET).verify(each.body, each.headers) for each in endpoint.received]
    assert [(each["type"], each["data"]["run"]["status"]) for each in events] == [
        ("approval_requested", "paused"),
        ("approval_decided", "paused"),
        ("run_finished", "success"),
    ]
    decided = events[1]["data"]
    assert (decided["run"]["id"], decided["approval"]["status"]) == (str(run.id), "approved")
    assert (decided["decision"]["by"], decided["decision"]["comment"]) == ("max", "Fine ✓")
    assert "not for others" not in str(events)
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(endpoint.received[0].body + b" ", endpoint.received[0].headers)


def test_drain_posts_nothing_unless_asked(endpoint):
    begin({"a": step()})
    assert (endpoint.received, Delivery.objects.get().status) == ([], "pending")


def test_an_endpoint_gets_only_the_happenings_that_it_wants(endpoint, configure, max_):
    configure(WEBHOOKS=[{"URL": endpoint.url, "SECRET": SECRET, "HAPPENINGS": ["run_finished"]}])
    approve(begin({"a": approval()}), "a", max_)
    drain(webhooks=True)
    assert [each.json["type"] for each in endpoint.received] == ["run_finished"]


@pytest.mark.parametrize("code", [302, 307, 404, 500])
def test_a_refusal_or_redirect_is_retried_later_with_the_same_id_and_body(endpoint, code):
    endpoint.status = code
    begin({"a": step()})
    drain(webhooks=True)
    assert len(endpoint.received) == 1
    endpoint.status = 200
    next_attempt()
    first, second = endpoint.received
    assert (first.headers["webhook-id"], first.body) == (second.headers["webhook-id"], second.body)
    assert Delivery.objects.get().status == "sent"


def test_retries_back_off_and_end_after_about_three_days(endpoint, caplog):
    endpoint.status = 503
    begin({"a": step()})
    drain(webhooks=True)
    delays = [next_attempt() for _ in range(sending.ATTEMPTS - 1)]
    assert delays[2:10] == sorted(delays[2:10])
    assert 2.5 < sum(delays) / 86400 < 3
    delivery = Delivery.objects.get()
    assert (delivery.status, delivery.due_at, delivery.error) == (
        "failed",
        None,
        "NotDelivered: HTTP 503",
    )
    assert "gave up" in caplog.records[-1].message


def test_neither_url_nor_secret_is_stored_or_logged(configure, silent_port, monkeypatch, caplog):
    monkeypatch.setattr(webhooks, "TIMEOUT", urllib3.Timeout(0.05))
    urls = [f"http://127.0.0.1:{silent_port}/private-token", "http://[/private-token"]
    configure(WEBHOOKS=[{"URL": url, "SECRET": SECRET} for url in urls])
    begin({"a": step()})
    drain(webhooks=True)
    kept = str(list(Delivery.objects.values())) + caplog.text
    assert "ReadTimeoutError" in kept and "LocationParseError" in kept
    assert "private-token" not in kept and SECRET not in kept


def test_nothing_is_posted_unsigned_and_a_bad_entry_stops_no_decision(endpoint, configure, max_):
    configure(WEBHOOKS=[{"URL": endpoint.url}, {}, "nonsense"])
    run = begin({"a": approval()})
    approve(run, "a", max_)
    drain(webhooks=True)
    assert (status(run), endpoint.received) == ("success", [])


def test_a_removed_endpoint_gets_nothing_more(endpoint, configure):
    begin({"a": step()})
    configure(WEBHOOKS=[])
    drain(webhooks=True)
    assert endpoint.received == []


def test_slack_markup_in_a_user_s_text_stays_text(endpoint, configure, max_):
    configure(WEBHOOKS=[{"URL": endpoint.url, "FORMAT": "slack"}])
    markup = "<!channel> <https://example.com|*click*> & @here"
    run = begin({"a": approval(title="{input.x}")}, {"x": markup}, title="{input.x}")
    workflows.reject(wait(run, "a"), user=max_, comment=markup + "&" * 9000)
    drain(webhooks=True)
    escaped = "&lt;!channel&gt; &lt;https://example.com|*click*&gt; &amp; @here"
    messages = [each.json for each in endpoint.received]
    openings = ("Approval needed", "Max rejected", "Rejected")
    assert [each["text"] for each in messages] == [f"{each}: {escaped}" for each in openings]
    for message in messages:
        *texts, link = (block["text"] for block in message["blocks"])
        assert message["mrkdwn"] is False
        assert link["text"] == f"<http://testserver/workflows/decide/run/{run.id}/|See the details>"
        for text in texts:
            assert text["type"] == "plain_text" and escaped in text["text"]
            assert len(text["text"]) <= 3000


def test_a_personal_link_never_reaches_a_webhook(endpoint):
    begin({"a": approval("email:guest@example.com")})
    drain(webhooks=True)
    [call] = endpoint.received
    assert b"/link/" not in call.body


def test_an_endpoint_hears_only_of_the_workflows_that_it_names(endpoint, configure):
    configure(WEBHOOKS=[{"URL": endpoint.url, "SECRET": SECRET, "WORKFLOWS": ["deploy"]}])
    begin({"a": step()}, name="salary")
    deploy = begin({"a": step()}, name="deploy")
    drain(webhooks=True)
    events = [Webhook(SECRET).verify(each.body, each.headers) for each in endpoint.received]
    assert [each["data"]["run"]["id"] for each in events] == [str(deploy.id)]
