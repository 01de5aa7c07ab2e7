"""Turns the manual's code into a Django project.

A Python or YAML block whose first line is a comment such as ``# orders/workflows.py`` is added
to that file. ``mysite`` is what ``startproject`` makes, and every other folder is an app.
"""

import os
import re
import subprocess
import sys
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path

from django.core.management import call_command
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
SITE = "mysite"
# What the pages' settings read from the environment.
SECRETS = dict.fromkeys(["CI_SECRET", "PROVIDER_SECRET"], b64encode(os.urandom(32)).decode())

_LABEL = re.compile(r"# (\w+(?:/[\w-]+)+\.(?:py|yaml))\n")


@dataclass
class Page:
    name: str
    files: dict[str, str]

    @classmethod
    def read(cls, name, text):
        files = {}
        for block in MarkdownIt().parse(text):
            if block.info in ("python", "yaml") and (label := _LABEL.match(block.content)):
                files[label[1]] = f"{files.get(label[1], '')}{block.content}\n"
        return cls(name, files)

    @property
    def tests(self):
        return [name for name in self.files if re.search(r"/test[^/]*\.py$", name)]

    @property
    def changes_site(self):
        return any(name.startswith(f"{SITE}/") for name in self.files)


def manual():
    paths = {str(path.relative_to(ROOT / "docs")): path for path in ROOT.glob("docs/**/*.md")}
    return {name: Page.read(name, paths[name].read_text("utf-8")) for name in sorted(paths)}


def build(folder, pages):
    call_command("startproject", SITE, str(folder))
    owners = {}
    for page in pages:
        for name, code in page.files.items():
            app = name.partition("/")[0]
            if app != SITE and owners.setdefault(app, page.name) != page.name:
                raise ValueError(f'{owners[app]} and {page.name} both have an app "{app}".')
            _append(folder / name, code)
            _append((folder / name).with_name("__init__.py"), "")
    apps = f"INSTALLED_APPS += [app for app in {list(owners)} if app not in INSTALLED_APPS]"
    _append(folder / SITE / "settings.py", apps)


def run_tests(folder, pages):
    tests = [name for page in pages for name in page.tests]
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-q", f"--ds={SITE}.settings", "--no-migrations", *tests],
        cwd=folder,
        env={**os.environ, **SECRETS, "PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def _append(path, code):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(code)
