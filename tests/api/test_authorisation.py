"""Every endpoint, for every kind of caller."""

import pytest
from django.core.files.base import ContentFile
from django.db import transaction

import workflows
from tests.site.models import Order
from tests.support.api import Caller
from tests.support.runs import approval, begin, define, event, person, step, task, wait
from workflows.api.urls import urlpatterns
from workflows.models import HistoryEntry
from workflows.testing import drain

CALLERS = ("anonymous", "stranger", "requester", "approver", "operator")
DOCUMENT = {"name": "new", "nodes": {"a": step()}}
BULK = {"decision": "approve", "ids": ["{wait}"]}

# fmt: off
TABLE = [
    # method, path, body, and the status for each of CALLERS
    ("GET", "", None,                                               403, 200, 200, 200, 200),
    ("GET", "schema/", None,                                        403, 200, 200, 200, 200),
    ("GET", "docs/", None,                                          403, 200, 200, 200, 200),
    ("GET", "docs/docs.js", None,                                   200, 200, 200, 200, 200),
    ("GET", "nothing/", None,                                       403, 404, 404, 404, 404),
    ("GET", "definitions/", None,                                   403, 200, 200, 200, 200),
    ("POST", "definitions/", DOCUMENT,                              403, 403, 403, 403, 201),
    ("GET", "definitions/flow/", None,                              403, 404, 200, 404, 200),
    ("GET", "runs/", None,                                          403, 200, 200, 200, 200),
    ("POST", "runs/", {"workflow": "flow"},                         403, 403, 201, 403, 201),
    ("GET", "runs/{run}/", None,                                    403, 404, 200, 200, 200),
    ("GET", "runs/{run}/history/", None,                            403, 404, 200, 200, 200),
    ("POST", "runs/{run}/comments/", {"text": "Hi"},                403, 404, 201, 201, 201),
    ("POST", "runs/{run}/cancel/", {},                              403, 404, 200, 403, 200),
    ("POST", "runs/{returned}/resubmit/", {},                       403, 404, 200, 403, 200),
    ("POST", "runs/{run}/retry/", {"node": "bad"},                  403, 404, 403, 403, 200),
    ("POST", "runs/{run}/set-result/", {"node": "bad", "result": 1}, 403, 404, 403, 403, 200),
    ("GET", "approvals/", None,                                     403, 200, 200, 200, 200),
    ("GET", "approvals/{wait}/", None,                              403, 404, 200, 200, 200),
    ("POST", "approvals/{wait}/approve/", {},                       403, 404, 403, 200, 403),
    ("POST", "approvals/{wait}/reject/", {},                        403, 404, 403, 200, 403),
    ("POST", "approvals/{wait}/send-back/", {"comment": "Why?"},    403, 404, 403, 200, 403),
    ("POST", "approvals/{wait}/reassign/", {"approvers": ["fin"]},  403, 404, 403, 403, 200),
    ("POST", "approvals/{wait}/claim/", {},                         403, 404, 403, 200, 403),
    ("POST", "approvals/{task}/release/", {},                       403, 404, 403, 200, 200),
    ("POST", "approvals/{task}/complete/", {},                      403, 404, 403, 200, 403),
    ("POST", "approvals/{open}/add-approver/", {"person": "fin"},   403, 404, 403, 200, 403),
    ("GET", "files/{file}/", None,                                  403, 404, 200, 200, 200),
    ("GET", "runs/{order}/subject/quote/", None,                    403, 404, 200, 200, 200),
    ("GET", "people/?request={task}&field=who", None,               403, 404, 200, 200, 200),
    ("POST", "approvals/bulk/", BULK,                               403, 200, 200, 200, 200),
    ("POST", "events/", {"name": "go", "run": "{run}"},             403, 403, 403, 403, 201),
    ("GET", "waits/", None,                                         403, 403, 403, 403, 200),
    ("GET", "delegations/", None,                                   403, 200, 200, 200, 200),
    ("POST", "delegations/", {"to": "fin"},                         403, 201, 201, 201, 201),
    ("DELETE", "delegations/{delegation}/", None,                   403, 404, 404, 204, 404),
]
# fmt: on


def with_a_task_and_files(requester, manager):
    who = {"type": "user", "among": "group:Finance", "required": False}
    order = Order.objects.create(quote=ContentFile(b"SECRET", "quote.pdf"))
    define(
        {
            "do": task("group:Managers", fields={"who": who}),
            "ask": approval(allow_add_approver=True),
        },
        "order",
        input={"doc": {"type": "file"}},
        subject={"model": "testsite.Order", "fields": "quote"},
    )
    given = {"doc": ContentFile(b"SECRET", "doc.pdf")}
    run = workflows.start("order", given, user=requester, subject=order)
    drain()
    workflows.claim(wait(run, "do"), user=manager)
    file = workflows.describe(run)["input"]["doc"]["id"]
    return {"order": run.id, "task": wait(run, "do").id, "open": wait(run, "ask").id, "file": file}


@pytest.fixture
def names(ana, max_, fin, storage):
    ask = approval(allow_send_back=True)
    returned = begin({"ask": ask}, user=ana, name="other")
    workflows.send_back(wait(returned, "ask"), user=max_, comment="No")
    nodes = {"ask": ask, "bad": step("fail", redo=True), "go": event()}
    run = begin(nodes, {"x": "SECRET"}, user=ana, starters="user:ana", title="SECRET title")
    return {
        **with_a_task_and_files(ana, max_),
        "run": run.id,
        "returned": returned.id,
        "wait": wait(run, "ask").id,
        "delegation": workflows.delegate(max_, fin).id,
    }


@pytest.fixture
def anonymous():
    return Caller()


def filled(given, names):
    if isinstance(given, dict):
        return {key: filled(value, names) for key, value in given.items()}
    if isinstance(given, list):
        return [filled(each, names) for each in given]
    return given.format(**names) if isinstance(given, str) else given


@pytest.mark.parametrize("who", CALLERS)
def test_each_endpoint_answers_each_caller_as_the_table_says(who, names, request):
    caller, history = request.getfixturevalue(who), HistoryEntry.objects.count()
    got, expected, reached = {}, {}, set()
    for method, path, body, *statuses in TABLE:
        with transaction.atomic():
            response = caller.call(method, filled(path, names), filled(body, names))
            if response.status_code >= 400:
                assert response.json().keys() == {"code", "detail"}
            if response.status_code >= 400 or who == "stranger":
                assert HistoryEntry.objects.count() == history
                assert b"SECRET" not in response.content
            transaction.set_rollback(True)
        got[method, path] = response.status_code
        expected[method, path] = statuses[CALLERS.index(who)]
        reached.add((response.resolver_match.url_name, method))
    assert got == expected
    assert reached >= {
        (url.name, method.upper())
        for url in urlpatterns
        for method in ("get", "post", "delete")
        if hasattr(getattr(url.callback, "cls", None), method)
    }


def test_a_stranger_finds_nothing_in_any_list(names, stranger):
    run = names["run"]
    for path in (
        *("runs/", "runs/?requester=ana", "runs/?workflow=flow&status=paused", "definitions/"),
        *("approvals/", f"approvals/?run={run}", "approvals/?decided=true", "delegations/"),
    ):
        assert stranger.get(path) == {"next": None, "previous": None, "results": []}


def test_a_hidden_run_is_refused_in_the_words_of_an_absent_one(names, stranger, max_):
    workflows.approve(names["wait"], user=max_)
    absent = "00000000-0000-0000-0000-000000000000"
    for method, path, key in [("GET", "runs/%s/", "run"), ("POST", "approvals/%s/reject/", "wait")]:
        hidden = stranger.call(method, path % names[key]).text
        assert hidden.replace(str(names[key]), absent) == stranger.call(method, path % absent).text
    bulk = {"decision": "reject", "ids": [str(names["wait"]), absent]}
    outcomes = stranger.post("approvals/bulk/", bulk)["results"]
    assert [each["error"]["code"] for each in outcomes] == ["not_found", "not_found"]


def test_a_superuser_in_the_approving_group_cannot_decide_their_own_request(max_):
    boss = person("boss", "Managers", is_superuser=True, is_staff=True)
    request = wait(begin({"ask": approval(allow_send_back=True)}, user=boss), "ask")
    caller = Caller(boss)
    for action in ("approve", "reject", "send-back"):
        refusal = caller.post(f"approvals/{request.id}/{action}/", {"comment": "Mine"}, 403)
        assert refusal["code"] == "requester"
    bulk = caller.post("approvals/bulk/", {"decision": "approve", "ids": [str(request.id)]})
    assert bulk["results"][0]["error"]["code"] == "requester"
    caller.post(f"approvals/{request.id}/reassign/", {"approvers": ["boss"]}, 403)
    caller.post(f"runs/{request.run_id}/set-result/", {"node": "ask", "result": {}}, 403)
    caller.post("events/", {"name": "approved", "run": str(request.run_id)}, 201)
    for method in ("PUT", "PATCH", "DELETE"):
        for path in (f"approvals/{request.id}/", f"runs/{request.run_id}/"):
            assert caller.call(method, path, {"status": "approved"}).status_code == 405
    drain()
    assert caller.ids("approvals/") == []
    assert wait(request.run, "ask").approvals == 0


def test_the_right_to_act_on_a_run_is_not_the_right_to_read_it(names):
    janitor = Caller(person("jan", perms=["cancel_run"]))
    assert "SECRET" not in str(janitor.post(f"runs/{names['run']}/cancel/"))
    janitor.get(f"runs/{names['run']}/", 404)
    janitor.post(f"runs/{names['run']}/retry/", {"node": "bad"}, 404)


def test_a_session_needs_its_csrf_token(names, approver):
    approver.client.handler.enforce_csrf_checks = True
    path = f"approvals/{names['wait']}/approve/"
    assert "CSRF" in approver.post(path, {}, 403)["detail"]
    approver.call("GET", "docs/")
    approver.post(path, {}, X_CSRFToken=approver.client.cookies["csrftoken"].value)


def test_no_answer_may_be_cached(names, requester):
    assert "no-store" in requester.call("GET", "runs/").headers["Cache-Control"]
