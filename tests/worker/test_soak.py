import json
import subprocess
import sys

import pytest

from tests.support.workers import ROOT


@pytest.mark.slow
def test_a_short_soak_finds_no_fault():
    options = ["--runs", "80", "--kills", "8", "--timeout", "140"]
    command = [sys.executable, "-m", "benchmarks.soak", *options]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    figures = json.loads(done.stdout)
    assert not any(figures["faults"].values()), figures
    assert (done.returncode, figures["runs"]["all"], figures["kills"]["all"]) == (0, 80, 8)
