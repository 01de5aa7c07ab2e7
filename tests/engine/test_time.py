from datetime import timedelta

import pytest

import workflows
from tests.support.runs import approval, approve, begin, event, node, status, step, wait
from workflows import Conflict, clock
from workflows.testing import advance, drain

pytestmark = pytest.mark.django_db


def pass_unnoticed(**time):
    clock.offset += timedelta(**time)


def test_a_timer_passes_at_its_time_and_no_sooner():
    run = begin({"rest": {"type": "timer", "delay": "3d"}, "pay": step(after="rest")})
    advance("71h")
    assert status(run) == "paused"
    advance("1h")
    assert status(run) == "success"


@pytest.mark.parametrize(
    ("moment", "now", "later"),
    [
        (lambda: clock.now() + timedelta(hours=1), "paused", "success"),
        (lambda: str((clock.now() + timedelta(days=2)).date()), "paused", "success"),
        (lambda: "2001-01-01T00:00Z", "success", "success"),
        (lambda: "tomorrow", "failed", "failed"),
        (lambda: None, "failed", "failed"),
    ],
)
def test_a_timer_may_wait_until_a_moment(moment, now, later):
    run = begin({"rest": {"type": "timer", "until": "input.at"}}, {"at": moment()})
    assert status(run) == now
    advance("2d")
    assert status(run) == later


def test_a_vote_after_the_deadline_is_refused_before_any_worker_notices(max_):
    run = begin({"boss": approval(timeout="1h")})
    pass_unnoticed(hours=1)
    assert not workflows.inbox(max_).exists()
    with pytest.raises(Conflict, match="deadline"):
        workflows.approve(wait(run, "boss"), user=max_)
    drain()
    assert status(run) == "timed_out"


def test_a_vote_before_the_deadline_counts_however_late_the_worker(max_):
    run = begin({"boss": approval(timeout="1h"), "then": event(after="boss")})
    workflows.approve(wait(run, "boss"), user=max_)
    advance("2h")
    advance("2h")
    assert (node(run, "boss")["status"], status(run)) == ("success", "paused")


def test_an_event_counts_by_when_it_was_sent():
    early, late = (begin({"paid": event(timeout="1h")}) for _ in range(2))
    workflows.send_event("go", run=early)
    pass_unnoticed(hours=1)
    workflows.send_event("go", run=late)
    drain()
    assert (status(early), status(late)) == ("success", "timed_out")


def test_a_wait_whose_event_went_to_an_older_one_still_times_out():
    runs = [begin({"paid": event(key="'k'", timeout="1h")}) for _ in range(2)]
    workflows.send_event("go", key="k")
    advance("2h")
    advance("1s")
    assert [status(run) for run in runs] == ["success", "timed_out"]


def test_a_partial_vote_does_not_move_the_deadline(max_, fin):
    run = begin({"boss": approval(["user:max", "user:fin"], quorum=2, timeout="60m")})
    advance("50m")
    approve(run, "boss", max_)
    advance("10m")
    assert status(run) == "timed_out"
