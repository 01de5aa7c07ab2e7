"""Working time: when ``3 working days`` or ``4 working hours`` are over."""

import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Any, Self
from zoneinfo import ZoneInfo

from django.utils import timezone
from django.utils.module_loading import import_string
from django.utils.translation import gettext as _

from workflows import clock, conf
from workflows.db.transactions import shielded
from workflows.exceptions import InvalidInput
from workflows.graph.durations import Span, Working
from workflows.graph.spelling import suggest
from workflows.graph.values import scrub
from workflows.models import Run

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DEFAULTS: dict[str, Any] = {
    "WEEKDAYS": _DAYS[:5],
    "HOURS": "9:00-17:00",
    "TIME_ZONE": None,
    "COUNTRY": None,
    "SUBDIVISION": None,
    "HOLIDAYS": (),
}
_HOURS = re.compile(r"([0-9]{1,2})(?::([0-5][0-9]))? ?- ?([0-9]{1,2})(?::([0-5][0-9]))?")
_DAY = timedelta(days=1)


@dataclass(frozen=True, kw_only=True)
class Calendar:
    weekdays: frozenset[int]
    hours: list[tuple[timedelta, timedelta]]  # from midnight, by the wall clock
    zone: tzinfo
    holidays: list[Container[date]]

    @classmethod
    def read(cls, given: Any) -> Self:
        """From a setting's dict. Raises ``ValueError``, saying what to write."""
        if not isinstance(given, Mapping):
            raise ValueError('Give a dict, such as {"COUNTRY": "DE"}.')
        for name in given.keys() - _DEFAULTS.keys():
            raise ValueError(
                f'There is no option "{name}". {suggest(str(name).upper(), _DEFAULTS)}'
            )
        options = {**_DEFAULTS, **given}
        holidays: list[Container[date]] = [set(map(_date, _listed(options["HOLIDAYS"])))]
        if options["COUNTRY"]:
            holidays.append(_holidays_of(str(options["COUNTRY"]), options["SUBDIVISION"]))
        weekdays = frozenset(map(_weekday, _listed(options["WEEKDAYS"])))
        hours = sorted(map(_hours, _listed(options["HOURS"])))
        if not (weekdays and hours):
            raise ValueError('"WEEKDAYS" and "HOURS" each need at least one entry.')
        zone = _zone(options["TIME_ZONE"])
        return cls(weekdays=weekdays, hours=hours, zone=zone, holidays=holidays)

    def after(self, start: datetime, span: Working) -> datetime:
        """``start`` is aware."""
        local = start.astimezone(self.zone)
        if span.days:
            days = self._working_days(local.date() + _DAY)
            *_earlier, day = (next(days) for _ in range(span.days))
            return datetime.combine(day, local.time(), self.zone).astimezone(UTC)
        left, start = span.time, start.astimezone(UTC)
        for opens, closes in self._shifts(local.date()) if left else ():
            start = max(start, opens)
            if start + left <= closes:
                break
            left -= max(closes - start, timedelta())
            start = max(start, closes)
        return start + left

    def _working_days(self, day: date) -> Iterator[date]:
        while True:
            if day.weekday() in self.weekdays and not any(day in each for each in self.holidays):
                yield day
            day += _DAY

    def _shifts(self, first: date) -> Iterator[tuple[datetime, datetime]]:
        """In UTC, so that an hour is an hour on the day that the clocks change."""
        for day in self._working_days(first):
            midnight = datetime.combine(day, time(), self.zone)
            for opens, closes in self.hours:
                yield (midnight + opens).astimezone(UTC), (midnight + closes).astimezone(UTC)


def after(start: datetime, span: Span, run: Run | None) -> datetime:
    """When this span is over. Raises ``InvalidInput`` if the calendar cannot be had."""
    if isinstance(span, timedelta):
        return start + span
    if timezone.is_naive(start):
        start = timezone.make_aware(start, timezone.get_default_timezone())
    try:
        return clock.storable(_calendar_of(run).after(start, span))
    except Exception as error:
        raise InvalidInput(scrub(_("The calendar cannot be used: %s") % error)) from error


def configured() -> Any:
    """The setting: a dict, or a function that gives one for a run."""
    given = conf.option("CALENDAR")
    return import_string(given) if isinstance(given, str) else given


def _calendar_of(run: Run | None) -> Calendar:
    given = configured()
    if callable(given):
        with shielded():
            given = given(run.outermost) if run else {}
    return Calendar.read(given)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _weekday(name: Any) -> int:
    for number, day in enumerate(_DAYS):
        if str(name).lower() in (day, day[:3]):
            return number
    raise ValueError(f'{name!r} is not a weekday. Write it like "Mon" or "Monday".')


def _hours(text: Any) -> tuple[timedelta, timedelta]:
    if match := _HOURS.fullmatch(str(text).strip()):
        numbers = [int(each or 0) for each in match.groups()]
        opens = timedelta(hours=numbers[0], minutes=numbers[1])
        closes = timedelta(hours=numbers[2], minutes=numbers[3])
        if opens < closes <= _DAY:
            return opens, closes
    raise ValueError(f'{text!r} is not a stretch of one day. Write it like "9:00-17:30".')


def _date(day: Any) -> date:
    try:
        return date.fromisoformat(str(day))
    except ValueError:
        raise ValueError(f'{day!r} is not a date. Write it like "2030-12-24".') from None


def _zone(name: Any) -> tzinfo:
    try:
        return ZoneInfo(str(name)) if name else timezone.get_default_timezone()
    except (LookupError, ValueError, OSError):
        raise ValueError(f'{name!r} is not a time zone. Write it like "Europe/Berlin".') from None


@lru_cache(maxsize=64)
def _holidays_of(country: str, subdivision: str | None) -> Container[date]:
    try:
        import holidays  # an extra
    except ImportError:
        message = '"COUNTRY" needs: pip install "django-approval-graph[holidays]"'
        raise ValueError(message) from None
    try:
        return holidays.country_holidays(country, subdiv=subdivision)
    except NotImplementedError as error:
        raise ValueError(f"{error}.") from None
