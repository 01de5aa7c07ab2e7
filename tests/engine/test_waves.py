import pytest

import workflows
from tests.support.runs import (
    approval,
    approve,
    begin,
    node,
    reject,
    status,
    statuses,
    step,
    written,
)

pytestmark = pytest.mark.django_db

GATED = {
    "start": step("write"),
    "process": step("write", after="start"),
    "approval": approval(after="process"),
    "end": step("write", after="approval"),
}


def test_independent_steps_share_a_wave():
    run = begin(
        {"prepare": step(), "enrich": step(after="prepare"), "extract": step(after="prepare")}
    )
    assert workflows.describe(run)["waves"] == [["prepare"], ["enrich", "extract"]]
    assert status(run) == "success"


def test_a_failure_leaves_independent_branches_alone():
    run = begin(
        {
            "prepare": step(),
            "enrich": step("fail", after="prepare"),
            "extract": step(after="prepare"),
        }
    )
    assert statuses(run) == {"prepare": "success", "enrich": "failed", "extract": "success"}
    assert node(run, "enrich")["error"] == "RuntimeError: it broke"
    assert status(run) == "failed"


def test_everything_below_a_failure_is_skipped_and_names_it():
    run = begin(
        {
            "prepare": step(),
            "enrich": step("fail", after="prepare"),
            "extract": step(after="enrich"),
            "publish": step(after="extract"),
        }
    )
    for name in ("extract", "publish"):
        assert node(run, name)["status"] == "skipped"
        assert node(run, name)["error"] == "dependency failed: enrich"


def test_approving_finishes_the_run(max_):
    run = begin(GATED)
    assert status(run) == "paused"
    approve(run, "approval", max_)
    assert status(run) == "success"
    assert written(run) == ["start", "process", "end"]


def test_rejecting_skips_the_rest(max_):
    run = begin(GATED)
    reject(run, "approval", max_)
    assert status(run) == "rejected"
    assert node(run, "end")["status"] == "skipped"
