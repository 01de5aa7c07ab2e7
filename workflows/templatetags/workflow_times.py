from datetime import datetime, timedelta

from django import template
from django.utils import formats
from django.utils.html import format_html
from django.utils.timesince import timesince
from django.utils.translation import gettext as _

from workflows import clock
from workflows.approvals import display

register = template.Library()


@register.filter
def lasting(length: timedelta | None) -> str:
    if length is None:
        return display.NOTHING
    if length < timedelta(minutes=1):
        return _("%s\xa0s") % formats.number_format(round(length.total_seconds(), 1), 1)
    return timesince(datetime.min, datetime.min + length)


@register.filter
def from_now(moment: datetime | None) -> str:
    """Such as "3 days ago", with the exact time as a tooltip."""
    if moment is None:
        return display.NOTHING
    now = clock.now()
    if moment > now:
        words = _("in %s") % lasting(moment - now)
    else:
        recent = now - moment < timedelta(minutes=1)
        words = _("just now") if recent else _("%s ago") % lasting(now - moment)
    markup = '<time datetime="{}" title="{}">{}</time>'
    return format_html(markup, moment.isoformat(), display.text_of(moment), words)
