import pytest
from django.contrib import admin

import workflows
from tests.site.models import Claim, Contract
from tests.support.pages import (
    ABOUT_CLAIM,
    MARKUP,
    decision_path,
    queries,
    read,
    staff,
    text,
    visitor,
)
from tests.support.runs import approval, define, status, wait
from workflows.admin import WorkflowAdminMixin
from workflows.models import Run
from workflows.testing import drain

pytestmark = pytest.mark.django_db

CLAIMS = "/admin/testsite/claim/"
EDIT = ["change_claim", "delete_claim", "change_contract"]


@pytest.fixture
def clerk():
    nodes = {"gate": approval()}
    define(
        nodes, name="claim", title=f"Secret {MARKUP}", subject=ABOUT_CLAIM, starters="group:Clerks"
    )
    staff("mia", "Managers", perms=EDIT)
    return staff("clerk", "Clerks", perms=EDIT)


def submit(user, *objects, path=CLAIMS):
    data = {"action": "submit_for_approval", "_selected_action": [each.pk for each in objects]}
    response = visitor(user).post(path, data, follow=True)
    drain()
    return text(response)


def claims(count):
    return [Claim.objects.create(amount=5) for _ in range(count)]


def test_the_action_starts_a_run_for_each_and_names_each_refusal(clerk):
    first, second = claims(2)
    assert "1 was submitted" in submit(clerk, first)
    page = submit(clerk, first, second)
    assert "1 was submitted" in page
    assert "“Claim for Train” was not submitted. This object already has a live run" in page
    assert [run.requester for run in Run.objects.all()] == [clerk, clerk]
    assert read(clerk, CLAIMS).count("Claim for Train Waiting") == 2


@pytest.mark.parametrize(
    ("groups", "perms"), [((), EDIT), (("Clerks",), ["view_claim", "add_run"])]
)
def test_submitting_needs_the_right_to_start_and_to_change(clerk, groups, perms):
    user = staff("other", *groups, perms=perms)
    assert "Submit for approval" not in submit(user, *claims(1))
    assert not Run.objects.exists()


def test_a_refusal_for_one_object_is_honoured(clerk, monkeypatch):
    page = admin.site.get_model_admin(Claim)
    monkeypatch.setattr(page, "has_change_permission", lambda request, obj=None: obj is None)
    assert "You may not change it." in submit(clerk, *claims(1))
    assert not Run.objects.exists()


def test_the_column_costs_no_query_for_each_row(clerk):
    counts = []
    for more in (1, 5):
        submit(clerk, *claims(more))
        counts.append(len(queries(visitor(clerk), CLAIMS)))
    assert counts[0] == counts[1]


def test_the_column_and_the_panel_show_only_runs_that_i_may_see(clerk, django_user_model):
    [claim] = claims(1)
    submit(clerk, claim)
    path, stranger = f"{CLAIMS}{claim.pk}/change/", staff("stranger", perms=EDIT)
    assert f"Waiting Secret {MARKUP} From clerk" in read(clerk, path)
    approver = visitor(django_user_model.objects.get(username="mia"))
    assert decision_path(wait(Run.objects.get(), "gate")) in approver.get(path).text
    assert "Secret" not in read(stranger, path)
    assert "Waiting" not in read(stranger, CLAIMS)


def test_a_subject_may_have_any_key(clerk):
    define(
        {"gate": approval()}, "contract", subject={"model": "testsite.Contract", "fields": "text"}
    )
    boss, path = staff("boss", is_superuser=True), "/admin/testsite/contract/"
    submit(boss, Contract.objects.create(text="Lease"), path=path)
    assert "Lease Waiting" in read(boss, path)
    assert "Text" in read(boss, f"{path}add/")


def test_deleting_a_subject_in_the_admin_cancels_its_run(clerk):
    [claim] = claims(1)
    submit(clerk, claim)
    assert visitor(clerk).post(f"{CLAIMS}{claim.pk}/delete/", {"post": "yes"}).status_code == 302
    drain()
    assert status(Run.objects.get()) == "cancelled"


def test_the_workflow_need_not_be_named_if_only_one_has_this_subject():
    page = WorkflowAdminMixin(Contract, admin.site)
    assert len(page.check()) == 1
    for name, errors in (("one", 0), ("two", 1)):
        flow = workflows.Workflow(name, subject={"model": Contract, "fields": ["text"]})
        flow.approval("gate", approvers="group:Legal")
        assert len(page.check()) == errors
