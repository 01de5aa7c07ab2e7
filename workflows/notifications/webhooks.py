"""Posts a delivery to an endpoint, as signed JSON or as a Slack message."""

import html
import json
from datetime import UTC, datetime
from typing import Any

import urllib3
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from standardwebhooks import Webhook

from workflows.approvals import links
from workflows.graph.values import plain
from workflows.models import Delivery, Run
from workflows.notifications import happenings
from workflows.notifications.endpoints import Endpoint

TIMEOUT = urllib3.Timeout(connect=5, read=15)

_LONGEST = 590  # characters. Escaping can make five of one, and Slack takes 3,000.


class NotDelivered(Exception):
    """Its message is stored and logged, so it never holds the URL."""


class Poster:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._pool = urllib3.PoolManager(timeout=TIMEOUT, retries=False)

    def send(self, delivery: Delivery) -> bool:
        url = links.absolute(links.run_path(Run(id=delivery.run_id)))
        headers = {"Content-Type": "application/json", "User-Agent": "django-approval-graph"}
        if self._endpoint.format == "slack":
            body = json.dumps(_slack_message(delivery, url))
        else:
            body = json.dumps(_payload(delivery, url))
            headers |= self._signed(str(delivery.id), body)
        try:
            response = self._pool.request(
                "POST",
                self._endpoint.url,
                body=body,
                headers=headers,
                redirect=False,
                preload_content=False,  # only the status matters, and a body may never end
            )
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error.__cause__, "strerror", None)
            raise NotDelivered(f"{type(error).__name__} {cause or ''}".strip()) from None
        response.close()
        if not 200 <= response.status < 300:
            raise NotDelivered(f"HTTP {response.status}")
        return True

    def close(self) -> None:
        self._pool.clear()

    def _signed(self, message_id: str, body: str) -> dict[str, str]:
        now = datetime.now(UTC)  # the receiver's clock is the real one
        return {
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(self._endpoint.secret).sign(message_id, now, body),
        }


def _payload(delivery: Delivery, url: str | None) -> Any:
    data = {**delivery.facts, "url": url}
    return plain({"type": delivery.kind, "timestamp": delivery.created_at, "data": data})


def _slack_message(delivery: Delivery, url: str | None) -> dict[str, Any]:
    facts = delivery.facts
    headline = _escaped(happenings.headline(delivery))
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
