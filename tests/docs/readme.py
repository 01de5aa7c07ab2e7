"""The README's first example, with the model that it imports and a test of what it claims."""

from tests.docs.pages import ROOT, Page

_MODELS = """
from django.db import models

class Payment(models.Model):
    payee = models.ForeignKey("auth.User", models.PROTECT)
    amount = models.DecimalField(max_digits=10, decimal_places=2)
"""
_TESTS = """
from django.contrib.auth.models import Group, User

import workflows
from payments.models import Payment
from workflows.testing import drain

def test_a_large_expense_is_paid_after_a_manager_and_two_in_finance(db):
    ana, *approvers = map(User.objects.create_user, ["ana", "max", "fin", "flo"])
    Group.objects.create(name="Managers").user_set.set(approvers[:1])
    Group.objects.create(name="Finance").user_set.set(approvers[1:])
    workflows.start("expense", {"amount": "1200"}, user=ana)
    for user in approvers:
        drain(raise_errors=True)
        assert not Payment.objects.exists()
        workflows.approve(workflows.inbox(user).get(), user=user)
    drain(raise_errors=True)
    assert list(Payment.objects.values_list("payee", "amount")) == [(ana.pk, 1200)]
"""

README = Page.read("README.md", (ROOT / "README.md").read_text("utf-8"))
README.files |= {"payments/models.py": _MODELS, "payments/tests.py": _TESTS}
