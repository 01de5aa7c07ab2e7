from datetime import datetime, timedelta

from django import template
from django.utils import formats
from django.utils.html import avoid_wrapping
from django.utils.timesince import timesince
from django.utils.translation import gettext as _

from workflows.approvals import display

register = template.Library()


@register.filter
def lasting(length: timedelta | None) -> str:
    if length is None:
        return display.NOTHING
    if length < timedelta(minutes=1):
        seconds = formats.number_format(round(length.total_seconds(), 1), 1)
        return avoid_wrapping(_("%s s") % seconds)
    return timesince(datetime.min, datetime.min + length)
