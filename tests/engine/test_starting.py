import pytest
from django.db import transaction

import workflows
from tests.site.models import Claim
from tests.support.runs import approval, approve, begin, define, status, step, wait, written
from workflows import Conflict, InvalidInput, NotFound, signals, start, start_many
from workflows.models import DefinitionVersion, HistoryEntry, Run
from workflows.testing import drain

pytestmark = pytest.mark.django_db


def test_starting_only_records():
    define({"pay": step("write")})
    run = start("flow")
    described = workflows.describe(str(run.id))
    assert (run.status, written(run), described["waves"]) == ("queued", [], [])
    assert "manage.py workflows worker" in described["reason"]
    assert described["nodes"]["pay"] == {
        "type": "step",
        "status": "queued",
        "dependencies": [],
        "result": None,
        "error": None,
        "attempts": 0,
    }


def test_an_unknown_workflow_is_refused_with_its_near_spelling():
    define({"pay": step()}, "expense")
    with pytest.raises(NotFound, match='Did you mean "expense"'):
        start("Expense")


def test_the_same_content_is_the_same_version():
    first = define({"a": step(retry_delay="60s"), "b": step(after="a")})
    second = define({"a": step()})
    again = define({"a": step(retry_delay="1m", type="step"), "b": step(after=["a"], retries=0)})
    assert ([first.number, second.number], again) == ([1, 2], first)
    assert (DefinitionVersion.objects.count(), start("flow").version) == (2, first)


def test_a_run_stays_on_the_version_that_it_started_with(max_, fin):
    run = begin({"boss": approval(["user:max", "user:fin"], quorum=2)})
    define({"boss": approval(["user:max", "user:fin"], quorum=1)})
    approve(run, "boss", max_)
    assert status(run) == "paused"


def test_the_same_key_is_the_same_run(ana, max_):
    define({"pay": step("write")})
    run = start("flow", {"a": 1, "b": 2}, user=ana, idempotency_key="k")
    drain()
    again = start("flow", {"b": 2, "a": 1}, user=ana, idempotency_key="k")
    assert (again, again.status, HistoryEntry.objects.filter(kind="started").count()) == (
        *(run, "success", 1),
    )
    for input, user in (({"a": 2, "b": 2}, ana), ({"a": 1, "b": 2}, max_)):
        with pytest.raises(Conflict, match="idempotency key"):
            start("flow", input, user=user, idempotency_key="k")
    assert start("flow", idempotency_key="K") != run


@pytest.mark.parametrize(
    "input", [{"a": "\0"}, {"\ud800": 1}, {"a": float("nan")}, {"a": object()}, {1: 1}]
)
def test_input_that_cannot_be_stored_is_refused(input):
    define({"pay": step()})
    with pytest.raises(InvalidInput):
        start("flow", input)


def test_many_runs_start_together_or_not_at_all():
    define({"pay": step()}, input={"n": {"type": "integer"}})
    with pytest.raises(InvalidInput) as caught:
        start_many("flow", [{"n": 1}, {"n": "x"}, {}])
    assert (list(caught.value.fields), Run.objects.count()) == (["1", "2"], 0)
    runs = start_many("flow", ({"n": n} for n in range(3)))
    drain()
    assert [(run.input["n"], status(run)) for run in runs] == [(n, "success") for n in range(3)]


def test_a_host_transaction_that_rolls_back_leaves_no_trace(max_):
    run = begin({"boss": approval(), "pay": step("write", after="boss")})
    entries = HistoryEntry.objects.count()
    with transaction.atomic():
        start("flow")
        workflows.approve(wait(run, "boss"), user=max_)
        transaction.set_rollback(True)
    drain()
    assert (Run.objects.count(), HistoryEntry.objects.count(), written(run)) == (1, entries, [])


@pytest.fixture
def heard():
    names, found = ("approval_requested", "approval_decided", "run_finished"), []

    def listen(signal, sender, **given):
        found.append((next(name for name in names if getattr(signals, name) is signal), given))
        raise RuntimeError("a broken receiver changes nothing")

    for name in names:
        getattr(signals, name).connect(listen)
    yield found
    for name in names:
        getattr(signals, name).disconnect(listen)


def test_signals_are_sent_once_and_after_commit(max_, heard, django_capture_on_commit_callbacks):
    run = begin({"boss": approval()})
    with django_capture_on_commit_callbacks(execute=True):
        request = workflows.approve(wait(run, "boss"), user=max_)
        workflows.approve(request, user=max_)
        assert len(heard) == 1
    drain()
    assert heard == [
        ("approval_requested", {"wait": request}),
        ("approval_decided", {"wait": request, "decision": request.decisions.get()}),
        ("run_finished", {"run": run}),
    ]
    assert heard[-1][1]["run"].status == "success"


def test_a_repeated_key_finds_its_run_after_the_subject_and_the_version_are_gone():
    subject = {"model": "testsite.Claim", "fields": "amount"}
    define({"a": step()}, subject=subject, input={"why": {}})
    claim = Claim.objects.create(amount=1)
    run = start("flow", {"why": "x"}, subject=claim, idempotency_key="k")
    Claim.objects.all().delete()
    define({"a": step()}, subject=subject, input={"other": {}})
    assert start("flow", {"why": "x"}, subject=claim.pk, idempotency_key="k") == run
