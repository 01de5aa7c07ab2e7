"""Lengths of time as people write them: ``30s``, ``3 days``, a number of seconds."""

import re
from datetime import timedelta
from decimal import Decimal

from workflows.graph import limits

_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1, "w": 604_800}
PATTERN = r"^([0-9]+(?:\.[0-9]+)?) ?(s|seconds?|m|min|minutes?|h|hours?|d|days?|w|weeks?)$"

Duration = timedelta | str | float


def parse(value: object) -> timedelta:
    """Raises ``ValueError`` for anything that is not a length of time."""
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        seconds = float(Decimal(value))
    elif isinstance(value, str) and (match := re.match(PATTERN, value.strip())):
        seconds = float(match[1]) * _SECONDS[match[2][0]]
    else:
        raise ValueError(f'{value!r} is not a duration. Write it like "30s", "15m", "2h" or "3d".')
    if not 0 <= seconds <= limits.DURATION_DAYS * _SECONDS["d"]:
        raise ValueError(f"a duration must be between 0 and {limits.DURATION_DAYS:,} days.")
    return timedelta(seconds=seconds)


def show(duration: timedelta) -> str:
    seconds = duration.total_seconds()
    for unit, size in _SECONDS.items():
        if seconds and seconds % size == 0:
            return f"{int(seconds // size)}{unit}"
    return f"{seconds:f}".rstrip("0").rstrip(".") + "s"
