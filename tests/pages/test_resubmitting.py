import re
from datetime import UTC, datetime
from decimal import Decimal

import pytest

import workflows
from tests.site.models import Claim
from tests.support.pages import ABOUT_CLAIM, MARKUP, account_path, read, text, visitor
from tests.support.runs import approval, begin, person, wait
from workflows.approvals.links import run_path
from workflows.models import Run
from workflows.testing import drain


@pytest.fixture
def sent_back(ana, max_):
    def make(values=None, **header):
        nodes = {"gate": approval(allow_send_back=True)}
        workflows.publish({"name": "flow", **header.get("document", {}), "nodes": nodes})
        run = workflows.start("flow", values, user=ana, subject=header.get("about"))
        drain()
        workflows.send_back(wait(run, "gate"), user=max_, comment=f"Too much {MARKUP}")
        drain()
        return run

    return make


AMOUNT = {"input": {"amount": {"type": "decimal", "min": 0}}}


def test_a_requester_sees_why_and_resubmits(sent_back, ana):
    run = sent_back({"amount": 900}, document=AMOUNT)
    assert f"max sent this back Too much {MARKUP}" in read(ana, run_path(run))
    refused = visitor(ana).post(run_path(run), {"field-amount": "-1"})
    assert (refused.status_code, "greater than or equal to 0" in text(refused)) == (400, True)
    assert visitor(ana).post(run_path(run), {"field-amount": "700"}).status_code == 302
    drain()
    assert (wait(run, "gate").round, Run.objects.get().input) == (2, {"amount": 700})
    assert visitor(ana).post(run_path(run), {"field-amount": "1"}).status_code == 409


def test_only_the_requester_resubmits_and_strangers_find_nothing(sent_back, max_):
    path = run_path(sent_back({"amount": 900}, document=AMOUNT))
    assert "Resubmit" not in read(max_, path)
    assert visitor(max_).post(path, {"field-amount": "1"}).status_code == 403
    assert visitor(person("stranger")).get(path).status_code == 404
    assert Run.objects.get().stage == "sent_back"


def test_values_that_were_not_edited_come_back_exactly(sent_back, ana):
    values = {
        "at": datetime(2031, 3, 4, 5, 6, 7, tzinfo=UTC),
        "note": " two\nlines ",
        "lines": [{"price": Decimal("1.10")}],
        "rate": 0.1,
        "urgent": False,
        "nothing": None,
        "count": 3,
    }
    run = sent_back(values)
    form = visitor(ana).get(run_path(run)).context["form"]
    shown = {each.html_name: each.field.widget.format_value(each.value()) or "" for each in form}
    shown["field-note"] = shown["field-note"].replace("\n", "\r\n")
    visitor(ana).post(run_path(run), {**shown, "field-count": "4"})
    drain()
    assert repr(Run.objects.get().input) == repr({**values, "count": 4})


def test_edits_to_the_subject_are_shown_before_resubmitting(sent_back, ana):
    run = sent_back(about=Claim.objects.create(amount=900), document={"subject": ABOUT_CLAIM})
    Claim.objects.update(amount=700)
    assert "Amount was 900.00 → is now 700.00" in read(ana, run_path(run))
    visitor(ana).post(run_path(run))
    drain()
    assert wait(run, "gate").round == 2


def test_a_run_with_no_worker_says_so(ana):
    begin({"gate": approval()})
    run = workflows.start("flow", user=ana)
    assert "manage.py workflows worker" in read(ana, run_path(run))


@pytest.mark.parametrize(
    ("zone", "edge"), [("Asia/Shanghai", datetime.max), ("America/Chicago", datetime.min)]
)
def test_a_time_that_stands_for_never_is_shown_and_kept(zone, edge, settings, ana, max_):
    settings.TIME_ZONE, never = zone, edge.replace(tzinfo=UTC)
    nodes = {"gate": approval(allow_send_back=True)}
    workflows.publish({"name": "flow", "input": {"until": {"type": "datetime"}}, "nodes": nodes})
    run = workflows.start("flow", {"until": never}, user=ana)
    drain()
    assert "UTC" in read(max_, account_path(wait(run, "gate")))
    workflows.send_back(wait(run, "gate"), user=max_, comment="Why?")
    drain()
    client, path = visitor(ana), run_path(run)
    [shown] = re.findall(r'name="field-until" value="(.*?)"', client.get(path).text)
    assert client.post(path, {"field-until": shown}).status_code == 302
    drain()
    run.refresh_from_db()
    assert (run.round, run.input) == (2, {"until": never})
