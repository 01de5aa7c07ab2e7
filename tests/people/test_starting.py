"""One rule says who may start a run on a subject, wherever they ask."""

import pytest

from tests.site.admin import ClaimAdmin
from tests.site.models import Claim
from tests.support.admin import token, url
from tests.support.api import Caller
from tests.support.pages import staff, visitor
from tests.support.runs import approval, define
from workflows.models import Run

pytestmark = pytest.mark.django_db


def over_rest(user, version, claim):
    Caller(user).call("POST", "runs/", {"workflow": "flow", "subject": claim.pk})


def from_the_workflows_page(user, version, claim):
    path = url("definition_start", version.definition_id)
    visitor(user).post(path, {"subject": claim.pk, "key": token()})


def from_the_objects_list(user, version, claim):
    action = {"action": "submit_for_approval", "_selected_action": claim.pk}
    visitor(user).post("/admin/testsite/claim/", action)


@pytest.mark.parametrize("ask", [over_rest, from_the_workflows_page, from_the_objects_list])
@pytest.mark.parametrize(
    ("groups", "perms", "may"),
    [
        (["Staff"], ["change_claim"], True),
        ([], ["change_claim", "add_run"], True),
        ([], ["change_claim"], False),
        (["Staff"], ["view_claim", "add_run"], False),
    ],
)
def test_it_takes_leave_to_start_and_permission_to_change(ask, groups, perms, may, monkeypatch):
    monkeypatch.setattr(ClaimAdmin, "workflow", "flow")
    monkeypatch.setattr(ClaimAdmin, "has_change_permission", lambda *args: True)
    subject = {"model": "testsite.Claim", "fields": ["amount"]}
    version = define({"gate": approval()}, subject=subject, starters="group:Staff")
    ask(staff("ana", *groups, perms=perms), version, Claim.objects.create(amount=1))
    assert Run.objects.exists() == may
