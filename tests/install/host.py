"""A new virtual environment and a new ``startproject``, outside the checkout."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import django
import psutil

from tests.support.workers import ROOT

_STEPS = (ROOT / "README.md").read_text("utf-8").partition("## Install it in a project")[2]
SETTINGS, URLS = re.findall(r"```python\n(.*?)```", _STEPS, re.DOTALL)[:2]
# Nothing of the checkout or of the suite's settings may leak in.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("DJANGO_", "PYTHON", "DATABASE_", "GIT_"))
}


def run(*words, cwd):
    done = subprocess.run(words, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def source(folder):
    """A copy of what is packaged, with changes that are not committed yet."""
    shutil.copytree(ROOT / "workflows", folder / "workflows")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", ".", cwd=folder)
    [built] = folder.glob("dist/*.whl")
    return str(built)


def git_url(folder):
    who = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=no")
    for words in (["init"], ["add", "."], [*who, "commit", "-m", "Copy"]):
        run("git", *words, cwd=folder)
    return f"git+{folder.as_uri()}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Host:
    def __init__(self, folder: Path, requirement: str):
        self.folder, self.python = folder, str(folder / "venv/bin/python")
        run(sys.executable, "-m", "venv", "--without-pip", folder / "venv", cwd=folder.parent)
        pip = (sys.executable, "-m", "pip", "--python", self.python, "install", "--no-compile")
        run(*pip, requirement, f"django=={django.__version__}", cwd=folder)
        run(self.python, "-m", "django", "startproject", "mysite", ".", cwd=folder)
        self.append("mysite/settings.py", SETTINGS)
        self.append("mysite/urls.py", URLS)

    def append(self, name, text):
        with open(self.folder / name, "a") as file:
            file.write(text)

    def manage(self, *words):
        return run(self.python, "manage.py", *words, cwd=self.folder)

    @contextmanager
    def running(self, *words):
        with serving([self.python, "manage.py", *words], cwd=self.folder, env=ENVIRONMENT):
            yield


@contextmanager
def serving(words, **options):
    process = psutil.Popen(words, **options)
    try:
        yield process
    finally:
        family = [process, *process.children(recursive=True)] if process.is_running() else []
        process.terminate()
        for straggler in psutil.wait_procs(family, timeout=10)[1]:
            straggler.kill()
