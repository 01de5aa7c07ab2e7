import pytest

import workflows
from tests.support.runs import approval, begin, node, person, status, wait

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
