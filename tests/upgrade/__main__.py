"""Calls each function of ``phases`` that standard input names.

The answer goes to a file of the same name, and an empty line of output says that it is there.
"""

import json
import os
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

import django
from django.conf import settings

import workflows

# An installed copy of the package must not stand in for the one that was asked for.
imported_from = Path(workflows.__file__).parent.parent
assert imported_from.samefile(os.environ["UPGRADE_PACKAGE_ROOT"]), imported_from

django.setup()
phases = import_module("tests.upgrade.phases")
for line in sys.stdin:
    name = line.strip()
    with redirect_stdout(sys.stderr):
        answer = getattr(phases, name)()
    (settings.FOLDER / f"{name}.json").write_text(json.dumps(answer))
    print(flush=True)
