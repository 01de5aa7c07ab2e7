"""A host's database and files, on which either version of the package can be run."""

import json
import os
import subprocess
import sys
import uuid
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import dj_database_url
from django.db.utils import ConnectionHandler

ROOT = Path(__file__).resolve().parents[2]
RELEASED_COMMIT = "0e939438cf8c7e90b78de6e6cf6acbe8bc4b62b0"


class Installation:
    def __init__(self, folder, database_url):
        self.folder = folder
        self.database_url = database_url
        self.package_roots = {"released": extract_release(folder), "checkout": ROOT}

    @contextmanager
    def process(self, code):
        """Starts a process. Gives a function that runs one of ``phases`` there, for its answer."""
        package_root = str(self.package_roots[code])
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join([package_root, str(ROOT)]),
            "DJANGO_SETTINGS_MODULE": "tests.upgrade.host.settings",
            "DATABASE_URL": self.database_url,
            "UPGRADE_FOLDER": str(self.folder),
            "UPGRADE_CODE": code,
            "UPGRADE_PACKAGE_ROOT": package_root,
        }
        log = self.folder / f"{code}.log"
        with log.open("w") as errors:
            process = subprocess.Popen(
                [sys.executable, "-m", "tests.upgrade"],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )

        def run(phase):
            print(phase, file=process.stdin, flush=True)
            assert process.stdout.readline(), log.read_text()
            return json.loads((self.folder / f"{phase}.json").read_text())

        with process:
            try:
                yield run
            finally:
                process.kill()


def extract_release(folder):
    archive = folder / "released.zip"
    command = ["git", "archive", f"--output={archive}", RELEASED_COMMIT, "workflows"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, f"This test needs a clone with its history. {done.stderr}"
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder / "released")
    return folder / "released"


@contextmanager
def scratch_database(folder):
    """The URL of an empty database: on the server of ``DATABASE_URL``, or else in the folder."""
    server = os.environ.get("DATABASE_URL")
    if not server or server.startswith("sqlite"):
        yield f"sqlite:///{folder}/db.sqlite3"
        return
    name = f"workflows_upgrade_{uuid.uuid4().hex}"

    def execute(statement):
        connection = ConnectionHandler({"default": dj_database_url.parse(server)})["default"]
        with closing(connection), connection.cursor() as cursor:
            cursor.execute(statement)

    execute(f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server)._replace(path=f"/{name}").geturl()
    finally:
        execute(f"DROP DATABASE {name}")
