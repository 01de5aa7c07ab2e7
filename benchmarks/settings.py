"""The tests' host project, on the database that ``python -m benchmarks`` has made."""

import os

import dj_database_url

from tests.settings import *  # noqa: F403

DATABASES = {"default": dj_database_url.parse(os.environ["BENCHMARK_DATABASE"], conn_max_age=None)}
if "sqlite" in DATABASES["default"]["ENGINE"]:  # as docs/production.md advises
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "init_command": "PRAGMA journal_mode=WAL",
    }
WORKFLOWS: dict[str, object] = {"CONCURRENCY": 500}
INSTALLED_APPS = [*INSTALLED_APPS, "benchmarks.app.BenchmarksConfig"]  # noqa: F405
