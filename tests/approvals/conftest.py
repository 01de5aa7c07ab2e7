import pytest

from tests.support.runs import person


@pytest.fixture
def board(db):
    """Three managers."""
    return [person(name, "Managers") for name in ("max", "mia", "moe")]
