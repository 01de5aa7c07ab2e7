import pytest

from tests.support.admin import token, url, words
from tests.support.runs import approval, begin, event, node, status, wait
from workflows import clock
from workflows.admin import lists
from workflows.graph import durations
from workflows.models import Event, Wait
from workflows.testing import drain

pytestmark = pytest.mark.django_db


def test_each_kind_of_wait_says_what_it_is_for_and_until_when(root, max_, fin):
    begin(
        {
            "sign": approval(["user:fin", "group:Managers"], quorum=2),
            "paid": event("settled", key="input.order", timeout="50h"),
            "nap": {"type": "timer", "delay": "1h"},
        },
        {"order": "A-7"},
    )
    page = words(root.get(url("wait_changelist")))
    assert "Managers, fin (0 of 2 approved)" in page
    assert (
        "the event settled, with the key A-7 Send the event just now ends in 2 days, 1 hour" in page
    )
    assert "Nap flow its time" in page
    assert "1 wait" in words(root.get(url("wait_changelist", q="A-7")))
    assert "1 wait" in words(root.get(url("wait_changelist", kind="timer")))


def test_a_list_that_is_cut_short_holds_the_oldest(root, max_, monkeypatch):
    monkeypatch.setattr(lists, "REACH", 2)
    runs = [begin({"a": each}) for each in (event(), approval(), event(), event(), approval())]
    listed = root.get(url("wait_changelist")).context["cl"].result_list
    assert [each.run for each in listed] == runs[:3]


@pytest.mark.parametrize("options", [{}, {"key": "'A-7'"}])
def test_an_event_sent_twice_from_one_form_counts_once_and_names_its_sender(root, options):
    run = begin({"paid": event(**options)})
    address, form = (
        url("wait_send", wait(run, "paid")),
        {"name": "go", "data": "n: 1", "id": token()},
    )
    assert [root.post(address, form).status_code for _ in "12"] == [302, 302]
    drain()
    assert node(run, "paid")["result"] == {"n": 1}
    assert "Source admin:root" in words(root.get(url("run_change", run)))
    assert "This wait is over" in words(root.post(address, {**form, "id": token()}), 409)
    assert Event.objects.count() == 1


def test_no_event_is_sent_that_would_end_another_wait(root):
    first, second = (begin({"paid": event(key="'A-7'", timeout="1h")}) for _ in "12")
    form = {"name": "go", "id": token()}
    assert "An older wait" in words(root.post(url("wait_send", wait(second, "paid")), form), 409)
    clock.offset += durations.parse("2h")
    assert "is over" in words(root.post(url("wait_send", wait(first, "paid")), form), 409)
    assert not Event.objects.exists()


def test_an_event_with_an_error_fails_the_node(root):
    run = begin({"paid": event()})
    root.post(url("wait_send", wait(run, "paid")), {"name": "go", "error": "No", "id": token()})
    drain()
    assert status(run) == "failed"


@pytest.mark.parametrize("together", ["in one run", "in two runs"])
def test_of_waits_that_opened_together_only_the_one_on_the_screen_is_ended(root, together):
    if together == "in one run":
        begin({"a": event(), "b": event()})
    else:
        for _ in "12":
            begin({"paid": event(key="'A-7'")})
    Wait.objects.update(opened_at=clock.now())
    first, second = Wait.objects.order_by("node", "id")
    form = {"name": "go", "id": token()}
    assert "An older wait" in words(root.post(url("wait_send", second), form), 409)
    assert root.post(url("wait_send", first), form).status_code == 302
    drain()
    assert list(Wait.objects.open()) == [second]


def test_sending_again_before_a_worker_looks_leaves_no_event_for_a_later_wait(root):
    address = url("wait_send", wait(begin({"paid": event(key="'A-7'")}), "paid"))
    assert root.post(address, {"name": "go", "id": token()}).status_code == 302
    assert "already come" in words(root.post(address, {"name": "go", "id": token()}), 409)
    assert status(begin({"paid": event(key="'A-7'")})) == "paused"
