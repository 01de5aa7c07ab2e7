import pytest

from tests.site.models import Claim
from workflows import handler


@pytest.fixture
def claim(db):
    return Claim.objects.create(amount=100)


@pytest.fixture
def paid():
    """The amount of each call to the handler "pay"."""
    amounts = []
    handler("pay")(lambda ctx: amounts.append(Claim.objects.get().amount))
    return amounts
