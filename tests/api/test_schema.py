"""The OpenAPI schema is valid, is true, and can be tried on a page that needs no other host."""

import os
import re
from urllib.parse import parse_qsl

import hypothesis
import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection, transaction
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.settings import patched_settings
from drf_spectacular.validation import validate_schema
from hypothesis import strategies
from playwright.sync_api import expect
from rest_framework.schemas.openapi import SchemaGenerator as PlainGenerator
from schemathesis import checks

import workflows
from tests.api.conftest import OPERATOR
from tests.api.test_authorisation import TABLE, filled, with_a_task_and_files
from tests.site.models import Claim
from tests.support.api import ROOT, Caller
from tests.support.runs import approval, approve, begin, define, event, person, step, wait
from tests.support.workers import ROOT as PROJECT
from workflows.testing import drain

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 12))  # for each operation, valid and invalid
checks.load_all_checks()
CHECKS = checks.CHECKS.get_by_names(
    [
        "not_a_server_error",
        "status_code_conformance",
        "content_type_conformance",
        "response_headers_conformance",
        "response_schema_conformance",
        "negative_data_rejection",
    ]
)


def test_the_schema_is_valid_and_names_each_operation(stranger, capsys):
    schema = stranger.get("schema/")
    validate_schema(schema)
    assert capsys.readouterr().err == ""  # where the generator says what it had to guess
    operations = [each for path in schema["paths"].values() for each in path.values()]
    names = {each["operationId"] for each in operations}
    assert len(names) == len(operations) == len(TABLE) - 5  # all but the pages about the API
    assert f"{ROOT}approvals/{{id}}/approve/" in schema["paths"]


def test_a_hosts_schema_and_ours_leave_each_other_alone(stranger):
    ours = stranger.get("schema/")
    with patched_settings({"CAMELIZE_NAMES": True, "TITLE": "Theirs"}):
        assert stranger.get("schema/") == ours
        theirs = SchemaGenerator().get_schema(public=True)
    assert (theirs["info"]["title"], theirs["paths"]) == ("Theirs", {})
    assert PlainGenerator().get_schema(public=True)["paths"] == {}


@pytest.mark.slow
def test_the_docs_page_approves_a_request_and_loads_nothing_from_elsewhere(browse, max_):
    request = wait(begin({"ask": approval()}), "ask")
    page = browse(f"{ROOT}docs/#/approvals/approve", max_)
    form = page.locator("#operations-approvals-approve")
    form.get_by_placeholder("id").fill(str(request.id))
    form.locator("textarea").fill('{"comment": "From the page"}')
    form.get_by_role("button", name="Execute").click()
    expect(form.locator(".live-responses-table")).to_contain_text('"status": "approved"')
    assert request.decisions.get().comment == "From the page"
    loaded = page.evaluate("performance.getEntriesByType('resource').map(each => each.name)")
    assert len(loaded) == 4
    assert all(url.startswith(page.url.partition("docs/")[0]) for url in loaded)


@pytest.fixture
def world(storage, ana, fin):
    """A caller with every right, and runs that fill each optional part of each shape."""
    user = person("olga", "Managers", perms=[*OPERATOR, "change_claim"])
    fields = {
        "n": {"type": "decimal", "required": False},
        "on": {"type": "date", "required": False},
    }
    about, claim = {"model": "testsite.Claim", "fields": "amount"}, Claim.objects.create(amount=1)
    ask = approval(allow_send_back=True, fields=fields, timeout="1d")
    returned = begin({"ask": ask}, user=ana, name="about", subject=about, about=claim, on_end="ok")
    claim.amount = 2
    claim.save()
    drain()
    workflows.send_back(wait(returned, "ask"), user=user, comment="No")
    define({"a": step()}, name="child", input=fields)
    undone = begin({"a": step(compensate="undo"), "b": step("fail", after="a")}, name="undone")
    nodes = {
        "first": approval("group:Finance"),
        "ask": ask,
        "bad": step("fail", redo=True),
        "each": step(for_each="[1, 2]", redo=True),
        "go": event(["go", "stop"], key="'A'"),
        "later": {"type": "timer", "delay": "1d"},
        "pick": {"type": "choice", "cases": {"one": "true"}},
        "child": {"type": "workflow", "workflow": "child"},
    }
    run = begin(nodes, user=ana)
    approve(run, "first", fin)
    names = {"run": run.id, "returned": returned.id, "wait": wait(run, "ask").id}
    names |= with_a_task_and_files(ana, user)
    names["delegation"] = workflows.delegate(user, fin).id
    runs = [str(each.id) for each in (run, returned, undone)]
    waits = [str(each.id) for each in (*run.waits.approvals(), *returned.waits.all())]
    return user, names, {"runs": runs, "approvals": waits}


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_generated_requests_meet_no_500_and_no_departure_from_the_schema(world, monkeypatch):
    # As under Django's test client, a request must not close the test's transaction.
    monkeypatch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)
    user, names, known = world
    caller, csrf = Caller(user), "c" * 32
    cookies = {"sessionid": caller.client.session.session_key, "csrftoken": csrf}
    schema = schemathesis.openapi.from_dict(caller.get("schema/"))
    schema.app = WSGIHandler()
    schema.config.generation.update(with_security_parameters=False)  # those are the host's
    succeeded = set()

    def send(case):
        with transaction.atomic():
            response = case.call(cookies=cookies, headers={"X-CSRFToken": csrf})
            transaction.set_rollback(True)
        case.validate_response(response, checks=CHECKS)
        if response.status_code < 300:
            succeeded.add(case.operation.label)

    def fuzz(operation, mode):
        @hypothesis.seed(6)
        @hypothesis.settings(
            max_examples=EXAMPLES,
            deadline=None,
            database=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(operation.as_strategy(generation_mode=mode), strategies.integers(0, 4))
        def generated(case, pick):
            # Random ids would find nothing, so most requests are aimed at something real.
            real = known.get(operation.path.removeprefix(ROOT).partition("/")[0], [])
            valid = mode == schemathesis.GenerationMode.POSITIVE
            if valid and "{id}" in operation.path and pick < len(real):
                case.path_parameters = {**case.path_parameters, "id": real[pick]}
            send(case)

        generated()

    operations = [result.ok() for result in schema.get_all_operations()]
    for operation in operations:
        for mode in schemathesis.GenerationMode:
            fuzz(operation, mode)
    for method, path, body, *_statuses in TABLE:
        route = caller.call("OPTIONS", filled(path, names)).resolver_match
        path, _mark, query = filled(path, names).partition("?")
        if operation := schema.find_operation_by_path(method, ROOT + path):
            given = {"body": filled(body, names)} if method == "POST" else {}
            given["query"] = dict(parse_qsl(query))
            send(operation.Case(path_parameters=route.kwargs, **given))
    assert succeeded == {operation.label for operation in operations}


def test_the_reference_names_every_endpoint_field_and_filter(stranger):
    page, schema = (PROJECT / "docs/reference/rest.md").read_text("utf-8"), stranger.get("schema/")
    for path, methods in schema["paths"].items():
        path = path.removeprefix(ROOT).replace("{name}", "NAME").replace("{field}", "FIELD")
        path = re.sub(r"{\w+}", "ID", path)
        for method, operation in methods.items():
            assert f"`{method.upper()} {path}`" in page
            names = [
                each["name"] for each in operation.get("parameters", ()) if each["in"] != "path"
            ]
            if method == "post" and path != "definitions/":
                body = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
                shape = schema["components"]["schemas"][body.rpartition("/")[2]]
                names += shape.get("properties", ())
            assert [name for name in names if not re.search(rf"\b{name}\b", page)] == []
