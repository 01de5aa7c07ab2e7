"""Fields for a user, for several choices, for lines of text, and for a rejection."""

import pytest

import workflows
from tests.engine.rewinds.support import (
    asked,
    named,
)
from tests.support.api import Caller
from tests.support.pages import account_path, visitor
from tests.support.runs import (
    approval,
    begin,
    child,
    complete,
    define,
    event,
    node,
    person,
    status,
    step,
    task,
    wait,
)
from workflows import (
    DefinitionError,
    InvalidInput,
)
from workflows.testing import drain

pytestmark = pytest.mark.django_db


OWNER = {"owner": {"type": "user", "among": ["group:Managers", "user:fin"]}}


@pytest.mark.parametrize("through_a_child", [False, True])
def test_a_user_is_the_same_person_after_a_rename(through_a_child, max_, fin):
    ask = approval(["from:input.owner", "user:fin"], after="go", when="input.owner == 'max'")
    barred = approval(["group:Managers", "user:fin"], after="go", exclude="from:input.owner")
    nodes = {"go": event(key="1"), "ask": ask, "barred": barred}
    if through_a_child:
        define(nodes, "inner")
        nodes = {"inner": child(input={"owner": "input.owner"})}
    define(nodes, input=OWNER)
    run = workflows.start("flow", {"owner": max_})
    max_.username = "maximilian"
    max_.save()
    newcomer = person("max")

    workflows.send_event("go", key=1)

    assert (asked(max_), asked(newcomer)) == (["ask"], [])
    assert workflows.describe(run)["input"] == {"owner": "max"}


def test_a_handler_gets_the_accounts_key(max_):
    define({"read": step(named(lambda ctx: ctx.input["owner"].pk))}, input=OWNER)
    run = workflows.start("flow", {"owner": "MAX"})
    drain()
    assert node(run, "read")["result"] == str(max_.pk)


@pytest.mark.parametrize("name", ["ana", "nobody", "gone"])
def test_only_an_active_person_among_those_named_can_be_picked(name, ana):
    person("gone", "Managers", is_active=False)
    define({"a": step()}, input=OWNER)
    with pytest.raises(
        InvalidInput, match=f'"{name}" is not among the people who can be picked here.$'
    ):
        workflows.start("flow", {"owner": name})


def test_they_are_found_by_search(cleo, fin, ana):
    person("em", "Managers", first_name="Émile", last_name="Roux")
    request = wait(begin({"work": task(fields=OWNER)}), "work")
    with pytest.raises(InvalidInput, match=r"Type one of: em \(Émile Roux\)"):
        workflows.complete(request, user=cleo, data={"owner": "émi"})
    assert '<option value="em">Émile Roux</option>' in str(workflows.form_for(request))

    path = f"people/?request={request.pk}&field=owner"
    assert [each["username"] for each in Caller(cleo).get(path)["results"]] == ["em", "fin"]
    assert Caller(cleo).get(f"{path}&search=ROUX")["results"] == [
        {"username": "em", "name": "Émile Roux"}
    ]
    Caller(ana).get(path, 404)


def test_several_choices_and_lines_of_text_on_a_page(cleo):
    sites = {"type": "choice", "choices": ["a", "b", "c"], "multiple": True}
    run = begin({"work": task(fields={"sites": sites, "notes": {"multiline": True}})})
    path = account_path(wait(run, "work"))
    assert '<textarea name="field-notes"' in visitor(cleo).get(path).text
    with pytest.raises(InvalidInput):
        workflows.complete(wait(run, "work"), user=cleo, data={"sites": ["a", "z"], "notes": "x"})

    visitor(cleo).post(
        path, {"action": "complete", "field-sites": ["a", "c"], "field-notes": "1\r\n2"}
    )
    drain()

    assert node(run, "work")["result"]["data"] == {"sites": ["a", "c"], "notes": "1\n2"}


def test_a_rejection_asks_for_its_own_fields(max_):
    why = {"why": {"type": "choice", "choices": ["late", "dear"]}}
    run = begin({"ask": approval(fields={"limit": {}}, rejection_fields=why)})
    path = account_path(wait(run, "ask"))
    assert visitor(max_).post(path, {"action": "reject"}).status_code == 400
    visitor(max_).post(path, {"action": "reject", "rejection-why": "dear"})
    drain()
    assert (status(run), node(run, "ask")["result"]["data"]) == ("rejected", {"why": "dear"})


@pytest.mark.parametrize(
    "field",
    [
        {"type": "user"},
        {"type": "user", "among": "from:input.x"},
        {"multiple": True},
        {"type": "integer", "multiline": True},
        {"max_size": "1 MB"},
    ],
)
def test_options_that_do_not_suit_a_field_are_refused(field):
    with pytest.raises(DefinitionError, match=r"input\.it"):
        define({"a": step()}, input={"it": field})


@pytest.mark.parametrize("typed", ["x" * 300, "a\0b"])
def test_a_name_that_cannot_be_one_is_an_error_in_its_field(typed, cleo):
    run = begin({"work": task(fields={"who": {"type": "user", "among": "group:Clerks"}})})
    assert workflows.form_for(wait(run, "work"), {"who": typed}).errors.keys() == {"who"}


def test_a_prefilled_user_may_since_have_been_renamed(cleo):
    who = {"type": "user", "among": "group:Clerks"}
    work = task(fields={"who": {**who, "initial": "input.who"}})
    define({"work": work}, input={"who": who})
    run = workflows.start("flow", {"who": cleo})
    drain()
    cleo.username = "cleopatra"
    cleo.save()
    assert 'value="cleopatra" autocomplete' in str(workflows.form_for(wait(run, "work")))
    form = workflows.form_for(wait(run, "work"), {"who": "cleopatra"})
    assert form.is_valid()
    workflows.complete(wait(run, "work"), user=cleo, data=form.cleaned_data)
    drain()
    assert node(run, "work")["result"]["data"] == {"who": "cleopatra"}


def test_lines_keep_their_indent(cleo):
    run = begin({"work": task(fields={"code": {"multiline": True}})})
    complete(run, "work", cleo, data={"code": "  a: 1\r\n  b: 2\r\n"})
    assert node(run, "work")["result"]["data"] == {"code": "  a: 1\n  b: 2\n"}
