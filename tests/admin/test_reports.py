import csv
import re

import pytest

from tests.support.admin import url, words
from tests.support.runs import approval, approve, begin, reject
from workflows.reading import reports
from workflows.testing import advance

pytestmark = pytest.mark.django_db


def exported(client, table, **query):
    content = client.get(url("report_export", table, **query)).getvalue()
    return list(csv.DictReader(content.decode("utf-8-sig").splitlines()))


@pytest.fixture
def decided(max_):
    """Decided after one, two and nine hours; a fourth request times out."""
    first, second, third, _ = (begin({"sign": approval(timeout="1d")}) for _ in range(4))
    for run, decide, gap in (
        (first, approve, "1h"),
        (second, reject, "1h"),
        (third, approve, "7h"),
    ):
        advance(gap)
        decide(run, "sign", max_)
    advance("2d")


def test_time_to_decide_leaves_out_requests_that_timed_out(root, decided):
    page = root.get(url("report_changelist"))
    assert "sign 2 hours 9 hours Approved: 2 · Rejected: 1 · Timed out: 1" in words(page)
    assert re.findall(r'<rect width="(\d+)%"', page.text) == ["100", "22"]
    [row] = exported(root, "time-to-decide")
    assert int(row["median_seconds"]) == pytest.approx(7200, abs=59)
    assert exported(root, "time-to-decide", period=1) == []


def test_a_report_on_a_sample_says_so(root, decided, monkeypatch):
    monkeypatch.setattr(reports, "MOST_TIMED", 2)
    page = words(root.get(url("report_changelist")))
    assert "Only the newest 2 requests" in page
    assert "Approved: 1 · Timed out: 1" in page


def test_the_overdue_and_the_blocked_are_listed_and_exported_as_text(root, max_):
    begin({"sign": approval()}, {"t": "=1+1"}, title="{input.t}")
    advance("4d")
    begin({"sign": approval("group:Nobody")}, name="stuck", title="@SUM(A1)")
    page = words(root.get(url("report_changelist")))
    assert "1 Blocked runs 1 Overdue requests 2 Open requests 0 Workers alive" in page
    assert "=1+1 4 days ago — Sign: Managers" in page
    assert [row["run_title"] for row in exported(root, "overdue")] == ["'=1+1"]
    assert [row["title"] for row in exported(root, "blocked")] == ["'@SUM(A1)"]
    assert exported(root, "overdue", age=7) == []


def test_an_unknown_table_or_period_is_not_found(root):
    assert root.get(url("report_export", "users")).status_code == 404
    assert root.get(url("report_changelist", period="x")).status_code == 404
