from decimal import Decimal

import pytest
from django.contrib.auth.models import Permission, User

import workflows
from tests.site.models import Claim
from tests.support.api import Caller
from tests.support.runs import approval, begin, define, node, person, status, step, wait
from workflows.models import Run
from workflows.testing import drain

ABOUT = {"model": "testsite.Claim", "fields": ["amount"]}


class OwnClaims:
    """A backend with permissions on single objects."""

    def authenticate(self, request, **credentials):
        return None

    def has_perm(self, user, permission, obj=None):
        return permission == "testsite.change_claim" and obj is not None and obj.manager == user


def test_a_run_is_started_approved_and_read(requester, approver):
    define({"ask": approval(), "pay": step(after="ask")}, starters="user:ana")
    response = requester.call("POST", "runs/", {"workflow": "flow", "input": {"n": 1}})
    drain()
    [request] = approver.ids("approvals/")
    assert approver.post(f"approvals/{request}/approve/")["status"] == "approved"
    drain()
    run = requester.get(response.headers["Location"])
    assert (run["status"], run["requester"], run["input"]) == ("success", "ana", {"n": 1})
    assert run == workflows.describe(run["id"], user=User.objects.get(username="ana"))
    del run["actions"]
    assert run == workflows.describe(run["id"])


def test_a_run_that_waits_for_an_absent_worker_says_so_everywhere(operator, approver):
    define({"ask": approval()})
    run, command = operator.post("runs/", {"workflow": "flow"}, 201), "manage.py workflows worker"
    assert command in run["reason"]
    assert command in operator.get("runs/")["results"][0]["reason"]
    drain()
    assert operator.get("runs/")["results"][0]["reason"] is None
    assert command in approver.post(f"approvals/{wait(run['id'], 'ask').id}/approve/")["warning"]
    assert command in operator.post("events/", {"name": "go", "key": 1}, 201)["warning"]
    assert command in operator.post(f"runs/{run['id']}/cancel/")["warning"]


@pytest.mark.parametrize("amount", ["12.50", "0.1", "12345678901234567890.123456789", "1000"])
def test_a_json_number_reaches_a_decimal_field_as_written(operator, amount):
    define({"a": step()}, input={"amount": {"type": "decimal"}})
    run = operator.post("runs/", f'{{"workflow": "flow", "input": {{"amount": {amount}}}}}', 201)
    stored = Run.objects.get().input["amount"]
    assert (type(stored), str(stored), run["input"]["amount"]) == (Decimal, amount, amount)


def test_an_undeclared_number_stays_a_number_unless_that_would_lose_digits(operator):
    define({"a": step()})
    body = '{"workflow": "flow", "input": {"a": 0.50, "b": 0.12345678901234567890123}}'
    assert operator.post("runs/", body, 201)["input"] == {
        "a": 0.5,
        "b": "0.12345678901234567890123",
    }


def test_invalid_input_names_each_field(operator):
    define({"a": step()}, input={"amount": {"type": "decimal", "min": 0}, "why": {}})
    refusal = operator.post("runs/", {"workflow": "flow", "input": {"amount": -1}}, 400)
    assert (refusal["code"], list(refusal["fields"])) == ("invalid_input", ["amount", "why"])


def test_an_idempotency_key_belongs_to_its_caller(operator, requester):
    define({"a": step()}, starters="user:ana")
    body, key = {"workflow": "flow", "input": {"n": 1}}, {"Idempotency-Key": "k" * 200}
    first = requester.post("runs/", body, 201, **key)["id"]
    assert requester.post("runs/", body, 201, **key)["id"] == first
    assert requester.post("runs/", {**body, "input": {}}, 409, **key)["code"] == "key_reused"
    assert operator.post("runs/", body, 201, **key)["id"] != first
    workflows.start("flow", idempotency_key="k" * 200)
    assert Run.objects.count() == 3
    assert "200" in requester.post("runs/", body, 400, **{"Idempotency-Key": "k" * 201})["detail"]


def test_only_those_who_may_start_anything_are_told_of_other_workflows(operator, requester):
    define({"a": step()}, name="layoffs")
    assert "layoffs" not in requester.post("runs/", {"workflow": "layofs"}, 403)["detail"]
    assert "layoffs" in operator.post("runs/", {"workflow": "layofs"}, 404)["detail"]


def test_starting_about_an_object_needs_permission_to_change_it(olga, operator):
    define({"a": step()}, subject=ABOUT)
    body = {"workflow": "flow", "subject": Claim.objects.create(amount=5).pk}
    for subject in (body["subject"], 999_999, "x"):
        refusal = operator.post("runs/", {**body, "subject": subject}, 403)
        assert "testsite.change_claim" in refusal["detail"]
    olga.user_permissions.add(Permission.objects.get(codename="change_claim"))
    assert operator.post("runs/", body, 201)["subject"]["values"] == {"amount": "5.00"}
    assert operator.post("runs/", body, 409)["code"] == "subject_in_use"
    for subject in (999_999, "x", 10**30):
        operator.post("runs/", {**body, "subject": subject}, 404)
    operator.post("runs/", {"workflow": "flow"}, 400)


def test_a_permission_on_the_one_object_is_enough(ana, requester, settings):
    settings.AUTHENTICATION_BACKENDS = [*settings.AUTHENTICATION_BACKENDS, f"{__name__}.OwnClaims"]
    define({"a": step()}, subject=ABOUT, starters="user:ana")
    own, other = Claim.objects.create(amount=1, manager=ana), Claim.objects.create(amount=2)
    requester.post("runs/", {"workflow": "flow", "subject": own.pk}, 201)
    requester.post("runs/", {"workflow": "flow", "subject": other.pk}, 403)


def test_runs_are_filtered(operator, ana, max_):
    claim = Claim.objects.create(amount=1)
    old = begin({"ask": approval()}, user=ana, name="about", subject=ABOUT, about=claim)
    new = begin({"a": step()})
    moment = new.created_at.isoformat().replace("+00:00", "Z")
    for query, expected in {
        "": [new, old],
        "status=paused": [old],
        "status=paused&status=success&status=paused": [new, old],
        "workflow=flow": [new],
        "workflow=FLOW": [],
        "requester=ana": [old],
        "requester=nobody": [],
        f"subject_model=testsite.Claim&subject_id={claim.pk}": [old],
        f"created_after={moment}": [new],
        f"created_before={moment}": [old],
    }.items():
        assert operator.ids(f"runs/?{query}") == [str(run.id) for run in expected], query


def test_an_operator_retries_sets_a_result_and_cancels_on_the_record(operator):
    nodes = {"a": step("fail", config={"times": 1}), "b": step("pause"), "c": step("pause")}
    run = begin(nodes)
    operator.post(f"runs/{run.id}/retry/", {"node": "a", "reason": "Mended"})
    operator.post(f"runs/{run.id}/set-result/", {"node": "b", "result": {"n": 1}})
    drain()
    assert (node(run, "a")["status"], node(run, "b")["result"]) == ("success", {"n": 1})
    operator.post(f"runs/{run.id}/retry/", {"node": "a"}, 409)
    operator.post(f"runs/{run.id}/cancel/", {"reason": "Enough"})
    drain()
    assert status(run) == "cancelled"
    told = operator.get(f"runs/{run.id}/history/?kind=retried&kind=cancelled")["results"]
    assert [(e["actor"], e["text"]) for e in told] == [("olga", "Mended"), ("olga", "Enough")]


def test_a_run_is_read_and_decided_after_its_people_are_deleted(ana, max_, operator):
    run = begin({"ask": approval(["group:Managers", "user:kim"], quorum=2)}, user=ana)
    request = wait(run, "ask")
    workflows.approve(request, user=max_)
    ana.delete(), max_.delete()
    decided = Caller(person("kim")).post(f"approvals/{request.id}/approve/")
    assert [vote["person"] for vote in decided["decisions"]] == ["max", "kim"]
    assert operator.get(f"runs/{run.id}/history/")["results"][0]["actor"] == "ana"
