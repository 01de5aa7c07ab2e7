"""Runs stored by the released code are read and finished by the checkout's.

To cover another state, add a class to a module of ``scenarios``.
"""

import pytest

from tests.upgrade.installation import Installation, scratch_database
from tests.upgrade.scenarios import SCENARIOS

pytestmark = pytest.mark.slow

every_scenario = pytest.mark.parametrize("name", [scenario.__name__ for scenario in SCENARIOS])


@pytest.fixture(scope="module")
def found(tmp_path_factory, django_db_blocker):
    folder = tmp_path_factory.mktemp("upgrade")
    with django_db_blocker.unblock(), scratch_database(folder) as url:
        installation = Installation(folder, url)
        with installation.process("released") as released:
            released("store")
            with installation.process("checkout") as checkout:
                problems = checkout("upgrade")
            # This comes last, so that whatever it writes cannot disturb the scenarios.
            return {**problems, "left_running": released("keep_running")}


def fail_if_any(lines):
    if lines:
        pytest.fail("\n".join(lines), pytrace=False)


@every_scenario
def test_a_stored_run_reads_the_same_after_migrating(found, name):
    fail_if_any(found["reading"][name])


@every_scenario
def test_a_stored_run_goes_on_from_where_it_was(found, name):
    fail_if_any(found["finishing"][name])


@pytest.mark.parametrize("action", ["start", "approve", "drain"])
def test_released_code_left_running_fails_loudly_and_writes_nothing(found, action):
    outcome = found["left_running"][action]
    assert outcome["changed_tables"] == []
    assert outcome["raised"]
