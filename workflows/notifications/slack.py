"""A delivery as the body for one of Slack's incoming webhooks."""

import html
from typing import Any

from django.utils.text import Truncator
from django.utils.translation import gettext as _

from workflows.models import Delivery
from workflows.notifications import wording

_LONGEST = 590  # characters. Escaping can make five of one, and Slack takes 3,000.


def message(delivery: Delivery, url: str | None) -> dict[str, Any]:
    facts = delivery.facts
    headline = _escaped(wording.headline(delivery))
    detail = facts["run"]["reason"] if delivery.kind == "run_blocked" else None
    detail = facts["decision"]["comment"] if facts["decision"] else detail
    # Users' text goes only into plain_text, where Slack reads no markup.
    texts = [
        {"type": "plain_text", "text": text, "emoji": False}
        for text in (headline, _escaped(detail or ""))
        if text.strip()
    ]
    if url:
        texts.append({"type": "mrkdwn", "text": f"<{url}|{_escaped(_('See the details'))}>"})
    return {
        "text": headline,
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [{"type": "section", "text": text} for text in texts],
    }


def _escaped(text: str) -> str:
    return html.escape(Truncator(text).chars(_LONGEST), quote=False)
