import hashlib

import pytest

from tests.upgrade.installation import ROOT

RELEASED_DIGEST = "2b9ba0c900fe39b0a53d4788b327d0dec2e308b00ee591ebb6ada4dc3d35b9d3"


@pytest.mark.any_database
def test_the_released_migration_is_never_edited():
    content = (ROOT / "workflows/migrations/0001_initial.py").read_bytes()
    assert hashlib.sha256(content).hexdigest() == RELEASED_DIGEST, (
        "Hosts have already applied 0001_initial.py. Restore it, and add a new migration."
    )
