"""Working time, due dates, and options that an expression gives."""

from datetime import datetime, timedelta

import pytest
from django.core import checks
from django.utils import timezone

from tests.engine.rewinds.support import (
    in_turn,
    named,
)
from tests.support.api import Caller
from tests.support.runs import (
    approval,
    approve,
    begin,
    event,
    node,
    person,
    status,
    statuses,
    step,
    timer,
    wait,
)
from workflows import (
    Pause,
    Workflow,
    clock,
    inbox,
)
from workflows.testing import advance

pytestmark = pytest.mark.django_db


BERLIN = {"TIME_ZONE": "Europe/Berlin", "COUNTRY": "DE"}


@pytest.fixture
def at(settings):
    def move(moment, calendar):
        settings.WORKFLOWS = {**settings.WORKFLOWS, "CALENDAR": calendar}
        clock.offset = datetime.fromisoformat(moment) - timezone.now()

    return move


@pytest.mark.parametrize(
    ("calendar", "start", "span", "end"),
    [
        ({}, "2031-01-03 10:00Z", "1 working day", "2031-01-06 10:00Z"),
        ({}, "2031-01-04 20:00Z", "3 working days", "2031-01-08 20:00Z"),
        ({}, "2031-01-03 15:00Z", "4 working hours", "2031-01-06 11:00Z"),
        ({}, "2031-01-03 07:00Z", "1.5 working hours", "2031-01-03 10:30Z"),
        ({}, "2031-01-03 18:00Z", "8 working hours", "2031-01-06 17:00Z"),
        (
            {"HOURS": ["9-12", "13-17"]},
            "2031-01-03 11:00Z",
            "90 working minutes",
            "2031-01-03 13:30Z",
        ),
        ({"WEEKDAYS": ["Sun", "Mon"]}, "2031-01-02 10:00Z", "1 working day", "2031-01-05 10:00Z"),
        ({"HOLIDAYS": ["2031-01-06"]}, "2031-01-03 10:00Z", "1 working day", "2031-01-07 10:00Z"),
        (BERLIN, "2031-04-10 10:00+02:00", "1 working day", "2031-04-15 10:00+02:00"),
        (BERLIN, "2031-03-28 10:00+01:00", "1 working day", "2031-03-31 10:00+02:00"),
        (
            {**BERLIN, "WEEKDAYS": "Sun", "HOURS": "0-24"},
            "2031-03-30 01:00+01:00",
            "2 working hours",
            "2031-03-30 04:00+02:00",
        ),
        (
            lambda run: {"HOLIDAYS": run.input["off"]},
            "2031-01-03 10:00Z",
            "1 working day",
            "2031-01-07 10:00Z",
        ),
    ],
)
def test_working_time(calendar, start, span, end, at):
    at(start, calendar)
    run = begin({"wait": timer(span)}, {"off": "2031-01-06"})
    assert abs(wait(run, "wait").deadline - datetime.fromisoformat(end)) < timedelta(seconds=30)


def test_any_duration_of_a_run_may_be_in_working_time(at, max_):
    at("2031-01-03 10:00Z", {})
    day = "1 working day"
    run = begin({
        "ask": approval(timeout=day, remind_every=day, escalate_after=day, escalate_to="user:max"),
        "go": event(timeout=day),
        "pausing": step(named(lambda ctx: Pause("go", timeout=day))),
        "failing": step(in_turn(TimeoutError()), retries=1, retry_delay=day),
    })  # fmt: skip
    ask, retry_at = wait(run, "ask"), run.nodes.get(name="failing").due_at
    moments = [
        ask.remind_at,
        ask.escalate_at,
        retry_at,
        *(each.deadline for each in run.waits.all()),
    ]
    assert [f"{each:%a %H}" for each in moments] == ["Mon 10"] * 6


@pytest.mark.parametrize(
    "calendar",
    [
        {"WEEKDAYS": []},
        {"HOURS": "17-9"},
        {"COUNTRY": "XX"},
        {"TIME_ZONE": "Mars"},
        {"weekdays": 1},
        "no.such",
    ],
)
def test_a_calendar_that_makes_no_sense_is_reported_and_fails_the_node(calendar, at):
    at("2031-01-03 10:00Z", calendar)
    assert [each.id for each in checks.run_checks()] == ["workflows.E021"]
    assert "The calendar cannot be used" in node(begin({"a": timer("1 working day")}), "a")["error"]


def test_due_marks_a_request_overdue_and_decides_nothing(max_):
    run = begin(
        {
            "none": approval(),
            "due": approval(due="2h", timeout="9h"),
            "ends": approval(timeout="5h"),
        }
    )
    assert [each.node for each in inbox(max_).by_due()[:9]] == ["due", "ends", "none"]
    caller = Caller(max_)
    assert caller.ids("approvals/?order=due&page_size=1") == [
        str(each.pk) for each in inbox(max_).by_due()
    ]
    advance("3h")
    assert [
        each["node"] for each in caller.get("approvals/")["results"] if each.get("overdue")
    ] == ["due"]
    approve(run, "due", max_)
    assert statuses(run)["due"] == "success"


def test_options_may_come_from_expressions(max_):
    person("mia", "Managers")
    ask = approval(quorum="from:len(input.sites)", timeout="from:input.within", due="from:60 * 60")
    run = begin(
        {"ask": ask, "wait": timer("from:duration('2h')")}, {"sites": [1, 2], "within": "3h"}
    )
    request = wait(run, "ask")
    assert (request.quorum, request.deadline - request.due_at) == (2, timedelta(hours=2))
    assert wait(run, "wait").deadline - request.opened_at == timedelta(hours=2)


@pytest.mark.parametrize("option", ["quorum", "timeout", "due", "delay"])
@pytest.mark.parametrize("value", [0, -1, None, True, "soon", [1]])
def test_one_that_gives_too_little_or_nonsense_fails_the_node(option, value, max_):
    given = timer("1h") if option == "delay" else approval()
    run = begin({"it": {**given, option: "from:input.value"}}, {"value": value})
    assert (status(run), "input.value" in node(run, "it")["error"]) == ("failed", True)


def test_validation_warns_where_the_requester_sets_the_quorum_or_timeout():
    flow = Workflow("flow")
    flow.approval(
        "ask", approvers="user:a", quorum="from:input.n", timeout="from:input.t", due="from:input.t"
    )
    found = [(each.id, each.msg.split(",")[1].split(":")[0]) for each in checks.run_checks()]
    assert found == [
        ("workflows.W032", " nodes.ask.timeout"),
        ("workflows.W032", " nodes.ask.quorum"),
    ]
