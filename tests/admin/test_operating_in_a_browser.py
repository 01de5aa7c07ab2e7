import pytest
from playwright.sync_api import expect

from tests.admin.examples import company
from tests.support.admin import url
from tests.support.browser import inspect
from tests.support.runs import define, step, wait
from workflows import start
from workflows.models import Definition

pytestmark = pytest.mark.slow


def test_retry_a_failed_step_and_watch_the_graph_change(browse, cluster, root):
    define(
        {
            "pay": step("fail", config={"times": 1}),
            "ship": {"type": "event", "event": "go", "after": "pay"},
        }
    )
    run = start("flow")
    watcher = browse(url("run_change", run), root.user)
    watcher.get_by_label("Comment").fill("Half a thought")
    pay, ship = (watcher.locator(f'[data-node="{name}"]') for name in ("pay", "ship"))
    expect(watcher.get_by_text("no worker is running")).to_be_visible()

    cluster(1)
    expect(pay).to_have_attribute("data-status", "failed")
    expect(watcher.get_by_text("no worker is running")).to_be_hidden()
    expect(watcher.get_by_label("Comment")).to_have_value("Half a thought")

    watcher.get_by_role("link", name="Retry").click()
    watcher.get_by_label("Reason").fill("The bank is back")
    watcher.get_by_role("button", name="Retry").click()
    expect(pay).to_have_attribute("data-status", "success")
    expect(ship).to_have_attribute("data-status", "paused")

    sender = browse(url("wait_changelist"), root.user)
    sender.get_by_role("link", name="Send the event").click()
    sender.get_by_role("button", name="Send the event").click()
    expect(ship).to_have_attribute("data-status", "success")
    expect(watcher.locator("#wf-status")).to_have_text("Succeeded")
    pay.get_by_role("link").click()
    expect(watcher.get_by_text("2 attempts")).to_be_visible()


def test_publish_an_edited_definition_after_mending_an_error_in_it(browse, cluster, root):
    cluster(1)
    flow = define({"pay": step()}).definition
    page = browse(url("definition_change", flow), root.user)
    page.get_by_role("link", name="Edit").click()
    document = page.get_by_label("Document")
    document.fill(document.input_value() + "  ship:\n    handler: ok\n    after: pya\n")
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_role("alert")).to_contain_text('Did you mean "pay"?')
    expect(page.locator(".wf-gutter .wf-bad")).to_have_text("7")
    assert flow.versions.count() == 1
    inspect(page, "editor-problem")

    page.get_by_role("link", name="Line 7").click()
    page.keyboard.type("    after: pay")
    page.get_by_role("button", name="Check and preview").click()
    expect(page.locator('[data-node="ship"]')).to_be_visible()
    inspect(page, "editor-preview")
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_text("start on version 2")).to_be_visible()

    page.get_by_role("link", name="Start a run").click()
    page.get_by_role("button", name="Start").click()
    expect(page.locator('[data-node="ship"]')).to_have_attribute("data-status", "success")


@pytest.mark.only_on("sqlite")  # the pages look the same on every database
def test_every_page_fits_and_has_no_serious_fault(browse, root):
    held, paid, returned = company()
    flow = Definition.objects.get()
    pages = {
        **{name: url(f"{name}_changelist") for name in ("run", "wait", "definition", "report")},
        "run-held": url("run_change", held),
        "node": url("run_node", held, node="screening"),
        "cancel": url("run_cancel", held),
        "resubmit": url("run_resubmit", returned),
        "send": url("wait_send", wait(paid, "settled")),
        "versions": url("definition_change", flow),
    }
    page = browse(url("definition_try", flow), root.user)
    for label, value in {"Supplier": "Acme Tools", "Invoice": "A-1", "Amount": "500"}.items():
        page.get_by_label(label).fill(value)
    page.get_by_role("button", name="Try it").click()
    expect(page.get_by_text("Needs 1 of 1: Mia Okafor")).to_be_visible()
    inspect(page, "trial")
    for name, address in pages.items():
        page.goto(address)
        inspect(page, name)
