"""The engine's time, which ``workflows.testing.advance`` can move."""

from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

offset = timedelta()


def now() -> datetime:
    return timezone.now() + offset


def storable(moment: datetime) -> datetime:
    """The same moment, aware or naive as ``USE_TZ`` demands."""
    if timezone.is_aware(moment) == settings.USE_TZ:
        return moment
    convert = timezone.make_aware if settings.USE_TZ else timezone.make_naive
    return convert(moment, timezone.get_default_timezone())
