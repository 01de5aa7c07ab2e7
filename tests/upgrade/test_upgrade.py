"""Runs stored by the released code are read and finished by the checkout's.

To cover another state, add a class to a module of ``scenarios``.
"""

import pytest

from tests.upgrade.installation import Installation, scratch_database
from tests.upgrade.scenarios import SCENARIOS

pytestmark = pytest.mark.slow

every_scenario = pytest.mark.parametrize("name", [scenario.__name__ for scenario in SCENARIOS])


@pytest.fixture(scope="module")
def installation(tmp_path_factory, django_db_blocker):
    folder = tmp_path_factory.mktemp("upgrade")
    with django_db_blocker.unblock(), scratch_database(folder) as url:
        yield Installation(folder, url)


@pytest.fixture(scope="module")
def problems(installation):
    installation.run("store", code="released")
    return installation.run("upgrade", code="checkout")


def fail_if_any(lines):
    if lines:
        pytest.fail("\n".join(lines), pytrace=False)


@every_scenario
def test_a_stored_run_reads_the_same_after_migrating(problems, name):
    fail_if_any(problems["reading"][name])


@every_scenario
def test_a_stored_run_goes_on_from_where_it_was(problems, name):
    fail_if_any(problems["finishing"][name])
