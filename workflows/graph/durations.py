"""Lengths of time as people write them: ``30s``, ``3 days``, ``4 working hours``."""

import re
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from workflows.graph import limits

_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1, "w": 604_800}
PATTERN = r"^([0-9]+(?:\.[0-9]+)?) ?(s|seconds?|m|min|minutes?|h|hours?|d|days?|w|weeks?)$"
WORKING_PATTERN = r"^([0-9]+(?:\.[0-9]+)?) working (minutes?|hours?|days?)$"
FROM = "from:"

Duration = timedelta | str | float


@dataclass(frozen=True)
class Working:
    """So many working days, or so much working time. A calendar says when that is over."""

    days: int = 0
    time: timedelta = timedelta()

    def __bool__(self) -> bool:
        return bool(self.days or self.time)


@dataclass(frozen=True)
class Computed:
    """An option that is written ``from:`` and an expression."""

    source: str


Span = timedelta | Working


def parse_span(value: object) -> Span:
    """As ``parse``, for a length that may be in working time."""
    if isinstance(value, Working):
        return value
    if not (isinstance(value, str) and (match := re.match(WORKING_PATTERN, value.strip()))):
        return parse(value)
    amount, unit = float(match[1]), match[2][0]
    if amount * _SECONDS[unit] > limits.WORKING_DAYS * _SECONDS["d"]:
        raise ValueError(f"working time is limited to {limits.WORKING_DAYS:,} days.")
    if unit != "d":
        return Working(time=timedelta(seconds=amount * _SECONDS[unit]))
    if not amount.is_integer():
        raise ValueError("working days are whole. Write part of a day in working hours.")
    return Working(days=int(amount))


def computed(value: object) -> Computed | None:
    if isinstance(value, str) and value.startswith(FROM):
        return Computed(value.removeprefix(FROM).strip())
    return None


def parse(value: object) -> timedelta:
    """Raises ``ValueError`` for anything that is not a length of time."""
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        seconds = float(Decimal(value))
    elif isinstance(value, str) and (match := re.match(PATTERN, value.strip())):
        seconds = float(match[1]) * _SECONDS[match[2][0]]
    elif isinstance(value, str) and re.match(WORKING_PATTERN, value.strip()):
        raise ValueError("working time cannot be used here. Give a plain duration, such as 8h.")
    else:
        raise ValueError(f'{value!r} is not a duration. Write it like "30s", "15m", "2h" or "3d".')
    if not 0 <= seconds <= limits.DURATION_DAYS * _SECONDS["d"]:
        raise ValueError(f"a duration must be between 0 and {limits.DURATION_DAYS:,} days.")
    return timedelta(seconds=seconds)


def show(duration: Span | Computed) -> str:
    if isinstance(duration, Computed):
        return FROM + duration.source
    if isinstance(duration, Working):
        return _show_working(duration)
    seconds = duration.total_seconds()
    for unit, size in _SECONDS.items():
        if seconds and seconds % size == 0:
            return f"{int(seconds // size)}{unit}"
    return f"{seconds:f}".rstrip("0").rstrip(".") + "s"


def _show_working(span: Working) -> str:
    hours, rest = divmod(span.time, timedelta(hours=1))
    if rest:
        amount, unit = f"{span.time / timedelta(minutes=1):f}".rstrip("0").rstrip("."), "minute"
    elif hours:
        amount, unit = str(hours), "hour"
    else:
        amount, unit = str(span.days), "day"
    return f"{amount} working {unit}{'' if amount == '1' else 's'}"
