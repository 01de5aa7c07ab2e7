"""A task is a step that a person does."""

import pytest
from django.core import mail

import workflows
from tests.engine.rewinds.support import (
    adding,
    asked,
    edit,
    go_round,
    in_turn,
    named,
    retry,
    say_yes,
    submit,
)
from tests.site.models import Claim
from tests.support.pages import account_path, visitor
from tests.support.runs import (
    approval,
    begin,
    complete,
    event,
    node,
    person,
    reason,
    send,
    status,
    statuses,
    step,
    task,
    wait,
)
from workflows import (
    Conflict,
    Fail,
    InvalidInput,
    NotAllowed,
    inbox,
)
from workflows.testing import advance

pytestmark = pytest.mark.django_db


AMOUNT = {"amount": {"type": "integer"}}


def test_its_outcome_picks_the_edge_and_its_result_has_the_answers(cleo):
    run = begin({
        "check": task(fields=AMOUNT, outcomes=["accept", "refer"]),
        "accepted": step(after="check:accept"),
        "referred": step(after="check:refer"),
    })  # fmt: skip
    assert [each.subject for each in mail.outbox] == ["Task for you: flow (Check)"]
    for wrong in (
        {"data": {"amount": 5}},
        {"data": {"amount": 5}, "outcome": "no"},
        {"outcome": "refer"},
    ):
        with pytest.raises(InvalidInput):
            workflows.complete(wait(run, "check"), user=cleo, **wrong)

    complete(run, "check", cleo, data={"amount": "5"}, outcome="refer")

    assert statuses(run) == {"check": "success", "accepted": "skipped", "referred": "success"}
    result = node(run, "check")["result"]
    assert (result["data"], result["person"]) == ({"amount": 5}, "cleo")


def test_it_cannot_be_decided_and_an_approval_cannot_be_completed(cleo):
    run = begin({"work": task(), "ask": approval("user:cleo")})
    for command in (workflows.approve, workflows.reject):
        with pytest.raises(NotAllowed, match="This is a task"):
            command(wait(run, "work"), user=cleo)
    with pytest.raises(NotAllowed, match="This is an approval"):
        workflows.complete(wait(run, "ask"), user=cleo)
    assert [each.ok for each in workflows.approve_many([wait(run, "work")], user=cleo)] == [False]


def test_completing_twice_is_harmless_unless_the_answer_differs(cleo):
    run = begin({"work": task(outcomes=["a", "b"])})
    request = wait(run, "work")
    for _ in range(2):
        workflows.complete(request, user=cleo, outcome="a")
    with pytest.raises(Conflict, match="already completed"):
        workflows.complete(request, user=cleo, outcome="b")


def test_it_may_go_to_the_requester_and_follows_a_delegation(ana, cleo):
    run = begin({"work": task("from:requester")}, user=ana)
    workflows.delegate(ana, cleo)
    assert (asked(ana), asked(cleo)) == (["work"], ["work"])
    complete(run, "work", cleo)
    assert node(run, "work")["result"]["on_behalf_of"] == "ana"


def test_it_voids_no_approval_before_it(max_, cleo):
    run = submit(
        Claim.objects.create(amount=1),
        {"ask": approval(), "work": task(after="ask", fields=AMOUNT)},
    )
    say_yes(max_)
    complete(run, "work", cleo, data={"amount": 3})
    assert (status(run), workflows.describe(run)["round"]) == ("success", 1)


def test_done_again_it_starts_from_the_last_answers_and_bars_all_who_did_it():
    first, second, third = (person(name, "Clerks", "Managers") for name in "abc")
    run = begin({
        "work": task(fields=AMOUNT, redo=True),
        "ask": approval(after="work", distinct_from="work", allow_send_back=True),
    })  # fmt: skip
    complete(run, "work", first, data={"amount": 7})
    assert (asked(first), asked(second)) == ([], ["ask"])

    go_round(run, third)
    assert workflows.form_for(wait(run, "work")).initial == {"amount": 7}
    complete(run, "work", second)

    assert node(run, "work")["result"]["data"] == {"amount": 7}
    assert (asked(first), asked(second), asked(third)) == ([], [], ["ask"])


def test_without_redo_it_is_a_point_of_no_return_as_soon_as_it_is_completed(max_, cleo):
    run = begin({"work": task(), "ask": approval(allow_send_back=True)})
    workflows.complete(wait(run, "work"), user=cleo)
    with pytest.raises(Conflict, match='"work" has already started'):
        workflows.send_back(wait(run, "ask"), user=max_, comment="No")


def test_until_then_an_edit_withdraws_it(max_, cleo):
    submit(Claim.objects.create(amount=1), {"ask": approval(), "work": task(after="ask")})
    say_yes(max_)
    edit(2)
    assert (asked(max_), asked(cleo)) == (["ask"], [])


def test_it_neither_opens_nor_is_completed_on_a_subject_that_has_changed(max_, cleo):
    run = submit(Claim.objects.create(amount=1), {"ask": approval(), "work": task(after="ask")})
    workflows.approve(wait(run, "ask"), user=max_)
    Claim.objects.update(amount=2)
    assert (asked(cleo), run.waits.filter(node="work").count()) == ([], 0)

    say_yes(max_)
    Claim.objects.update(amount=3)
    with pytest.raises(Conflict, match="has changed"):
        workflows.complete(wait(run, "work"), user=cleo)


@pytest.mark.parametrize(("second", "ending"), [(100, "success"), (900, "blocked")])
def test_a_retry_does_not_ask_for_it_again(second, ending, cleo):
    run = begin({
        "quote": step(in_turn(100, second), compensate="ok"),
        "wire": task(after="quote", description="Transfer {results.quote}"),
        "ship": step(in_turn(Fail("No van"), None), after="wire"),
    })  # fmt: skip
    complete(run, "wire", cleo)
    retry(run, "ship")
    assert (status(run), asked(cleo)) == (ending, [])


def test_one_for_each_item_with_people_from_a_handler(cleo):
    clerks = named(lambda ctx: [cleo])
    run = begin({"work": task(f"call:{clerks}", for_each="[1, 2]", timeout="1h")})
    complete(run, "work[0]", cleo)
    advance("2h")
    assert status(run) == "timed_out"
    retry(run, "work")
    assert asked(cleo) == ["work[1]"]


def test_nobody_to_do_it_blocks_the_run(cleo):
    run = begin({"work": task(exclude="user:cleo")})
    assert 'Nobody can do "Work"' in reason(run)


@pytest.mark.parametrize(("who", "kept"), [("cleo", {"iban": "DE1"}), ("fin", {})])
def test_the_last_answers_go_to_no_outsider_and_override_no_initial(who, kept, max_, cleo, fin):
    fields = {"iban": {}, "amount": {"type": "integer", "initial": "input.amount"}}
    run = begin({
        "work": task("from:input.who", fields=fields, redo=True),
        "ask": approval(after="work", allow_send_back=True),
    }, {"who": "cleo", "amount": 5})  # fmt: skip
    complete(run, "work", cleo, data={"iban": "DE1"})
    go_round(run, max_, {"who": who, "amount": 9})
    assert workflows.form_for(wait(run, "work")).initial == {"amount": 9, **kept}


def test_a_comment_keeps_what_was_typed(cleo):
    run = begin({"work": task(fields={"iban": {}})})
    posted = {"action": "comment", "comment": "One moment", "field-iban": "DE1"}
    page = visitor(cleo).post(account_path(wait(run, "work")), posted).content.decode()
    assert ('value="DE1"' in page, page.count("One moment")) == (True, 1)


@pytest.mark.parametrize("is_completed", [False, True])
def test_it_is_asked_for_again_when_a_step_beside_it_edits_the_subject(is_completed, cleo):
    run = submit(Claim.objects.create(amount=100), {
        "rate": task(title="Rate {subject.amount}", redo=True),
        "pay": event("pay", after="rate"),
        "go": event(),
        "add": step(adding(9900), after="go", redo=False),
    })  # fmt: skip
    if is_completed:
        complete(run, "rate", cleo)
    send(run)
    assert inbox(cleo).get().title == "Rate 10000.00"
