"""The test project as these tests' workers see it: more handlers, and a log of transitions."""

import json
import os
import sys

from tests.settings import *  # noqa: F403
from tests.settings import DATABASES, INSTALLED_APPS, WORKFLOWS

if "TEST_PSYCOPG2" in os.environ:
    sys.modules["psycopg"] = None  # Django takes psycopg2 only if the other cannot be imported

INSTALLED_APPS = [*INSTALLED_APPS, "tests.worker"]
WORKFLOWS = {**WORKFLOWS, **json.loads(os.environ.get("TEST_WORKFLOWS", "{}"))}
DATABASES = {"default": {**DATABASES["default"], **json.loads(os.environ.get("TEST_DB", "{}"))}}
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"console": {"class": "logging.StreamHandler"}},
    "loggers": {"workflows": {"handlers": ["console"], "level": "INFO", "propagate": False}},
}
