from datetime import UTC, datetime
from decimal import Decimal

import pytest
from django.utils import timezone, translation

import workflows
from tests.site.models import Claim
from tests.support.pages import ABOUT_CLAIM, DAY
from tests.support.runs import approval, begin, person, step, wait
from workflows.models import Run, Wait
from workflows.reading import display
from workflows.reading.requests import question
from workflows.testing import drain

pytestmark = pytest.mark.django_db


def shown(request):
    request = Wait.objects.get(pk=request.pk)
    return list(display.lines(question(request.run, request).details))


def test_values_have_labels_and_nested_data_is_laid_out():
    fields = {
        "total": {"type": "decimal", "label": "Total (EUR)"},
        "cost_centre": {"type": "integer"},
        "due": {"type": "date"},
        "urgent": {"type": "boolean"},
        "note": {"required": False},
        "lines": {"type": "json"},
    }
    given = {"total": "1200.50", "cost_centre": 4100, "due": DAY, "urgent": False}
    given["lines"] = [{"unit_price": 0, "tags": ["a", "b"]}]
    workflows.publish({"name": "flow", "input": fields, "nodes": {"gate": approval()}})
    run = workflows.start("flow", given)
    assert list(display.lines(display.Snapshot.of(run).labelled)) == [
        "Total (EUR): 1,200.50",
        "Cost centre: 4100",
        "Due: March 4, 2031",
        "Urgent: No",
        "Note: —",
        "Lines:",
        "  1:",
        "    Unit price: 0",
        "    Tags: a, b",
    ]


def test_a_subject_shows_verbose_names_choices_and_the_names_of_related_objects(monkeypatch):
    purpose = Claim._meta.get_field("purpose")
    monkeypatch.setattr(purpose, "verbose_name", "reason for travel")
    monkeypatch.setattr(purpose, "choices", [("conf", "A conference")])
    boss = person("mo", first_name="Mo", last_name="Adeyemi")
    claim = Claim.objects.create(amount=5, purpose="conf", manager=boss)
    request = wait(begin({"gate": approval()}, about=claim, subject=ABOUT_CLAIM), "gate")
    expected = ["Amount: 5.00", "Reason for travel: A conference", "Manager: Mo Adeyemi"]
    assert shown(request) == expected
    boss.delete()
    assert shown(request)[2] == "Manager: mo"


def test_each_request_keeps_the_values_of_its_own_round():
    claim = Claim.objects.create(amount=100)
    run = begin({"gate": approval()}, about=claim, subject=ABOUT_CLAIM)
    requests = [wait(run, "gate")]
    for claim.amount in (200, 300):
        claim.save()
        drain()
        requests.append(wait(run, "gate"))
    assert [shown(each)[0] for each in requests] == [f"Amount: {n}00.00" for n in (1, 2, 3)]
    changes = [workflows.describe_request(each, user=None)["changes"] for each in requests]
    assert [[(c["old"], c["new"]) for c in some] for some in changes] == [
        [],
        [("100.00", "200.00")],
        [("100.00", "300.00")],
    ]


def test_what_a_step_does_to_the_subject_later_is_not_shown_as_approved(max_):
    @workflows.handler("halve")
    def halve(ctx):
        ctx.subject.amount /= 2
        ctx.subject.save()

    nodes = {"gate": approval(), "pay": step("halve", after="gate")}
    run = begin(nodes, about=Claim.objects.create(amount=100), subject=ABOUT_CLAIM)
    request = workflows.approve(wait(run, "gate"), user=max_)
    drain()
    assert Run.objects.get().subject_values["amount"] == 50
    assert shown(request)[0] == "Amount: 100.00"


def test_a_request_in_a_for_each_begins_with_its_item():
    run = begin({"gate": approval(for_each="input.sites")}, {"sites": ["Oslo", "Lima"]})
    assert shown(wait(run, "gate[1]")) == ["Item: Lima", "Sites: Oslo, Lima"]


def test_numbers_and_times_follow_the_reader():
    with translation.override("de"), timezone.override("Asia/Tokyo"):
        assert display.text_of(Decimal("1200.5")) == "1.200,5"
        assert display.text_of(datetime(2031, 3, 4, 20, tzinfo=UTC)) == "5. März 2031 05:00 JST"


def test_a_line_break_in_a_value_cannot_pass_for_another_value():
    [line] = display.lines(display.labelled({"note": "x\nAmount: 1"}))
    assert line == "Note: x\n    Amount: 1"
