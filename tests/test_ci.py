import subprocess
import sys

import pytest

from tests.support.workers import ROOT

SAMPLE = """
import pytest

def test_passes(): pass

def test_skips(): pytest.skip("no server")

@pytest.mark.only_on("another database")
def test_belongs_elsewhere(): assert False
"""


@pytest.mark.slow
@pytest.mark.any_database
def test_in_ci_a_skip_fails_and_another_database_s_test_is_left_out(tmp_path):
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    (tmp_path / "test_module.py").write_text("import pytest; pytest.importorskip('not_there')")
    options = ["-p", "tests.ci", "-c", "pyproject.toml", "--continue-on-collection-errors"]
    command = [sys.executable, "-m", "pytest", *options, tmp_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 1
    assert "1 failed, 1 passed, 1 deselected, 1 error" in result.stdout
