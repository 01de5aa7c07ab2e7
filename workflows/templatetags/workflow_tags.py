from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from workflows.approvals import display
from workflows.engine import due

register = template.Library()

register.filter("readable", display.text_of)


@register.simple_tag
def badge(status: str, label: str) -> SafeString:
    """The status of a run, node, wait or decision."""
    return format_html('<span class="wf-badge wf-{}">{}</span>', status, label)


@register.simple_tag
def worker_banner() -> str:
    message = due.missing_worker()
    return (
        format_html('<p class="wf-note wf-warn" role="status">{}</p>', message) if message else ""
    )
