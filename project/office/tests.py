"""How an application tests its workflows: ``drain`` and ``advance`` stand in for the worker.

Run these with ``pytest --ds project.settings project/office/tests.py``.
"""

import re
from datetime import timedelta
from decimal import Decimal

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

import workflows
from project.demo import examples
from project.office import bank
from project.office.models import Claim, Contract, Supplier, Transfer
from workflows.testing import advance, drain


@pytest.fixture(autouse=True)
def office(db, settings, monkeypatch, tmp_path):
    private = {**settings.STORAGES["private"], "OPTIONS": {"location": tmp_path}}
    settings.STORAGES = {**settings.STORAGES, "private": private}
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    monkeypatch.setattr(bank, "DELAY", timedelta())
    examples.create()
    drain()


def user(name):
    return User.objects.get(username=name)


def request_for(name, subject):
    return workflows.inbox(user(name)).get(run__in=workflows.runs_for(subject))


def approve(subject, *names, **options):
    for name in names:
        workflows.approve(request_for(name, subject), user=user(name), **options)
        drain()


def outcome(subject):
    bank.answer_orders()
    drain()
    subject.refresh_from_db()
    return subject.status


@pytest.fixture
def submit(client):
    def post(amount, account="12345678"):
        client.force_login(user("ana"))
        fields = {"purpose": "Flight", "category": "travel", "spent_on": "2026-05-04"}
        client.post("/claims/new/", {**fields, "amount": amount, "account": account})
        drain()
        return Claim.objects.get(purpose="Flight")

    return post


def test_a_claim_of_1000_needs_only_a_manager(submit):
    claim = submit("1000")
    assert request_for("max", claim).description.startswith("It is within the usual limit")
    approve(claim, "max")
    assert outcome(claim) == "paid"


def test_a_larger_claim_waits_for_finance(submit):
    claim = submit("1000.01")
    approve(claim, "max")
    assert outcome(claim) == "open"
    approve(claim, "fiona")
    assert (outcome(claim), Transfer.objects.get().amount) == ("paid", Decimal("1000.01"))


def test_a_rejected_claim_is_not_paid(submit):
    claim = submit("20")
    workflows.reject(request_for("max", claim), user=user("max"))
    assert (outcome(claim), Transfer.objects.count()) == ("rejected", 0)


def test_a_transfer_that_the_bank_refuses_is_recalled(submit, client):
    claim = submit("20", account="001")
    approve(claim, "max")
    assert (outcome(claim), Transfer.objects.get().status) == ("failed", "recalled")
    assert "no such account" in client.get(claim.get_absolute_url()).text


def test_a_transfer_that_the_bank_never_confirms_is_recalled(submit):
    claim = submit("20")
    approve(claim, "max")
    advance("2d")
    assert (outcome(claim), Transfer.objects.get().status) == ("timed_out", "recalled")


def test_an_amount_raised_after_approval_needs_everybody_again(submit):
    claim = submit("500")
    workflows.approve(request_for("max", claim), user=user("max"))
    Claim.objects.filter(pk=claim.pk).update(amount=50_000)
    drain()
    approve(claim, "max")
    assert not Transfer.objects.exists()
    approve(claim, "fiona")
    assert (outcome(claim), Transfer.objects.get().amount) == ("paid", 50_000)


def test_a_paid_claim_cannot_be_changed_or_paid_again(submit, client):
    claim = submit("20")
    approve(claim, "max")
    assert outcome(claim) == "paid"
    assert client.get(f"/claims/{claim.pk}/edit/").status_code == 404
    again = workflows.start("expense", user=user("admin"), subject=claim)
    assert (outcome(claim), workflows.describe(again)["status"]) == ("paid", "failed")


def test_deleting_a_claim_cancels_its_run(submit):
    claim = submit("20")
    run = workflows.runs_for(claim).get()
    claim.delete()
    drain()
    assert workflows.describe(run)["status"] == "cancelled"


def test_a_contract_is_sent_back_changed_and_approved_by_all(client, mailoutbox):
    contract = Contract.objects.get()
    approve(contract, "lena")
    workflows.send_back(request_for("sam", contract), user=user("sam"), comment="Add encryption")
    drain()
    client.force_login(user("ana"))
    fields = {"counterparty": contract.counterparty, "value": 48_000, "terms": "Encrypted"}
    client.post(f"/contracts/{contract.pk}/edit/", fields)
    drain()
    approve(contract, "sam", data={"risk": "low"})
    approve(contract, "lena", "luis")
    assert (outcome(contract), mailoutbox[-1].to) == ("open", ["counsel@example.org"])
    client.logout()
    client.post(re.search(r"http\S+", mailoutbox[-1].body)[0], {"action": "approve"})
    assert outcome(contract) == "approved"


def open_request(client, name, subject, link):
    """Log in, and return the address of the link on the subject's page."""
    client.force_login(user(name))
    page = client.get(subject.get_absolute_url()).text
    return re.search(f'href="([^"]+)">{link}<', page)[1]


def post(client, path, fields):
    assert client.post(path, fields).status_code == 302
    drain()


def test_a_supplier_is_uploaded_claimed_sent_back_and_registered(client):
    client.force_login(user("ana"))
    assert 'href="/suppliers/new/"' in client.get("/").text
    post(client, "/suppliers/new/", {"name": "Example Ink", "account": "555"})
    supplier = Supplier.objects.get(name="Example Ink")
    task = open_request(client, "ana", supplier, "Open the task")
    letter = SimpleUploadedFile("old.txt", b"Account 444")
    post(client, task, {"action": "complete", "field-letter": letter})

    check = open_request(client, "fiona", supplier, "Review and decide")
    post(client, check, {"action": "claim"})
    assert not workflows.inbox(user("felix")).exists()
    assert "Claimed by Fiona" in client.get(supplier.get_absolute_url()).text
    post(client, check, {"action": "send_back:upload", "comment": "This is another account."})

    task = open_request(client, "ana", supplier, "Open the task")
    assert "This is another account." in client.get(task).text
    letter = SimpleUploadedFile("new.txt", b"Account 555")
    post(client, task, {"action": "complete", "field-letter": letter})

    check = open_request(client, "felix", supplier, "Review and decide")
    download = re.search(r'href="([^"]+)"[^>]*>new\.txt', client.get(check).text)[1]
    assert client.get(download).getvalue() == b"Account 555"
    post(client, check, {"action": "approve"})
    assert (outcome(supplier), supplier.number) == ("approved", f"S-{supplier.pk:04}")
    assert supplier.number in client.get("/").text


def test_the_check_of_a_supplier_is_due_in_three_working_days():
    supplier = Supplier.objects.get()
    now = timezone.now()
    next_thursday = now.replace(hour=12) + timedelta(days=10 - now.weekday())
    advance(next_thursday - now)
    letter = SimpleUploadedFile("letter.txt", b"Account 87654321")
    workflows.complete(request_for("ana", supplier), user=user("ana"), data={"letter": letter})
    drain()
    tuesday = next_thursday + timedelta(days=5)
    assert request_for("fiona", supplier).due_at.date() == tuesday.date()
