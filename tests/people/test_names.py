from urllib.parse import urlencode

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext

import workflows
from tests.support.api import Caller
from tests.support.runs import approval, begin, change, define, node, person, status, wait
from workflows.engine.execution.runner import Runner
from workflows.testing import advance

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("author", ["max", "Max", " MAX ", "Max@Example.com"])
def test_an_exclusion_holds_however_the_name_is_written(author):
    user = person("max", "Managers", email="max@example.com")
    other = person("mia", "Managers")
    run = begin({"gate": approval(exclude="from:input.author")}, {"author": author})
    with pytest.raises(workflows.NotAllowed, match="excluded"):
        workflows.approve(wait(run, "gate"), user=user)
    assert not workflows.inbox(user)
    assert workflows.inbox(other)


@pytest.mark.parametrize("excluded", ["group:managers", "perm:auth.chnage_user"])
def test_excluding_a_group_or_permission_that_does_not_exist_fails_the_node(excluded, max_):
    run = begin({"gate": approval(exclude=excluded)})
    assert status(run) == "failed"
    assert node(run, "gate")["error"] == f'"{excluded}" is excluded, but does not exist.'


def test_a_name_in_the_runs_data_admits_no_account_that_is_made_later():
    run = begin({"gate": approval("from:input.who")}, {"who": "ghost"})
    assert "ghost" in workflows.describe(run)["reason"]
    ghost = person("ghost")
    assert not workflows.inbox(ghost)
    with pytest.raises(workflows.NotAllowed):
        workflows.approve(wait(run, "gate"), user=ghost)


@pytest.mark.parametrize(
    ("account", "typed"),
    [
        ("émile", "ÉMILE"),
        ("émile", "e\u0301mile"),
        ("strauß", "STRAUSS"),
        ("strauss", "Strauß"),
        ("οδυσσευς", "ΟΔΥΣΣΕΥΣ"),
        ("a.b+c", "A.B+C"),
    ],
)
@pytest.mark.parametrize("others", [0, 30])
def test_case_is_ignored_in_every_alphabet_however_many_are_named(account, typed, others):
    author, lookalike = person(account, "Managers"), person("emilie", "Managers")
    names = [typed, *(f"other{n}" for n in range(others))]
    run = workflows.start(
        define({"gate": approval(exclude="from:input.who")}).graph.name, {"who": names}
    )
    change(author, username="somebody")
    assert [each.user for each in workflows.deciders(wait(run, "gate"))] == [lookalike]


def test_an_accent_makes_another_name():
    plain = person("emile", "Managers")
    run = begin({"gate": approval(exclude="from:input.who")}, {"who": "émile"})
    assert [each.user for each in workflows.deciders(wait(run, "gate"))] == [plain]


def test_an_exclusion_covers_every_account_with_the_name():
    lower, upper = person("ana", "Managers"), person("bo", "Managers", email="ANA")
    begin({"gate": approval(exclude="user:Ana")})
    assert not workflows.inbox(lower)
    assert not workflows.inbox(upper)


def test_excluding_a_user_who_does_not_exist_fails_the_node(max_):
    run = begin({"gate": approval(exclude="user:mx")})
    assert node(run, "gate")["error"] == '"user:mx" is excluded, but does not exist.'


def test_a_bar_on_a_name_that_nobody_had_covers_whoever_takes_it(max_):
    run = begin({"gate": approval(exclude="from:input.author")}, {"author": "Newcomer"})
    newcomer = person("newcomer", "Managers")
    assert not workflows.inbox(newcomer)
    advance("25h")
    change(newcomer, username="other")
    assert [each.user for each in workflows.deciders(wait(run, "gate"))] == [max_]


@pytest.mark.parametrize(
    "typed", ["cfo", "CFO", "user:cfo", "Chief@Example.com", "board", "group:Board"]
)
def test_reassigning_takes_what_people_type(typed, max_):
    cfo = person("cfo", "Board", email="chief@example.com")
    request = workflows.reassign(wait(begin({"gate": approval()}), "gate"), [typed])
    assert [each.user for each in workflows.deciders(request)] == [cfo]


@pytest.mark.parametrize(
    "typed", ["ghost", "user:Managers", "group:ghost", "perm:auth.ghost", "ghost@example.com"]
)
def test_and_refuses_by_name_what_matches_nobody(typed, max_, fin):
    request = wait(begin({"gate": approval()}), "gate")
    with pytest.raises(workflows.InvalidInput, match=typed.rpartition(":")[2]):
        workflows.reassign(request, ["fin", typed])
    assert [each.user for each in workflows.deciders(request)] == [max_]


@pytest.mark.parametrize(("title", "typed"), [("Großkunde ÉTÉ", "GROSSKUNDE été"), ("a (b)", "(B")])
def test_a_search_ignores_case_in_the_same_way(title, typed, max_):
    begin({"gate": approval(title=title)})
    begin({"gate": approval(title="Groskunde ete b")})
    found = Caller(max_).get(f"approvals/?{urlencode({'search': typed})}")["results"]
    assert [each["title"] for each in found] == [title]


@pytest.mark.parametrize("form", ["{}", "email:{}@example.com"])
def test_a_request_that_names_3000_people_takes_a_few_queries(form):
    names = [f"u{n}" for n in range(3000)]
    User.objects.bulk_create(User(username=name) for name in names)
    define({"gate": approval("from:input.who", exclude="from:input.barred", quorum="all")})
    given = {"who": [form.format(name) for name in names], "barred": names[:1000]}
    with CaptureQueriesContext(connection) as opening:
        run = workflows.start("flow", given)
        Runner().work()
    with CaptureQueriesContext(connection) as reading:
        shown = workflows.describe_request(wait(run, "gate"), user=None)
    assert len(shown["approvers"]) == 3000
    assert len(shown["deciders"]) == shown["quorum"] == (2000 if form == "{}" else 3000)
    assert len([each for each in opening if "auth_" in each["sql"]]) <= 8
    assert len(reading) <= 16
