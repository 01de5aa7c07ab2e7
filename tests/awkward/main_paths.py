"""Run by test_awkward_host, or by: pytest --ds=tests.awkward.settings tests/awkward/main_paths.py

Every test commits for real, since a test's own transaction would hide ``ATOMIC_REQUESTS``.
"""

import io
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import call_command
from django.test import Client
from django.urls import reverse
from rest_framework.authtoken.models import Token
from standardwebhooks import Webhook

import workflows
from tests.api.conftest import OPERATOR
from tests.site.models import Claim, Contract
from tests.support.api import Caller
from tests.support.pages import ABOUT_CLAIM, read, visitor
from tests.support.runs import approval, begin, define, event, node, person, status, step, wait
from tests.support.runs import written as steps_run
from tests.support.workers import eventually, reaches
from workflows.models import Decision, Delegation, Run
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db(transaction=True)

API, ADMIN = "/internal/flows/api", "/back-office/workflows"
GATED = {"ask": approval(timeout="1h"), "pay": step("write", after="ask")}


@pytest.fixture
def ana():
    return person("ana@example.com")


@pytest.fixture
def max_():
    return person("Max@example.com", "Managers", is_staff=True)


@pytest.fixture
def fin():
    return person("fin@example.com", is_staff=True)


@pytest.fixture
def olga():
    return person("olga@example.com", perms=[*OPERATOR, "change_claim"], is_staff=True)


def calling(user):
    token = Token.objects.get_or_create(user=user)[0]
    return Caller(Authorization=f"Token {token}", Accept="application/vnd.awkward+json; version=7")


def is_near(text, ahead=timedelta()):
    return abs(datetime.fromisoformat(text) - datetime.now(UTC) - ahead) < timedelta(minutes=5)


def test_the_system_checks_find_no_error():
    call_command("check", databases=["default"], fail_level="ERROR", stdout=io.StringIO())


@pytest.mark.parametrize("named", ["group:Managers", "user:Max@example.com", "from:input.boss"])
def test_a_run_is_approved_from_python(ana, max_, named):
    nodes = {**GATED, "ask": approval([named, "user:ana@example.com"])}
    run = begin(nodes, {"boss": max_.address}, user=ana)
    with pytest.raises(workflows.NotAllowed, match="you submitted it"):
        workflows.approve(wait(run, "ask"), user=ana)
    [request] = workflows.inbox(max_)
    workflows.approve(request, user=max_)
    drain()
    assert (status(run), steps_run(run)) == ("success", ["pay"])


def test_deadlines_and_timers_keep_their_instant(max_):
    moment = (datetime.now(UTC) + timedelta(hours=2)).isoformat()
    timed = begin({"t": {"type": "timer", "until": "input.at"}}, {"at": moment}, name="timed")
    gated = begin(GATED)
    for duration, expected in [
        ("55m", ("paused", "paused")),
        ("1h", ("timed_out", "paused")),
        ("10m", ("timed_out", "success")),
    ]:
        advance(duration)
        assert (status(gated), status(timed)) == expected


def test_rest_keeps_its_own_shapes_and_rights_and_takes_the_hosts_tokens(ana, max_, fin):
    define(GATED, starters="user:ana@example.com", input={"amount": {"type": "decimal"}})
    requester, approver = calling(ana), calling(max_)
    body = {"workflow": "flow", "input": {"amount": 0.1}}
    runs = [requester.post(f"{API}/runs/", body, 201, Idempotency_Key=key) for key in "aab"]
    drain()
    assert runs[0]["input"] == {"amount": "0.1"}
    assert is_near(runs[0]["created_at"])
    assert Caller().call("GET", f"{API}/runs/").headers["WWW-Authenticate"] == "Token"
    assert Caller().get(f"{API}/runs/", 401)["code"] == "not_authenticated"
    Caller(ana).get(f"{API}/runs/", 401)
    calling(fin).get(f"{API}/runs/{runs[0]['id']}/", 404)
    since = (datetime.now(UTC) - timedelta(minutes=5)).strftime("%Y-%m-%dT%H:%M:%SZ")
    query = f"page_size=1&requester=ana@example.com&created_after={since}"
    assert approver.ids(f"{API}/runs/?{query}") == [runs[2]["id"], runs[0]["id"]]
    assert approver.ids(f"{API}/runs/?created_before={since}") == []

    first, second = approver.get(f"{API}/approvals/")["results"]
    assert is_near(first["deadline"], timedelta(hours=1))
    requester.post(f"{API}/approvals/{first['id']}/approve/", status=403)
    assert is_near(approver.post(f"{API}/approvals/{first['id']}/approve/")["decisions"][0]["at"])
    approver.post(f"{API}/approvals/bulk/", {"decision": "reject", "ids": [second["id"]]})
    drain()
    ended = [requester.get(f"{API}/runs/{each['run']}/") for each in (first, second)]
    assert [run["status"] for run in ended] == ["success", "rejected"]
    assert is_near(ended[0]["waits"][0]["deadline"], timedelta(hours=1))


def test_the_schema_and_its_page_are_ours_and_name_the_hosts_paths_and_tokens(ana):
    schema = calling(ana).get(f"{API}/schema/")
    assert schema["paths"][f"{API}/runs/"]["post"]["operationId"] == "start_run"
    assert list(schema["components"]["securitySchemes"]) == ["tokenAuth"]
    assert "tokenAuth" in Caller(ana).call("GET", f"{API}/docs/").text
    assert Caller().call("GET", f"{API}/docs/swagger-ui.css").status_code == 200


def test_a_webhook_needs_no_login():
    run, now = begin({"paid": event(key="'A'")}), datetime.now(UTC)
    body = json.dumps({"type": "go", "key": "A"})
    headers = {
        "webhook_id": "1",
        "webhook_timestamp": str(int(now.timestamp())),
        "webhook_signature": Webhook("a" * 32).sign("1", now, body),
    }
    Caller().post("/internal/flows/hooks/bank/", body, **headers)
    drain()
    assert status(run) == "success"


def test_a_start_in_the_hosts_view_is_undone_with_its_request(ana):
    define(GATED)
    client = calling(ana).client
    with pytest.raises(SystemError):
        client.post("/submit/", "crash=1", "application/x-www-form-urlencoded")
    client.post("/submit/", "other=1", "application/x-www-form-urlencoded")
    assert Run.objects.get().requester == ana


def test_staff_log_in_by_address_and_decide_in_the_admin(ana, max_):
    runs, client = [begin(GATED, user=ana) for _ in range(2)], Client()
    client.post("/back-office/login/", {"username": max_.address, "password": "secret"})
    assert "ana@example.com" in client.get(f"{ADMIN}/approval/").text
    page = f"{ADMIN}/approval/{wait(runs[0], 'ask').id}/change/"
    assert client.get(page).status_code == 200
    client.post(page, {"action": "approve"})
    client.post(f"{ADMIN}/approval/", {"action": "reject", "selected": wait(runs[1], "ask").id})
    drain()
    assert [status(run) for run in runs] == ["success", "rejected"]


def test_every_page_of_an_operator_opens(ana, max_, olga):
    later = {"type": "timer", "delay": "1d"}
    run = begin({**GATED, "two": approval(), "go": event(), "later": later}, user=ana)
    workflows.approve(wait(run, "two"), user=max_)
    drain()
    client, seen, todo = visitor(olga), set(), ["/back-office/"]
    while todo:
        if (path := todo.pop()) not in seen:
            seen.add(path)
            response = client.get(path, follow=True)
            assert response.status_code == 200, path
            if not response.streaming:
                todo += re.findall(rf'href="({ADMIN}/[^"#&]*)"', response.text)
    assert reverse("admin:workflows_run_change", args=[run.id]) in seen
    assert len(seen) > 6


def test_people_who_are_not_staff_decide_by_the_links_in_their_mail(ana, mailoutbox):
    kim = person("kim@example.com")
    ask = approval(["user:kim@example.com", "email:counsel@example.com"], quorum=2, timeout="1d")
    run = begin({"ask": ask}, user=ana)
    links = {mail.to[0]: re.search(r"http://\S+", mail.body)[0] for mail in mailoutbox}
    assert "login" in Client().get(links[kim.address]).url
    for client, address in [(visitor(kim), kim.address), (Client(), "counsel@example.com")]:
        assert client.get(links[address]).status_code == 200
        client.post(links[address], {"action": "approve"})
    drain()
    assert (status(run), mailoutbox[-1].to) == ("success", [ana.address])
    assert "Succeeded" in read(ana, reverse("workflows:run", args=[run.id]))


@pytest.mark.parametrize("way", ["python", "rest", "admin"])
def test_a_delegate_decides_until_the_delegation_ends(max_, fin, way):
    ends = datetime.now(UTC) + timedelta(days=1)
    if way == "python":
        workflows.delegate(max_, fin, ends=ends)
    elif way == "rest":
        body = {"to": fin.address, "ends": ends.isoformat()}
        made = calling(max_).post(f"{API}/delegations/", body, 201)
        assert (made["user"], made["ends"]) == (max_.address, body["ends"])
    else:
        visitor(max_).post(f"{ADMIN}/delegation/", {"to": fin.address, "ends": ends.date()})
    assert max_.address in read(fin, f"{ADMIN}/delegation/")
    first, second = (wait(begin({"ask": approval()}), "ask") for _ in range(2))
    calling(fin).post(f"{API}/approvals/{first.id}/approve/")
    assert Decision.objects.get().usernames == [fin.address, max_.address]
    assert list(workflows.inbox(fin)) == [second]
    advance("3d")
    assert list(workflows.inbox(fin)) == []
    path = f"{API}/delegations/{Delegation.objects.get().pk}/"
    assert calling(max_).call("DELETE", path).status_code == 204


@pytest.mark.parametrize("way", ["rest", "admin"])
def test_a_refused_decision_on_a_changed_subject_still_opens_a_new_round(max_, olga, way):
    about = {**ABOUT_CLAIM, "fields": ["amount", "manager"]}
    define({"ask": approval("from:subject.manager")}, name="claim", subject=about)
    claim = Claim.objects.create(amount=100, manager=max_)
    submit = {"action": "submit_for_approval", "_selected_action": claim.pk}
    if way == "rest":
        calling(olga).post(f"{API}/runs/", {"workflow": "claim", "subject": claim.pk}, 201)
    else:
        visitor(olga).post("/back-office/testsite/claim/", submit)
    drain()
    [run] = workflows.runs_for(claim)
    Claim.objects.update(amount=10_000)
    if way == "rest":
        calling(max_).post(f"{API}/approvals/{wait(run, 'ask').id}/approve/", status=409)
    else:
        page = f"{ADMIN}/approval/{wait(run, 'ask').id}/change/"
        visitor(max_).post(page, {"action": "approve"})
    drain()
    assert (wait(run, "ask").round, Decision.objects.count()) == (2, 0)


def test_saving_a_subject_with_a_uuid_key_opens_a_new_round(max_):
    contract = Contract.objects.create(text="One")
    run = begin(GATED, subject={"model": "testsite.Contract", "fields": "text"}, about=contract)
    contract.text = "Two"
    contract.save()
    drain()
    assert wait(run, "ask").round == 2


def test_the_commands_read_export_and_purge(ana, max_):
    def command(*arguments):
        call_command("workflows", *arguments, stdout=(out := io.StringIO()), stderr=io.StringIO())
        return out.getvalue()

    run = begin(GATED, user=ana)
    assert "ask" in command("show", str(run.id))
    workflows.approve(wait(run, "ask"), user=max_)
    advance("2d")
    assert max_.address in command("export")
    advance("2d")
    command("purge", "--older-than", "1d", "--yes")
    assert not Run.objects.exists()


def test_a_real_worker_takes_a_run_through_a_rest_approval_and_a_timer(cluster, max_, olga):
    nodes = {**GATED, "soon": {"type": "timer", "delay": "1s", "after": "pay"}}
    operator, approver = calling(olga), calling(max_)
    operator.post(f"{API}/definitions/", {"name": "flow", "nodes": nodes}, 201)
    run = Run.objects.get(id=operator.post(f"{API}/runs/", {"workflow": "flow"}, 201)["id"])
    cluster()
    [request] = eventually(lambda: approver.ids(f"{API}/approvals/"), timeout=90)
    assert approver.post(f"{API}/approvals/{request}/approve/")["warning"] is None
    reaches(run, "success")
    assert steps_run(run) == ["pay"]
    assert node(run, "ask")["result"]["decisions"][0]["person"] == max_.address
