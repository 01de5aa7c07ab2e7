"""The example people, and what is already waiting for them."""

from decimal import Decimal
from typing import NamedTuple

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.db import transaction

import workflows
from project.office.models import Claim, Contract, Supplier

PASSWORD = "demo"


class Person(NamedTuple):
    username: str
    name: str
    role: str
    group: str = ""


PEOPLE = [
    Person("ana", "Ana Silva", "Submits claims, contracts and suppliers"),
    Person("max", "Max Weber", "Manager", "Managers"),
    Person("fiona", "Fiona Chen", "Finance", "Finance"),
    Person("felix", "Felix Mensah", "Finance", "Finance"),
    Person("lena", "Lena Novak", "Legal", "Legal"),
    Person("luis", "Luis Ortega", "Legal", "Legal"),
    Person("leila", "Leila Haddad", "Legal", "Legal"),
    Person("sam", "Sam Okafor", "Security", "Security"),
    Person("admin", "Olga Berg", "Operator, who sees every run"),
]
CLAIMS = [
    ("Train to the Hamburg office", "86.40", "travel"),
    ("Dinner with a customer", "212.00", "meals"),
    ("Laptop for field work", "1849.00", "equipment"),
]


@transaction.atomic
def create() -> None:
    """Only the first time, so that starting the demo again keeps what you did."""
    if User.objects.filter(username__in=[person.username for person in PEOPLE]).exists():
        return
    password = make_password(PASSWORD)
    ana, *_ = [_account(person, password) for person in PEOPLE]
    for purpose, amount, category in CLAIMS:
        claim = Claim.objects.create(
            owner=ana, purpose=purpose, amount=Decimal(amount), category=category
        )
        workflows.start("expense", user=ana, subject=claim)
    terms = "Hosting of customer data in the EU for two years, with 90 days' notice."
    contract = Contract.objects.create(
        owner=ana, counterparty="Example Cloud Ltd", value=48_000, terms=terms
    )
    workflows.start("contract", user=ana, subject=contract)
    supplier = Supplier.objects.create(owner=ana, name="Example Paper Co")
    workflows.start("supplier", user=ana, subject=supplier)


def _account(person: Person, password: str) -> User:
    first_name, last_name = person.name.split()
    is_operator = person.username == "admin"
    user = User.objects.create(
        username=person.username,
        password=password,
        first_name=first_name,
        last_name=last_name,
        email=f"{person.username}@example.com",
        is_staff=is_operator or bool(person.group),  # approvers need no permission beyond this
        is_superuser=is_operator,
    )
    if person.group:
        user.groups.add(Group.objects.get_or_create(name=person.group)[0])
    return user
