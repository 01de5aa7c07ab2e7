from decimal import Decimal

import pytest

import workflows
from tests.site.models import Claim, Entry
from tests.support.admin import token, url, words
from tests.support.runs import approval, define, event, person, step
from workflows.engine.commands.definitions import publish_code
from workflows.models import Definition, DefinitionVersion, HistoryEntry, Run

pytestmark = pytest.mark.django_db

TEXT = """\
name: flow
nodes:
  a: {handler: ok}
  b:
    handler: ok
    after: %s
"""
AMOUNT = {"amount": {"type": "decimal", "min": 0}}
ABOUT = {"model": "testsite.Claim", "fields": ["amount"]}


def test_versions_show_their_differences(root):
    for quorum in (2, 3, 4):
        flow = define({"sign": approval(quorum=quorum)}).definition
    latest = root.get(url("definition_change", flow)).text
    assert "<del>    quorum: 3</del><ins>    quorum: 4</ins>" in latest
    assert "<del>    quorum: 2</del>" in root.get(url("definition_change", flow, against=1)).text
    assert "<span>  sign:</span>" in latest
    assert "Not current" in words(root.get(url("definition_change", flow, version=1)))
    for unknown in ("9", "x", "9" * 30):
        assert root.get(url("definition_change", flow, version=unknown)).status_code == 404


@pytest.mark.parametrize(
    ("after", "said"),
    [
        ("aa", 'Line 6: nodes.b.after: there is no node "aa"'),
        ("[a", "1 problem Line"),
        ("\0", "Line"),
    ],
)
def test_a_problem_is_shown_by_its_line_and_nothing_is_published(root, after, said):
    page = root.post(url("definition_add"), {"text": TEXT % after, "publish": ""})
    assert said in words(page, 400)
    assert page.context["text"] == TEXT % after
    assert not Definition.objects.exists()


def test_a_preview_draws_the_graph_and_only_publishing_stores_it(root):
    assert 'data-node="b"' in root.post(url("definition_add"), {"text": TEXT % "a"}).text
    assert not Definition.objects.exists()
    root.post(url("definition_add"), {"text": TEXT % "a", "publish": ""})
    assert DefinitionVersion.objects.get().published_by == "root"


def test_publishing_what_the_editor_opened_makes_no_new_version(root):
    fields = {"n": {"type": "decimal", "min": Decimal("0.5")}}
    flow = define({"sign": approval(timeout="3d")}, title="No: {input.n}", input=fields).definition
    opened = root.get(url("definition_edit", flow)).context
    form = {"text": opened["text"], "base": opened["base"], "publish": ""}
    assert root.post(url("definition_edit", flow), form).status_code == 302
    assert flow.versions.count() == 1


def test_a_version_published_meanwhile_is_not_replaced_unseen(root):
    first = define({"a": step()})
    define({"theirs": step()})
    address = url("definition_edit", first.definition)
    form = {"text": TEXT % "a", "base": first.digest, "publish": ""}
    warned = root.post(address, form)
    assert "This would replace version 2" in words(warned, 409)
    assert root.post(address, {**form, "base": warned.context["base"]}).status_code == 302
    assert Definition.objects.get().current.number == 3


def test_a_workflow_written_in_python_is_listed_but_cannot_be_edited(root):
    workflows.Workflow("flow").approval("sign", approvers="group:Managers")
    publish_code()
    workflows.Workflow("broken").approval("sign", approvers=[])
    assert "flow 1 Python" in words(root.get(url("definition_changelist")))
    flow = Definition.objects.get(name="flow")
    assert url("definition_edit", flow) not in root.get(url("definition_change", flow)).text
    form = {"text": TEXT % "a", "base": flow.current_id, "publish": ""}
    assert "is defined in Python" in words(root.post(url("definition_edit", flow), form), 409)


def test_a_starter_sees_and_starts_only_their_workflows(staff):
    ana = staff("ana", "Sales")
    theirs = define({"a": step()}, input=AMOUNT, starters="group:Sales").definition
    other = define({"a": step()}, name="payroll", starters="group:Finance").definition
    assert "payroll" not in ana.get(url("definition_changelist")).text
    assert ana.post(url("definition_start", other), {"key": token()}).status_code == 404
    assert ana.get(url("definition_try", theirs)).status_code == 403
    address, form = url("definition_start", theirs), {"input-amount": "5", "key": token()}
    assert ana.get(url("definition_change", theirs)).url == address
    assert "greater than or equal to 0" in words(
        ana.post(address, {**form, "input-amount": -1}), 400
    )
    first, second = (ana.post(address, form).url for _ in "12")
    run = Run.objects.get()
    assert first == second == url("run_change", run)
    assert (run.requester, run.input) == (ana.user, {"amount": 5})


def test_a_subject_needs_the_hosts_own_permission(staff):
    flow, claim = define({"a": step()}, subject=ABOUT).definition, Claim.objects.create(amount=7)
    form = {"subject": claim.pk, "key": token(), "requester": "ana"}
    ana = staff("ana", perms="add_run view_definition")
    assert "none with this id" in words(ana.post(url("definition_start", flow), form), 400)
    assert "none with this id" in words(ana.post(url("definition_try", flow), form))
    staff("bo", perms="add_run change_claim").post(url("definition_start", flow), form)
    assert Run.objects.get().subject_values == {"amount": 7}


def try_out(client, flow, **form):
    return words(client.post(url("definition_try", flow), {"requester": "max", **form}))


def test_trying_an_input_shows_its_path_and_approvers_and_does_nothing(root, max_, fin):
    person("mia", "Managers")
    nodes = {
        "note": step("write"),
        "size": {"type": "choice", "cases": {"big": "input.amount > 100", "small": "true"}},
        "manager": approval(after="size:small"),
        "finance": approval("group:Finance", after="size:big", quorum=2),
        "board": approval(merge=["manager", "finance"], when="input.amount > 5000"),
    }
    flow = define(nodes, input=AMOUNT).definition
    small, big = (try_out(root, flow, **{"input-amount": amount}) for amount in (5, 500))
    assert "manager On the path Needs 1 of 1: mia finance Skipped board Waived" in small
    assert "manager Skipped finance Blocked Needs 2 of 1: fin board Waived" in big
    assert not (Run.objects.exists() or Entry.objects.exists() or HistoryEntry.objects.exists())


def test_a_trial_does_not_guess_what_a_handler_or_an_event_would_give(root, max_, fin):
    nodes = {
        "score": step("write"),
        "check": approval("group:Finance", after="score", when="results.score.risk > 5"),
        "reply": event(["yes", "no"], after="check"),
        "ask": approval("call:write", after="reply:yes"),
    }
    flow = define(nodes).definition
    unsure = try_out(root, flow)
    assert 'check Not known It depends on the result of "score". reply Not known' in unsure
    assert "which event comes first" in try_out(root, flow, results="score: {risk: 1}")
    told = try_out(root, flow, results="{score: {risk: 9}, reply: yes}")
    assert "check On the path Needs 1 of 1: fin" in told
    assert "ask On the path People named by write are known only in a real run" in told
    assert "check Would fail" in try_out(root, flow, results="score: {}")
    assert 'Did you mean "score"' in try_out(root, flow, results="scor: 1")
    assert not Entry.objects.exists()
