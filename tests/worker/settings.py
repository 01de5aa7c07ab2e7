"""The test project as these tests' workers see it: more handlers, and a log of transitions."""

import json
import os

from tests.settings import *  # noqa: F403
from tests.settings import DATABASES, INSTALLED_APPS, WORKFLOWS

INSTALLED_APPS = [*INSTALLED_APPS, "tests.worker"]
WORKFLOWS = {**WORKFLOWS, **json.loads(os.environ.get("TEST_WORKFLOWS", "{}"))}
DATABASES = {"default": {**DATABASES["default"], **json.loads(os.environ.get("TEST_DB", "{}"))}}
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"console": {"class": "logging.StreamHandler"}},
    "loggers": {"workflows": {"handlers": ["console"], "level": "INFO", "propagate": False}},
}
