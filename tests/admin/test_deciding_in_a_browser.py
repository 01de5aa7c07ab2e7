"""Approvers' journeys in Chromium, with a real worker."""

import pytest
from django.core.files.base import ContentFile
from playwright.sync_api import expect

import workflows
from tests.site.models import Claim
from tests.support.browser import SCREENS, inspect
from tests.support.pages import ABOUT_CLAIM, INBOX, account_path, decision_path, link, staff
from tests.support.runs import approval, define, node, person, step, task, written
from tests.support.workers import eventually, reaches
from workflows.approvals.links import run_path
from workflows.models import Decision, Wait

pytestmark = pytest.mark.slow

INPUT = {
    "purpose": {},
    "amount": {"type": "decimal", "label": "Amount (EUR)"},
    "travel_date": {"type": "date"},
    "receipts": {"type": "url"},
}
TRIP = {
    "purpose": "Customer workshop in Lisbon",
    "amount": "1840.00",
    "travel_date": "2026-11-18",
    "receipts": "https://files.example.com/lisbon.pdf",
}


@pytest.fixture
def office(cluster):
    """A running worker, a requester who is not staff, and two people in Finance."""
    cluster(1)
    return (
        person("ana", first_name="Ana", last_name="Ribeiro"),
        staff("mia", "Finance", first_name="Mia", last_name="Chen"),
        staff("noor", "Finance", first_name="Noor", last_name="Haddad"),
    )


def opened(run, round=1):
    return eventually(Wait.objects.open().filter(run=run, round=round).first)


def claim(user, approvers="group:Finance", given=None, **options):
    gate = approval(approvers, title="Finance review", timeout="3d", **options)
    nodes = {"finance": gate, "pay": step("write", after="finance", title="Pay the claim")}
    define(nodes, "expense", title="Expense claim: {input.purpose}", input=INPUT)
    run = workflows.start("expense", TRIP | (given or {}), user=user)
    return run, opened(run)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_approving_and_rejecting_on_a_phone_without_javascript(browse, office):
    ana, mia, _ = office
    (trip, _), (taxi, _) = claim(ana), claim(ana, given={"purpose": "Taxi"})
    page = browse("/admin/", mia, java_script_enabled=False, viewport=SCREENS["phone"])
    page.get_by_role("link", name="2 requests are waiting").click()
    page.get_by_role("link", name="Lisbon").click()
    expect(page.get_by_role("button", name="Approve")).to_be_in_viewport(ratio=1)
    press(page, "Approve")
    expect(page.get_by_role("heading", level=1)).to_have_text("Expense claim: Taxi")
    page.get_by_label("Comment").fill("Take the metro")
    press(page, "Reject")
    expect(page.get_by_text("Nothing is waiting for you.")).to_be_visible()
    reaches(trip, "success")
    reaches(taxi, "rejected")
    assert (written(trip), written(taxi)) == (["pay"], [])


def test_filling_in_fields(browse, office):
    ana, mia, _ = office
    fields = {
        "approved_amount": {"type": "decimal", "initial": "input.amount"},
        "cost_centre": {"type": "choice", "choices": ["Sales", "Research"], "help": "Who pays."},
    }
    run, request = claim(ana, fields=fields)
    page = browse(decision_path(request), mia, timezone_id="Asia/Tokyo")
    expect(page.get_by_text("Decide by")).to_contain_text("GMT+9")
    press(page, "Approve")
    expect(page.get_by_text("This field is required.")).to_be_visible()
    inspect(page, "decision-fields")
    page.get_by_label("Cost centre").select_option("Sales")
    page.get_by_label("Approved amount").fill("1")
    page.get_by_label("Approved amount").press("Enter")  # must not approve
    page.get_by_label("Approved amount").fill("1500.50")
    press(page, "Approve")
    reaches(run, "success")
    data = node(run, "finance")["result"]["data"]
    assert data == {"approved_amount": "1500.50", "cost_centre": "Sales"}


def test_sending_back_and_resubmitting(browse, office):
    ana, mia, noor = office
    options = {"quorum": 2, "allow_send_back": True}
    run, request = claim(ana, description="Claims over 1,000 EUR need two of Finance.", **options)
    approver = browse(decision_path(request), mia, timezone_id="Europe/London")
    approver.get_by_label("Comment").fill("The hotel is above our rate. Please claim three nights.")
    press(approver, "Send back")

    requester = browse(run_path(run), ana)
    expect(requester.get_by_role("heading", name="Mia Chen sent this back")).to_be_visible()
    inspect(requester, "sent-back")
    requester.get_by_label("Amount (EUR)").fill("1520.00")
    press(requester, "Resubmit")

    workflows.approve(opened(run, 2), user=noor, comment="Matches the receipts.")
    approver.goto(decision_path(opened(run, 2)))
    expect(approver.locator("del")).to_have_text("1,840.00")
    expect(approver.locator("ins")).to_have_text("1,520.00")
    inspect(approver, "decision")
    press(approver, "Approve")
    reaches(run, "success")


def test_approving_in_bulk_with_one_item_refused(browse, office):
    ana, mia, noor = office
    purposes = {"Taxi to the airport": "46.80", "Team lunch": "212.00", "Monitor": "389.00"}
    asked = [claim(ana, given={"purpose": k, "amount": v}) for k, v in purposes.items()]
    page = browse(INBOX, mia)
    page.get_by_label("Tick all on this page").check()
    inspect(page, "inbox")
    workflows.reject(asked[1][1], user=noor)
    press(page, "Approve ticked")
    expect(page.get_by_role("heading", level=1)).to_have_text("Approved 2 of 3")
    refused = page.get_by_role("listitem").filter(has_text="Team lunch")
    expect(refused).to_contain_text("Noor Haddad has already rejected this request.")
    inspect(page, "outcomes")
    for (run, _), ending in zip(asked, ("success", "rejected", "success"), strict=True):
        reaches(run, ending)
    page.goto(f"{INBOX}?show=decided")
    inspect(page, "decided")


def test_two_people_deciding_at_once(browse, office):
    ana, mia, noor = office
    run, request = claim(ana)
    pages = {"approve": browse(decision_path(request), mia)}
    pages["reject"] = browse(decision_path(request), noor)
    moment = pages["approve"].evaluate("Date.now()") + 1000
    click = "(button, at) => { setTimeout(() => button.click(), at - Date.now()) }"
    for action, page in pages.items():
        page.locator(f"button[value={action}]").evaluate(click, moment)
    won = eventually(Decision.objects.first).verdict == "approved"
    winner, loser = pages.values() if won else reversed(pages.values())
    expect(winner.locator(".messagelist")).to_contain_text(
        "You approved" if won else "You rejected"
    )
    expect(loser.get_by_role("alert")).to_contain_text("has already")
    reaches(run, "success" if won else "rejected")
    assert Decision.objects.count() == 1


def test_approving_by_link_with_no_account(browse, office):
    run, request = claim(office[0], "email:counsel@example.com", allow_send_back=True)
    page = browse(link(request))
    inspect(page, "link")
    press(page, "Approve")
    expect(page.get_by_text("Your decision has been recorded: Approved.")).to_be_visible()
    inspect(page, "link-used")
    reaches(run, "success")


def test_submitting_an_object_and_delegating(browse, office):
    _, mia, noor = office
    nodes = {"finance": approval("user:mia")}
    define(nodes, "claim", title="Claim for {subject.purpose}", subject=ABOUT_CLAIM)
    Claim.objects.create(amount=120)
    page = browse("/admin/testsite/claim/", staff("clerk", perms=["change_claim", "add_run"]))
    page.locator("#action-toggle").check()
    page.locator("select[name=action]").select_option("submit_for_approval")
    page.locator("button[name=index]").click()
    eventually(workflows.inbox(mia).exists)
    page.get_by_role("link", name="Claim for Train").click()
    expect(page.locator(".wf-panel")).to_contain_text("From clerk")
    inspect(page, "subject")

    page = browse("/admin/", mia)
    inspect(page, "home")
    page.goto(INBOX)
    page.get_by_role("link", name="Out of office").click()
    page.get_by_label("Who decides for you").fill("noor")
    press(page, "Delegate")
    expect(page.get_by_role("button", name="End now")).to_be_visible()
    inspect(page, "delegations")
    assert workflows.inbox(noor).exists()


LETTER = {"name": "bank-letter.pdf", "mimeType": "application/pdf", "buffer": b"%PDF old"}


def request_for(user, name):
    return eventually(workflows.inbox(user).filter(node=name).first)


@pytest.fixture
def onboarding(office, storage):
    """Ana has a task, which Finance checks and may send back."""
    fields = {
        "letter": {"type": "file", "label": "Bank letter", "extensions": ["pdf"]},
        "contact": {"type": "user", "among": "group:Finance", "help": "Who knows the supplier."},
        "notes": {"multiline": True, "required": False},
    }
    nodes = {
        "upload": task(
            "user:ana",
            title="Upload the bank letter",
            description="The letter must confirm the account.",
            fields=fields,
            outcomes=["hand_in", "give_up"],
            due="3 working days",
            redo=True,
        ),
        "check": approval(
            "group:Finance",
            title="Check the letter",
            after="upload:hand_in",
            send_back_to="upload",
            allow_add_approver=True,
        ),
        "drop": step("write", title="Drop the supplier", after="upload:give_up"),
    }
    define(nodes, "supplier", title="New supplier: Example Paper Co")
    return workflows.start("supplier", user=office[0])


@pytest.fixture
def check(onboarding, office):
    ana, mia, _ = office
    data = {"letter": ContentFile(LETTER["buffer"], LETTER["name"]), "contact": "noor"}
    workflows.complete(request_for(ana, "upload"), user=ana, data=data, outcome="hand_in")
    return request_for(mia, "check")


def test_doing_a_task_with_a_file_a_person_and_an_outcome(browse, office, onboarding):
    ana, mia, _ = office
    page = browse(account_path(request_for(ana, "upload")), ana)
    inspect(page, "task")
    offered = "box => Array.from(box.list.options, each => each.value)"
    assert sorted(page.get_by_label("Contact").evaluate(offered)) == ["mia", "noor"]
    page.get_by_label("Bank letter").set_input_files(LETTER | {"name": "letter.exe"})
    page.get_by_label("Contact").fill("Haddad")
    press(page, "Hand in")
    expect(page.get_by_text("is not one of these kinds: pdf.")).to_be_visible()
    expect(page.get_by_text("Type one of: noor (Noor Haddad).")).to_be_visible()
    inspect(page, "task-refused")

    page.get_by_label("Bank letter").set_input_files(LETTER)
    page.get_by_label("Contact").fill("noor")
    press(page, "Hand in")
    expect(page.get_by_text("You have completed this task.")).to_be_visible()
    inspect(page, "task-done")

    page = browse(decision_path(request_for(mia, "check")), mia)
    with page.expect_download() as download:
        page.get_by_role("link", name="bank-letter.pdf").click()
    assert download.value.path().read_bytes() == LETTER["buffer"]
    press(page, "Approve")
    reaches(onboarding, "success")
    assert written(onboarding) == []


def test_claiming_and_releasing(browse, office, check):
    _, mia, noor = office
    page, other = browse(decision_path(check), mia), browse(decision_path(check), noor)
    inspect(page, "unclaimed")
    press(page, "Claim it")
    expect(page.get_by_text("Mia Chen has claimed this.")).to_be_visible()
    inspect(page, "claimed")
    press(other, "Approve")
    expect(other.get_by_role("alert")).to_contain_text("Mia Chen has claimed this request.")
    inspect(other, "claimed-by-another")
    other.goto(INBOX)
    expect(other.get_by_text("Nothing is waiting for you.")).to_be_visible()

    press(page, "Release it")
    expect(page.locator(".messagelist")).to_contain_text("You released")
    other.reload()
    expect(other.get_by_role("link", name="Example Paper Co")).to_be_visible()


def test_sending_back_to_a_task_which_starts_from_its_last_answers(browse, office, check):
    ana, mia, _ = office
    approver = browse(decision_path(check), mia)
    approver.get_by_label("Comment").fill("This letter is from last year.")
    press(approver, "Send back to “Upload the bank letter”")

    page = browse(account_path(request_for(ana, "upload")), ana)
    expect(page.get_by_text("This letter is from last year.").first).to_be_visible()
    expect(page.get_by_label("Keep bank-letter.pdf")).to_be_checked()
    expect(page.get_by_label("Contact")).to_have_value("noor")
    inspect(page, "task-again")
    page.get_by_label("Bank letter").set_input_files(LETTER | {"name": "new-letter.pdf"})
    press(page, "Hand in")

    approver.goto(decision_path(request_for(mia, "check")))
    expect(approver.get_by_role("link", name="new-letter.pdf").first).to_be_visible()
    inspect(approver, "check-again")


def test_adding_an_approver(browse, office, onboarding, check):
    _, mia, _ = office
    lena = staff("lena", "Legal", first_name="Lena", last_name="Novak")
    page = browse(decision_path(check), mia)
    page.get_by_text("Ask somebody else too").click()
    page.get_by_label("Who", exact=True).fill("Novak")
    press(page, "Add the approver")
    expect(page.get_by_role("alert")).to_be_visible()
    inspect(page, "adding-refused")
    page.get_by_label("Who", exact=True).fill("lena")
    press(page, "Add the approver")
    expect(page.get_by_text("It also needs the yes of: Lena Novak.")).to_be_visible()
    press(page, "Approve")

    page = browse(decision_path(request_for(lena, "check")), lena)
    inspect(page, "added")
    press(page, "Approve")
    reaches(onboarding, "success")
