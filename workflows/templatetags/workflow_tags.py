from datetime import datetime, timedelta

from django import template
from django.urls import NoReverseMatch, reverse
from django.utils import formats, timezone
from django.utils.html import avoid_wrapping, format_html
from django.utils.safestring import SafeString
from django.utils.timesince import timesince, timeuntil
from django.utils.translation import gettext as _

from workflows import clock
from workflows.engine.core import workers
from workflows.models import Run
from workflows.reading import display
from workflows.reading.runs import RunSummary

register = template.Library()

register.filter("readable", display.text_of)


@register.simple_tag
def badge(status: str, label: str) -> SafeString:
    """The status of a run, node, wait or decision."""
    return format_html('<span class="wf-badge wf-{}">{}</span>', status, label)


@register.simple_tag
def file_link(value: display.Value, token: str | None) -> str:
    """``token``: on the page of somebody who decides by link."""
    file = value.file
    if isinstance(file, display.SubjectFile):
        name, *args = "subject_file", file.run, file.values_number, file.field
    else:
        name, *args = "file", file and file.id
    if token:
        name, args = f"{name}_by_link", [token, args[-1]]
    try:
        return format_html(
            '<a href="{}">{}</a>', reverse(f"workflows:{name}", args=args), value.text
        )
    except NoReverseMatch:  # the site has not included our URLs
        return value.text


@register.simple_tag
def worker_banner() -> str:
    message = workers.missing_worker()
    return (
        format_html('<p class="wf-note wf-warn" role="status">{}</p>', message) if message else ""
    )


@register.simple_tag
def run_badge(run: Run | RunSummary) -> SafeString:
    """As a requester would put it."""
    if run.sent_back:
        return badge("sent_back", _("Sent back"))
    paused = run.status == Run.Status.PAUSED
    return badge(run.status, _("Waiting") if paused else str(Run.Status(run.status).label))


@register.filter
def moment(at: datetime) -> SafeString:
    """In the viewer's time zone: the one that the host has activated, or else the browser's."""
    unknown = timezone.get_current_timezone() == timezone.get_default_timezone()
    mark = " data-local" if unknown and timezone.is_aware(at) else ""
    return format_html('<time datetime="{}"{}>{}</time>', at.isoformat(), mark, display.text_of(at))


@register.filter
def relative(at: datetime) -> SafeString:
    """Such as "2 days ago" or "in 3 hours"."""
    now = clock.now()
    if at > now:
        text = _("in %s") % timeuntil(at, now, depth=1 if (at - now).days == 0 else 2)
    elif (now - at).total_seconds() < 60:
        text = _("just now")
    else:
        text = _("%s ago") % timesince(at, now, depth=1)
    markup = '<time datetime="{}" title="{}">{}</time>'
    return format_html(markup, at.isoformat(), display.text_of(at), text)


@register.filter
def lasting(length: timedelta | None) -> str:
    if length is None:
        return display.NOTHING
    if length < timedelta(minutes=1):
        seconds = formats.number_format(round(length.total_seconds(), 1), 1)
        return avoid_wrapping(_("%s s") % seconds)
    return timesince(datetime.min, datetime.min + length)
