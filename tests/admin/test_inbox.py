import re
import uuid

import pytest

import workflows
from tests.site.models import Claim
from tests.support.pages import ABOUT_CLAIM, INBOX, queries, read, staff, text, visitor
from tests.support.runs import approval, approve, begin, define, event, send, step, wait
from workflows.admin import approvals
from workflows.models import Decision, Wait
from workflows.testing import drain

pytestmark = pytest.mark.django_db


@pytest.fixture
def mia():
    return staff("mia", "Managers")


def ask(title, user=None, **options):
    return wait(begin({"gate": approval(**options)}, name=title, user=user), "gate")


def listed(user, **query):
    rows = visitor(user).get(INBOX, query).context["rows"]
    return [Wait.objects.get(id=row["wait"].id) for row in rows]


def test_a_row_shows_the_requester_age_deadline_and_votes(mia, ana):
    noor = staff("noor", "Managers")
    run = begin({"gate": approval(quorum=2, timeout="90m")}, {"amount": 5}, user=ana, title="Taxi")
    approve(run, "gate", noor)
    row = "Taxi Gate Amount: 5 From ana Asked just now Approvals: 1 of 2 Due in 1 hour"
    assert row in read(mia, INBOX)
    assert "Nothing is waiting for you." in read(noor, INBOX)
    decided = read(noor, INBOX, show="decided")
    assert "Taxi Gate From ana" in decided
    assert "Approvals: 1 of 2 Approved" in decided


def test_searching_filtering_and_ordering(mia, ana):
    taxi, hotel, train = ask("taxi", ana), ask("hotel", timeout="1h"), ask("train", timeout="2h")
    assert listed(mia) == [taxi, hotel, train]
    assert listed(mia, q="ANA tax") == [taxi]
    assert listed(mia, q="%") == []
    assert listed(mia, workflow="hotel") == [hotel]
    assert listed(mia, order="newest") == [train, hotel, taxi]
    assert listed(mia, order="deadline") == [hotel, train, taxi]
    assert listed(mia, order="x", page="-1", q="\0", show="x") == [taxi, hotel, train]


def test_a_long_inbox_is_paged_and_never_counted_whole(mia, monkeypatch):
    monkeypatch.setattr(approvals, "PAGE", 2)
    monkeypatch.setattr(approvals, "MOST_COUNTED", 2)
    requests = [ask("flow") for _ in range(5)]
    assert [each for page in (1, 2, 3) for each in listed(mia, page=page)] == requests
    assert "Waiting (2+)" in read(mia, INBOX)
    assert "2+ requests are waiting" in read(mia, "/admin/")
    for path in (INBOX, f"{INBOX}?show=decided", "/admin/"):
        reads = [each for each in queries(visitor(mia), path) if "workflows_wait" in each]
        assert reads
        assert all("LIMIT" in each for each in reads)


@pytest.mark.parametrize("decided", [False, True])
def test_queries_do_not_grow_with_the_rows(mia, ana, decided):
    define({"gate": approval()}, subject=ABOUT_CLAIM)
    counts = []
    for more in (1, 5):
        for _ in range(more):
            workflows.start("flow", user=ana, subject=Claim.objects.create(amount=1, manager=ana))
        drain()
        if decided:
            workflows.approve_many(workflows.inbox(mia), user=mia)
            drain()
        counts.append(len(queries(visitor(mia), INBOX + "?show=decided" * decided)))
    assert counts[0] == counts[1]


def test_a_stranger_learns_nothing(mia, ana):
    request, stranger = ask("merger", ana), staff("stranger")
    workflows.approve(ask("takeover"), user=mia)
    drain()
    pages = [
        read(stranger, path)
        for path in ("/admin/", "/admin/workflows/", INBOX, "/admin/workflows/delegation/")
    ]
    pages += [read(stranger, INBOX, show="decided"), read(stranger, INBOX, q="m")]
    assert not any(word in " ".join(pages).lower() for word in ("merger", "takeover", "mia", "ana"))
    assert "Waiting (0)" in pages[2]
    real, made_up = (
        text(visitor(stranger).post(INBOX, {"action": "approve", "selected": each}))
        for each in (request.pk, uuid.uuid4())
    )
    assert real == made_up


def test_the_inbox_is_for_staff(max_):
    assert visitor(max_).get(INBOX).url.startswith("/admin/login/")


def test_a_bulk_decision_has_an_outcome_for_each_item(mia):
    noor = staff("noor", "Managers")
    requests = [ask("fine"), ask("own", mia), ask("coded", fields={"code": {}}), ask("closed")]
    workflows.reject(requests[3], user=noor)
    selected = [*(each.pk for each in requests), requests[0].pk, "nonsense"]
    page = text(
        visitor(mia).post(INBOX, {"action": "approve", "selected": selected, "comment": "OK"})
    )
    for expected in (
        "Approved 1 of 5",
        "fine Gate Approved",
        "own Gate You cannot decide this request because you submitted it.",
        "coded Gate It has fields to fill in.",
        "closed Gate noor has already rejected this request.",
        "There is no such request.",
    ):
        assert expected in page
    assert Decision.objects.get(verdict="approved").comment == "OK"


def test_a_bulk_decision_is_bound_to_the_values_that_were_listed(mia):
    @workflows.handler("double")
    def double(ctx):
        ctx.subject.amount *= 2
        ctx.subject.save()

    nodes = {"gate": approval(), "rate": event(), "convert": step("double", after="rate")}
    changed, same = (
        begin(nodes, about=Claim.objects.create(amount=100), subject=ABOUT_CLAIM) for _ in range(2)
    )
    hidden = re.findall(r'type="hidden" name="(.+?)" value="(.+?)"', visitor(mia).get(INBOX).text)
    selected = [wait(run, "gate").pk for run in (changed, same)]
    send(changed)
    page = visitor(mia).post(INBOX, {**dict(hidden), "action": "approve", "selected": selected})
    assert "This request was withdrawn" in text(page)
    assert Decision.objects.get().wait.run == same


@pytest.mark.parametrize("tick", [False, True])
def test_a_bulk_decision_needs_ticks_and_a_button(mia, tick):
    request = ask("flow")
    data = {"selected": request.pk} if tick else {"action": "approve"}
    assert "Tick the requests first" in text(visitor(mia).post(INBOX, data, follow=True))
    assert Wait.objects.get().is_open


@pytest.mark.parametrize("site", ["admin", "office"])
def test_the_home_page_counts_my_requests_on_any_site(mia, site):
    assert "waiting for your decision" not in read(mia, f"/{site}/")
    request = ask("flow")
    assert "1 request is waiting for your decision" in read(mia, f"/{site}/")
    path = f"/{site}/workflows/approval/{request.pk}/change/"
    assert path in visitor(mia).get(f"/{site}/workflows/approval/").text
    assert visitor(mia).post(path, {"action": "approve"}).url == f"/{site}/workflows/approval/"


def test_the_count_is_added_to_a_home_page_of_the_hosts_own(mia, settings, tmp_path):
    (tmp_path / "admin").mkdir()
    page = '{% extends "admin/index.html" %}{% block content %}Our own{% endblock %}'
    (tmp_path / "admin/index.html").write_text(page)
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": [tmp_path]}]
    ask("flow")
    assert "waiting for your decision Our own" in read(mia, "/admin/")


@pytest.mark.parametrize("path", ["/admin/", INBOX])
def test_a_banner_says_when_work_is_due_and_no_worker_is_there(mia, path):
    ask("flow")
    assert "no worker" not in read(mia, path)
    workflows.start("flow")
    assert "manage.py workflows worker" in read(mia, path)
