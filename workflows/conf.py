"""The ``WORKFLOWS`` setting, read lazily so that ``override_settings`` works."""

from datetime import timedelta
from functools import lru_cache
from typing import Any

from django.conf import settings

from workflows.graph import durations

DEFAULTS: dict[str, Any] = {
    "WORKERS": None,  # the number of CPUs, and at least 2
    "CONCURRENCY": 100,  # async handlers at once, in each worker
    "THREADS": 1,  # plain handlers at once, in each worker
    "CONNECTIONS": 10,  # that those of one worker share
    "MEMORY_GROWTH_MB": 400,  # past which a worker is replaced
    "LEASE": "10s",
    "SHUTDOWN_GRACE": "20s",
    "KEEP_EVENTS": "30d",
    "LINK_LIFETIME": "30d",  # of a link for an approver with no account
    "SUBJECTS": [],
    "CALENDAR": {},  # of working days and hours
    "STORAGE": None,  # the name, in STORAGES, of a private one for uploaded files
    "SITE_URL": None,  # what links in notifications begin with
    "MAIL": [  # the happenings that are mailed
        *("approval_requested", "approval_reminder", "approval_escalated"),
        *("sent_back", "run_finished", "run_blocked", "step_in_doubt"),
    ],
    "OPERATORS": ["perm:workflows.retry_run", "perm:workflows.reassign_approval"],
    "WEBHOOKS": [],
    "SOURCES": {},  # of incoming webhooks
}

_parse = lru_cache(durations.parse)


def option(name: str) -> Any:
    return getattr(settings, "WORKFLOWS", {}).get(name, DEFAULTS[name])


def duration(name: str) -> timedelta:
    return _parse(option(name))
