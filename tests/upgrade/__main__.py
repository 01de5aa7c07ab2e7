"""Runs one function of ``phases``, and leaves its answer in a file of the same name."""

import json
import os
import sys
from importlib import import_module
from pathlib import Path

import django
from django.conf import settings

import workflows

# An installed copy of the package must not stand in for the one that was asked for.
imported_from = Path(workflows.__file__).parent.parent
assert imported_from.samefile(os.environ["UPGRADE_PACKAGE_ROOT"]), imported_from

django.setup()
name = sys.argv[1]
phase = getattr(import_module("tests.upgrade.phases"), name)
(settings.FOLDER / f"{name}.json").write_text(json.dumps(phase()))
