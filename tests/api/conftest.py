import pytest

from tests.support.api import Caller
from tests.support.runs import person

OPERATOR = (
    *("add_run", "view_run", "cancel_run", "retry_run", "set_result", "reassign_approval"),
    *("resubmit_run", "comment_run", "add_event", "add_definition", "view_definition"),
)


@pytest.fixture
def olga(db):
    """Holds every permission of ours, and is nobody's approver."""
    return person("olga", perms=OPERATOR)


@pytest.fixture
def operator(olga):
    return Caller(olga)


@pytest.fixture
def requester(ana):
    return Caller(ana)


@pytest.fixture
def approver(max_):
    return Caller(max_)


@pytest.fixture
def stranger(db):
    return Caller(person("sam", is_staff=True))
