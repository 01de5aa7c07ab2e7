"""Sending back to a node, adding an approver, and keeping the levels of a chain apart."""

from datetime import timedelta

import pytest
from django.core import mail

import workflows
from tests.engine.rewinds.support import (
    asked,
    go_round,
    named,
    say_yes,
)
from tests.support.pages import account_path, read
from tests.support.runs import (
    approval,
    approve,
    begin,
    child,
    complete,
    define,
    node,
    person,
    reason,
    reject,
    status,
    step,
    task,
    wait,
)
from workflows import (
    Conflict,
    DefinitionError,
    InvalidInput,
    NotAllowed,
    clock,
    inbox,
)
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


IBAN = {"iban": {}}


def go_back(run, name, user, **options):
    workflows.send_back(wait(run, name), user=user, comment="Wrong account", **options)
    drain()


@pytest.fixture
def onboarding(max_, fin, cleo):
    run = begin({
        "first": approval("user:max"),
        "enter": task(after="first", fields=IBAN, redo=True),
        "beside": approval("user:max", after="first"),
        "middle": approval("user:max", after="enter"),
        "last": approval("user:fin", after=["middle", "beside"], send_back_to=["enter", "middle"]),
    })  # fmt: skip
    approve(run, "first", max_)
    complete(run, "enter", cleo, data={"iban": "DE1"})
    approve(run, "beside", max_)
    approve(run, "middle", max_)
    return run


@pytest.mark.parametrize(("iban", "again"), [("DE1", []), ("DE2", ["middle"])])
def test_what_lies_before_and_beside_the_node_stands(iban, again, onboarding, max_, fin, cleo):
    go_back(onboarding, "last", fin, to="enter")
    assert (asked(max_), asked(fin), asked(cleo)) == ([], [], ["enter"])
    shown = workflows.describe_request(wait(onboarding, "enter"), user=cleo)
    assert shown["returned"] == {"by": "fin", "comment": "Wrong account"}
    assert "> Wrong account" in mail.outbox[-1].body

    complete(onboarding, "enter", cleo, data={"iban": iban})

    assert asked(max_) == again
    say_yes(*[max_] * len(again), fin)
    assert status(onboarding) == "success"


def test_an_approval_that_it_goes_back_to_is_asked_again_and_told_why(onboarding, max_, fin, cleo):
    go_back(onboarding, "last", fin, to="middle")
    assert (asked(max_), asked(cleo)) == (["middle"], [])
    assert wait(onboarding, "middle").returned["comment"] == "Wrong account"


def test_pages_show_a_task_that_was_done_again_in_its_own_words(max_, cleo):
    fields = {"iban": {"label": "Account number"}}
    run = begin({
        "enter": task(title="Bank details", fields=fields, outcomes="hand_in", redo=True),
        "check": approval(after="enter", send_back_to="enter"),
    })  # fmt: skip
    for iban in ("DE1", "DE2" * 2000):
        if iban != "DE1":
            go_back(run, "check", max_)
        done = wait(run, "enter")
        workflows.complete(done, user=cleo, data={"iban": iban}, outcome="hand_in")
        drain()

    page = read(max_, account_path(wait(run, "check")))
    assert "Bank details: Hand in Account number DE2" in page
    assert "max → Bank details" in page
    assert "Who does it Hand in cleo" in read(cleo, account_path(done))


@pytest.mark.parametrize("to", [None, "first", "nowhere"])
def test_only_a_listed_node_will_do(to, onboarding, fin):
    with pytest.raises(InvalidInput, match="enter, middle"):
        go_back(onboarding, "last", fin, to=to)


def test_steps_on_the_way_are_undone_last_first_and_read_the_comment(max_):
    log = []
    redone = {
        "handler": named(lambda ctx: log.append((ctx.node, ctx.feedback))),
        "compensate": named(lambda ctx: log.append(("undo", ctx.node))),
        "redo": True,
    }
    nodes = {"before": redone, "a": {**redone, "after": "before"}, "b": {**redone, "after": "a"}}
    run = begin({**nodes, "ask": approval(after="b", send_back_to="a")})
    log.clear()
    go_back(run, "ask", max_)
    assert log == [("undo", "b"), ("undo", "a"), ("a", "Wrong account"), ("b", "Wrong account")]


@pytest.mark.parametrize(("after", "is_too_late"), [("draft", True), ([], False)])
def test_it_is_too_late_only_past_a_point_of_no_return_below_the_node(after, is_too_late, max_):
    run = begin({
        "draft": step(redo=True),
        "pay": step(after=after),
        "ask": approval(after="draft", send_back_to="draft"),
    })  # fmt: skip
    offer = workflows.describe_request(wait(run, "ask"), user=max_)["actions"]["send_back"]
    assert offer["code"] == ("too_late" if is_too_late else None)


def test_a_task_below_the_node_is_withdrawn_at_once(max_, cleo):
    run = begin({
        "draft": step(redo=True),
        "wire": task(after="draft"),
        "ask": approval(after="draft", send_back_to="draft"),
    })  # fmt: skip
    old = wait(run, "wire")
    workflows.send_back(wait(run, "ask"), user=max_, comment="Again")
    with pytest.raises(Conflict):
        workflows.complete(old, user=cleo)
    assert asked(cleo) == ["wire"]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ({"a": step()}, "not an upstream approval"),
        ({"a": task(redo=True), "b": step(after="a")}, '"b" must state `redo'),
    ],
)
def test_a_way_back_that_could_never_be_taken_is_refused(nodes, message):
    with pytest.raises(DefinitionError, match=message):
        define({**nodes, "ask": approval(after=list(nodes), send_back_to="a")})


def test_a_run_that_stays_sent_back_times_out_and_takes_no_edge_for_that(max_):
    run = begin({
        "hold": step(redo=True, compensate="ok"),
        "veto": approval(after="hold", allow_send_back=True, tolerate="timed_out", timeout="9d"),
        "pay": step(merge=["veto", "veto:timed_out"]),
    }, resubmit_within="2d")  # fmt: skip
    go_round(run, max_)
    advance("3d")
    go_back(run, "veto", max_)
    advance("1d")
    assert status(run) == "paused"

    clock.offset += timedelta(days=1)
    with pytest.raises(Conflict, match="has passed"):
        workflows.resubmit(run, user=None)
    drain()

    assert (status(run), node(run, "pay")["attempts"]) == ("timed_out", 0)
    assert node(run, "hold")["compensation"]["status"] == "success"


class TestAddingAnApprover:
    @pytest.fixture
    def run(self, ana, max_, fin):
        ask = approval(
            allow_add_approver=True, allow_send_back=True, veto=False, exclude="user:eve"
        )
        person("eve")
        run = begin({"ask": ask}, user=ana)
        workflows.add_approver(wait(run, "ask"), "FIN", user=max_, comment="Over budget?")
        return run

    @pytest.mark.parametrize("order", [1, -1])
    def test_their_yes_is_needed_and_is_no_part_of_the_quorum(self, order, run, max_, fin):
        first, second = [max_, fin][::order]
        say_yes(first)
        assert status(run) == "paused"
        say_yes(second)
        assert status(run) == "success"

    def test_they_may_reject(self, run, fin):
        reject(run, "ask", fin)
        assert status(run) == "rejected"

    def test_they_are_needed_in_later_rounds(self, run, max_, fin):
        go_round(run, max_)
        say_yes(max_)
        assert (status(run), asked(fin)) == ("paused", ["ask"])

    def test_a_reassignment_keeps_them(self, run, cleo, fin):
        workflows.reassign(wait(run, "ask"), cleo)
        say_yes(cleo)
        assert (status(run), asked(fin)) == ("paused", ["ask"])

    def test_if_they_leave_an_operator_names_somebody_in_their_place(self, run, max_, fin, cleo):
        say_yes(max_)
        fin.delete()
        drain()
        assert "needs the yes of fin" in reason(run)
        workflows.reassign(wait(run, "ask"), cleo)
        say_yes(cleo)
        assert status(run) == "success"

    @pytest.mark.parametrize("name", ["ana", "eve", "max"])
    def test_bars_apply_to_them(self, name, run, max_):
        with pytest.raises(NotAllowed):
            workflows.add_approver(wait(run, "ask"), name, user=max_)

    def test_only_an_approver_of_such_a_node_can(self, run, max_, cleo):
        with pytest.raises(NotAllowed):
            workflows.add_approver(wait(run, "ask"), max_, user=cleo)
        with pytest.raises(NotAllowed, match="No approver can be added"):
            workflows.add_approver(wait(begin({"ask": approval()}), "ask"), cleo, user=max_)


@pytest.mark.parametrize("options", [{}, {"max_parallel": 1}])
def test_nobody_signs_two_levels_even_through_a_delegation(options, max_, fin):
    mia = person("mia", "Managers")
    workflows.delegate(max_, fin)
    workflows.delegate(mia, fin)
    levels = approval(for_each="[1, 2]", distinct_from="levels", allow_send_back=True, **options)
    run = begin({"levels": levels})
    approve(run, "levels[0]", fin)
    assert (asked(max_), asked(fin), asked(mia)) == ([], [], ["levels[1]"])

    go_round(run, mia)
    approve(run, "levels[0]", mia)
    approve(run, "levels[1]", max_)
    assert status(run) == "success"


def test_nor_in_bulk(max_):
    run = begin({"levels": approval(for_each="[1, 2]", distinct_from="levels")})
    assert [each.ok for each in workflows.approve_many(inbox(max_), user=max_)] == [True, False]
    drain()
    assert status(run) == "blocked"


def test_what_a_rejecter_wrote_and_a_blank_list_change_nothing_that_was_approved(max_):
    limit = {"type": "integer", "required": False}
    sites = {"type": "choice", "choices": ["A", "B"], "multiple": True, "required": False}
    lea, bo = person("lea", "Managers"), person("bo", "Managers")
    fields = {"fields": {"limit": limit, "sites": sites}, "rejection_fields": {"limit": limit}}
    run = begin({"ask": approval(quorum=2, veto=False, **fields)})
    approve(run, "ask", max_, data={"limit": 100, "sites": ["A"]})
    workflows.reject(wait(run, "ask"), user=lea, data={"limit": 99_999})
    approve(run, "ask", bo)
    assert node(run, "ask")["result"]["data"] == {"limit": 100, "sites": ["A"]}


@pytest.mark.parametrize(
    ("in_a_child", "lines", "needed"),
    [
        (False, ["guns"], ["ask[0]"]),
        (False, ["ink", "pens", "guns"], ["ask[2]"]),
        (False, ["more guns", "guns too"], ["ask[0]", "ask[1]"]),
        (True, ["guns"], ["sign"]),
    ],
)
def test_somebody_who_was_added_stays_with_their_item(in_a_child, lines, needed, max_, fin):
    ask = approval(allow_add_approver=True)
    define({"sign": ask}, "inner")
    each = {**(child(input={"line": "item"}) if in_a_child else ask), "for_each": "input.lines"}
    last = approval("user:cleo", allow_send_back=True)
    cleo = person("cleo")
    run = begin({"ask": each, "last": last}, {"lines": ["pens", "guns"]})
    guns = inbox(max_).get(**{"run__parent_node" if in_a_child else "node": "ask[1]"})
    workflows.add_approver(guns, fin, user=max_)
    go_round(run, cleo, {"lines": lines})
    assert asked(fin) == needed


def test_one_who_was_added_and_left_is_made_up_for_in_every_round(max_, fin, cleo):
    run = begin({"ask": approval(allow_add_approver=True, allow_send_back=True)})
    workflows.add_approver(wait(run, "ask"), fin, user=max_)
    fin.delete()
    workflows.reassign(wait(run, "ask"), [max_, cleo])
    say_yes(max_)
    assert asked(cleo) == ["ask"]

    go_round(run, cleo)
    say_yes(max_)
    assert "needs the yes of fin" in reason(run)


def test_one_who_is_asked_by_a_link_cannot_be_added(max_):
    kim = person("kim")
    kim.email = "kim@example.com"
    kim.save()
    run = begin({"ask": approval(["user:max", "email:kim@example.com"], allow_add_approver=True)})
    with pytest.raises(NotAllowed, match="already asked, by their mail address"):
        workflows.add_approver(wait(run, "ask"), kim, user=max_)


@pytest.mark.parametrize("how", ["added", "reassigned"])
def test_spare_votes_do_not_make_up_for_one_who_left_and_they_may_return(how, max_, fin, cleo):
    lea = person("lea", "Managers")
    run = begin({"ask": approval(allow_add_approver=True)})
    request = workflows.add_approver(wait(run, "ask"), fin, user=max_)
    say_yes(max_, lea)
    for is_active in (False, True):
        fin.is_active = is_active
        fin.save()
        if not is_active:
            assert workflows.reassign(request, cleo).quorum == 3

    if how == "added":
        workflows.add_approver(request, fin, user=cleo)
        say_yes(cleo)
    else:
        workflows.reassign(request, fin)
    say_yes(fin)

    assert status(run) == "success"


def test_escalating_to_one_who_was_added_makes_their_yes_count(max_, fin):
    ask = approval(allow_add_approver=True, escalate_after="1h", escalate_to="user:fin")
    run = begin({"ask": ask})
    workflows.add_approver(wait(run, "ask"), fin, user=max_)
    advance("1h")
    say_yes(fin)
    assert status(run) == "success"


def test_repeating_an_old_vote_bars_nobody_from_a_new_round(max_):
    lea = person("lea", "Managers")
    run = begin({"ask": approval(for_each="[1, 2]", distinct_from="ask", allow_send_back=True)})
    old = workflows.approve(wait(run, "ask[0]"), user=max_)
    drain()
    go_round(run, lea)
    workflows.approve(old, user=max_)
    assert asked(max_) == ["ask[0]", "ask[1]"]


def test_going_back_reopens_a_rejection_within_a_sub_workflow(max_, fin):
    no = step(after="ask:rejected", redo=False)
    define({"ask": approval(tolerate="rejected"), "no": no}, "inner")
    run = begin({
        "quote": step(redo=True),
        "check": child(after="quote"),
        "last": approval("user:fin", after="check", send_back_to="quote"),
    })  # fmt: skip
    workflows.reject(inbox(max_).get(), user=max_)
    drain()
    go_back(run, "last", fin)
    assert (asked(max_), asked(fin)) == (["ask"], [])
