import io
import json
from dataclasses import dataclass

import pytest
from django.core.management import load_command_class


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(db, capsys, monkeypatch, tmp_path):
    """Runs ``manage.py workflows`` in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)
    # It would close the connection that holds the test's transaction.
    monkeypatch.setattr("django.db.connections.close_all", lambda: None)

    def run(*words, stdin=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        capsys.readouterr()
        argv = ["manage.py", "workflows", *map(str, words), "--skip-checks"]
        try:
            code = load_command_class("workflows", "workflows").run_from_argv(argv) or 0
        except SystemExit as stop:
            code = stop.code
        return Result(code, *capsys.readouterr())

    return run
