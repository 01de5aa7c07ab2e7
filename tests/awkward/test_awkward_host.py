import subprocess
import sys

import pytest

from tests.support.workers import ROOT


@pytest.mark.slow
def test_the_main_paths_work_in_an_awkward_host():
    """In a process of their own, because a user model cannot be swapped in a running one."""
    options = ["-q", "--ds=tests.awkward.settings", "tests/awkward/main_paths.py"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
