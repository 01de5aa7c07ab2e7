"""What must hold of ``WORKFLOWS`` before anything in it can be read."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings

from workflows import conf


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset)


def is_readable() -> bool:
    """Start-up reads ``SUBJECTS`` before any check could report it."""
    given = getattr(settings, "WORKFLOWS", {})
    return isinstance(given, Mapping) and is_list(conf.option("SUBJECTS"))
