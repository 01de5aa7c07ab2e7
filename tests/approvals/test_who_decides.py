import pytest
from django.contrib.auth.models import AnonymousUser, Group, Permission

import workflows
from tests.support.runs import approval, approve, begin, node, person, status, step, wait
from workflows import NotAllowed, handler, inbox
from workflows.people.directory import holders_of
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


def refusal(run, name, user):
    """The reason, which must be the same for every way of deciding."""
    request = wait(run, name)
    assert request not in inbox(user)
    with pytest.raises(NotAllowed) as caught:
        workflows.approve(request, user=user)
    for many in (workflows.approve_many, workflows.reject_many):
        assert str(many([request], user=user)[0].error) == str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    "approvers",
    [
        *("user:max", "group:Managers", "perm:auth.view_group", "perm:auth.add_group"),
        *("from:input.boss", "from:[input.boss, null]", "call:boss"),
    ],
)
def test_only_those_named_decide_and_a_superuser_is_not_named(approvers, max_):
    max_.user_permissions.add(Permission.objects.get(codename="view_group"))
    Group.objects.get().permissions.add(Permission.objects.get(codename="add_group"))
    handler("boss")(lambda ctx: type(max_).objects.filter(username=ctx.input["boss"]))
    root = person("root", is_superuser=True, is_staff=True)
    run = begin({"boss": approval(approvers)}, {"boss": "max"})
    assert refusal(run, "boss", root) == "You are not an approver of this request."
    assert list(inbox(max_)) == [wait(run, "boss")]
    approve(run, "boss", max_)
    assert status(run) == "success"


@pytest.mark.parametrize("nobody", [None, AnonymousUser()])
def test_nobody_is_not_an_approver(nobody, max_):
    assert "active account" in refusal(begin({"boss": approval()}), "boss", nobody)


def test_the_requester_cannot_decide_unless_the_node_says_so(max_):
    root = person("root", "Managers", is_superuser=True)
    run = begin({"boss": approval(), "own": approval(allow_requester=True)}, user=root)
    assert refusal(run, "boss", root) == (
        "You cannot decide this request because you submitted it. 1 other (Managers) can."
    )
    approve(run, "own", root)
    assert (node(run, "own")["status"], node(run, "boss")["status"]) == ("success", "paused")


@pytest.mark.parametrize(
    "exclude", ["user:bob", "from:input.author", "group:Authors", "email:Bob@example.com"]
)
def test_exclude_bars_people_whatever_names_them(exclude, max_):
    bob = person("bob", "Managers", "Authors", email="bob@example.com")
    run = begin({"boss": approval(exclude=exclude, quorum="all")}, {"author": "bob"})
    assert "excluded" in refusal(run, "boss", bob)
    approve(run, "boss", max_)
    assert status(run) == "success"


def test_an_exclusion_that_cannot_be_evaluated_fails_the_approval(max_):
    assert status(begin({"boss": approval(exclude="from:input.author")})) == "failed"


@pytest.mark.parametrize(("options", "first"), [({}, "a"), ({"for_each": "[1]"}, "a[0]")])
def test_distinct_from_bars_whoever_approved_upstream(options, first, max_):
    other = person("mia", "Managers")
    run = begin({"a": approval(**options), "b": approval(after="a", distinct_from="a")})
    approve(run, first, max_)
    assert "approved or completed another step" in refusal(run, "b", max_)
    approve(run, "b", other)
    assert status(run) == "success"


def test_groups_and_is_active_are_read_at_the_moment_of_deciding(max_, fin):
    leaver = person("lea", "Managers")
    run = begin({"boss": approval()})
    type(leaver).objects.filter(pk=leaver.pk).update(is_active=False)
    Group.objects.get(name="Managers").user_set.set([leaver, fin])
    assert "active account" in refusal(run, "boss", leaver)
    assert "not an approver" in refusal(run, "boss", max_)
    approve(run, "boss", fin)
    assert status(run) == "success"


def test_a_change_of_username_moves_no_authority(max_):
    run = begin({"boss": approval("user:max")})
    max_.username = "maxine"
    max_.save()
    assert "not an approver" in refusal(run, "boss", person("max"))
    assert inbox(max_).count() == 1


@pytest.mark.parametrize("named", ["group:Managers", "MAX", "perm:auth.add_group"])
def test_a_runs_data_names_only_individuals_and_exactly(named, max_):
    run = begin({"boss": approval("from:input.boss")}, {"boss": named})
    assert "not an approver" in refusal(run, "boss", max_)
    assert status(run) == "blocked"


def test_an_address_decides_with_no_account():
    run = begin({"counsel": approval("from:input.to")}, {"to": "email:Law@example.com"})
    approve(run, "counsel", holders_of(["law@example.com"])[0])
    assert node(run, "counsel")["result"]["decisions"][0]["person"] == "law@example.com"


def test_an_address_is_no_second_vote_and_no_way_round_a_bar():
    ana, bob = person("ana", email="a@example.com"), person("bob", email="b@example.com")
    named = ["email:a@example.com", "email:b@example.com", "user:bob"]
    run = begin({"boss": approval(named, quorum=2)}, user=ana)
    assert status(run) == "blocked"
    assert "you submitted it" in refusal(run, "boss", holders_of([ana.email])[0])
    approve(run, "boss", bob)
    with pytest.raises(workflows.Conflict, match="already been cast"):
        approve(run, "boss", holders_of([bob.email])[0])


@pytest.mark.parametrize("answer", [lambda: 1 / 0, lambda: 7, lambda: "email:nonsense"])
def test_a_call_that_goes_wrong_fails_the_approval(answer):
    handler("boss")(lambda ctx: answer())
    run = begin({"boss": approval("call:boss"), "pay": step(after="boss")})
    assert (status(run), node(run, "pay")["status"]) == ("failed", "skipped")


@pytest.mark.parametrize(
    "options",
    [
        {"approvers": "group:Empty"},
        {"approvers": "group:Empty", "quorum": "all"},
        {"approvers": "group:Own"},
        {"approvers": "group:Managers", "quorum": 2},
    ],
)
def test_too_few_approvers_block_the_run_until_somebody_is_added(options, max_):
    run = begin({"boss": approval(**options)}, user=person("ana", "Own"))
    advance("1d")
    assert status(run) == "blocked"
    assert 'Too few people can approve "Boss"' in workflows.describe(run)["reason"]
    person("new", "Empty", "Own", "Managers")
    advance("1m")
    assert status(run) == "paused"


def test_a_run_is_blocked_once_its_approvers_have_left(max_):
    run = begin({"boss": approval()})
    max_.delete()
    advance("1d")
    assert status(run) == "blocked"


def test_deciding_and_history_outlive_the_requester_and_a_voter(ana, max_, fin):
    run = begin({"boss": approval(["user:max", "user:fin"], quorum=2)}, user=ana)
    workflows.approve(wait(run, "boss"), user=max_)
    ana.delete()
    max_.delete()
    drain()
    approve(run, "boss", fin)
    assert [each.actor_name for each in run.history.exclude(actor=None)] == ["ana", "max", "fin"]
    assert (status(run), workflows.describe(run)["requester"]) == ("success", "ana")
